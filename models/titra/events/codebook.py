"""What each event code and unit means under a task."""

from collections import defaultdict
from collections.abc import Sequence
from math import isnan
from typing import NamedTuple

import numpy as np

from titra import cells
from titra.arrays import Floats, Ints, ranges, starts_of
from titra.events.table import Events
from titra.ledger import Ledger
from titra.task import Agent, Component, Feature, Measure, Source, Task, Treatment
from titra.units import IMPOSSIBLE, Conversion, conversion, plain_conversion, spelling
from titra.windows import Plausible, bounds_of

UNMAPPED = "Events with a code that the task does not map"
_LONGEST_CODE = 1000
_RECENT: dict[int, Codebook] = {}


class Kind(NamedTuple):
    """What events must share to be read alike."""

    code: str
    unit: str
    category: str = ""
    """The value, if the code is that of a categorical feature."""


class Drug(NamedTuple):
    """A treatment given under its own name, or one of its agents."""

    name: str
    column: int
    treatment: Treatment
    agent: Agent

    def conversion(self, unit: str | None) -> Conversion:
        rule = conversion(unit, self.agent)
        if rule.hours == (1 if self.treatment.per_window == "peak" else -1) or rule.offset:
            return IMPOSSIBLE
        return rule._replace(factor=rule.factor * self.agent.factor)


class Codebook:
    """Numbers the slots that events fill: features, then components of their own, then drugs."""

    def __init__(self, task: Task) -> None:
        self.task, self.plausible = task, Plausible(task)
        self.measures: list[tuple[str, Measure]] = list(task.features.items())
        self.parts = {
            column: [(self._slot_of(*item), item[1]) for item in feature.components.items()]
            for column, feature in enumerate(task.features.values())
            if feature.components
        }
        """Each derived feature's components, with their slots."""
        self.drugs = [
            Drug(name, column, treatment, agent)
            for column, (own, treatment) in enumerate(task.treatments.items())
            for name, agent in _agents(own, treatment).items()
        ]
        sources: list[tuple[str, Source]] = [
            *self.measures,
            *((d.name, d.agent) for d in self.drugs),
        ]
        self.names = [name for name, _ in sources]
        self._slots: dict[str, list[int]] = defaultdict(list)
        for slot, (name, source) in enumerate(sources):
            for code in dict.fromkeys(_key(code) for code in (name, *source.codes)):
                self._slots[code].append(slot)
        self._prefer_agents()
        self._numbers = {code: number for number, code in enumerate(self._slots)}
        self._categories = [m.categories if isinstance(m, Feature) else () for _, m in sources]
        self._routes: dict[Kind, tuple[list[tuple[float, ...]], list[str]]] = {}
        measures = [measure for _, measure in self.measures]
        self.low, self.high = bounds_of(measures)
        self.kinds = np.array([_reduction(measure) for measure in measures])
        self.static = np.array([isinstance(m, Feature) and m.static for m in measures])
        self.absent = np.array([measure.without_events for measure in measures], np.float32)

    @classmethod
    def of(cls, task: Task) -> Codebook:
        """The task's codebook, made once. It holds the task, so that no other takes its `id`."""
        if not (book := _RECENT.get(id(task))):
            if len(_RECENT) >= 32:
                _RECENT.clear()
            book = _RECENT[id(task)] = cls(task)
        return book

    def maps(self, code: str) -> bool:
        return _key(code) in self._slots

    def names_of(self, code: str) -> list[str]:
        return [self.names[slot] for slot in self._slots.get(_key(code), ())]

    def is_categorical(self, code: str) -> bool:
        return any(self._categories[slot] for slot in self._slots.get(_key(code), ()))

    def route(
        self, kinds: Sequence[Kind], kind: Ints, value: Floats, ledger: Ledger, **columns: Ints
    ) -> Events:
        """One event for each slot that a row fills, in that slot's unit.

        `kind` numbers each row's entry in `kinds`; `columns` are its stay and its times.
        """
        routes, fans = [], np.zeros(len(kinds), np.int64)
        for number, count in enumerate(np.bincount(kind, minlength=len(kinds)).tolist()):
            found, problems = self._routes_of(kinds[number])
            routes += found
            fans[number] = len(found)
            for problem in problems:
                ledger.note(problem, count)
        row, route = np.arange(len(kind)), starts_of(fans)[kind]
        if (fans != 1).any():
            row, route = np.repeat(row, fans[kind]), ranges(route, fans[kind])
            value, columns = value[row], {name: column[row] for name, column in columns.items()}
        slot, code, factor, offset, hours, kilos = np.array(routes, np.float64).reshape(-1, 6).T
        with np.errstate(over="ignore", invalid="ignore"):
            value = np.where(factor[route] == 0, 0, value) if 0 in factor else value
            converted = (value * factor[route] + offset[route]).astype(np.float32)
        return Events(
            slot=slot.astype(np.int16)[route],
            code=code.astype(np.int32)[route],
            hours=hours.astype(np.int8)[route],
            kilos=kilos.astype(np.int8)[route],
            value=converted,
            **columns,
        )

    def _routes_of(self, kind: Kind) -> tuple[list[tuple[float, ...]], list[str]]:
        if known := self._routes.get(kind):
            return known
        key, routes, problems = _key(kind.code), list[tuple[float, ...]](), list[str]()
        for slot in self._slots.get(key, ()):
            rule, problem = self._conversion(slot, kind)
            routes.append((slot, self._numbers[key], *rule))
            problems += [f"{problem}: {self.names[slot]}"] if problem else []
        if not routes:
            return [], [unmapped(kind.code)]
        if len(self._routes) < 4096 and sum(map(len, kind)) < 256:
            self._routes[kind] = routes, problems
        return routes, problems

    def _conversion(self, slot: int, kind: Kind) -> tuple[Conversion, str | None]:
        if categories := self._categories[slot]:
            position, remark = cells.category(kind.category, categories)
            return Conversion(0, position), remark.value if remark else None
        if slot < len(self.measures):
            rule = plain_conversion(kind.unit, self.measures[slot][1])
        else:
            rule = self.drugs[slot - len(self.measures)].conversion(kind.unit)
        problem = f"Set aside, the unit {_short(spelling(kind.unit))} does not convert"
        return rule, problem if isnan(rule.factor) else None

    def _slot_of(self, name: str, component: Component) -> int:
        if name in self.task.features:
            return list(self.task.features).index(name)
        self.measures.append((name, component))
        return len(self.measures) - 1

    def _prefer_agents(self) -> None:
        """A code that a treatment shares with one of its agents is that agent's dose alone."""
        first = len(self.measures)
        for slots in self._slots.values():
            last = {self.drugs[slot - first].column: slot for slot in slots if slot >= first}
            slots[:] = [slot for slot in slots if slot < first] + list(last.values())


def unmapped(code: str) -> str:
    """The ledger's entry for a code that fills no slot."""
    return f"{UNMAPPED}: {_short(code) or '(none)'}"


def _agents(name: str, treatment: Treatment) -> dict[str, Agent]:
    own = Agent(codes=treatment.codes, unit=treatment.unit, units=treatment.units)
    return {name: own} | {
        name: agent if agent.unit else agent.model_copy(update={"unit": treatment.unit})
        for name, agent in treatment.agents.items()
    }


def _reduction(measure: Measure) -> str:
    is_label = isinstance(measure, Feature) and (measure.categories or measure.static)
    return "last" if is_label and measure.per_window == "mean" else measure.per_window


def _key(code: str) -> str:
    return cells.word(code[:_LONGEST_CODE])


def _short(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:60])
