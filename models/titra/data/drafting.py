"""A first task file for some tables, with a comment wherever a person must check a guess."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path

import numpy as np

from titra import cells
from titra.arrays import Floats
from titra.cohort import Cohort
from titra.data import guesses
from titra.data.folder import find_tables, open_parts
from titra.data.survey import Hints, Variable, find_roles, slug, survey_codes, survey_columns
from titra.data.tables import key_of
from titra.errors import DataError
from titra.ledger import SMALLEST_COUNT, Ledger
from titra.task import DETAILS, KEYS
from titra.taskfile import parse_task
from titra.units import spelling

MOST_FEATURES = 200
_OWN_COLUMNS = ("eligible_from", "treatments_recorded", "cut_short", "start")


@dataclass(frozen=True)
class Draft:
    text: str
    problem: str | None
    """Why the data cannot be read under the draft, if it cannot."""


@dataclass
class _Plan:
    name: str
    step: str
    columns: dict[str, str]
    outcome: Variable
    outcome_name: str = ""
    first_window: int = 0
    treatments: dict[str, Variable] = field(default_factory=dict)
    features: dict[str, Variable] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Names, by the reason."""
    taken: set[str] = field(default_factory=lambda: {*KEYS, *DETAILS})

    def name_for(self, variable: Variable) -> str:
        base = guesses.usual_name(variable) or slug(variable.name)
        name = next(
            n for i in count(1) if (n := f"{base}_{i}" if i > 1 else base) not in self.taken
        )
        self.taken.add(name)
        if not variable.is_code and name != key_of(variable.name):
            self.columns[name] = variable.name
        return name


def draft_task(data: Path, hints: Hints) -> Draft:
    """Draft a task, read the data under it, and draft it again with cuts and typical values."""
    plan = _plan(data, hints)
    task = parse_task(_text(plan, None), "The draft")
    try:
        with open_parts(task, data, Ledger(), learning=True) as parts:
            cohort = Cohort.join([job() for job in islice(parts.jobs, 20)], Ledger())
    except DataError as error:
        return Draft(f"{_comment(f'CHECK: {error}')}\n{_text(plan, None)}", str(error))
    return Draft(_text(plan, cohort), None)


def _plan(data: Path, hints: Hints) -> _Plan:
    tables = find_tables(data)
    main = "windows" if "windows" in tables else "stays"
    roles = find_roles(main, tables[main], hints.columns)
    columns = survey_columns(tables[main], roles["stay_id"])
    first_window = int(main == "windows" and columns[roles["window"]].numbers[:1] == [1])
    variables = [
        variable
        for name, variable in columns.items()
        if name not in roles.values() and key_of(name) not in _OWN_COLUMNS
    ]
    outcome = guesses.outcome(variables, hints.outcome)
    variables.remove(outcome)
    if main == "stays":
        theirs = find_roles("events", tables["events"], dict(hints.columns) | roles)
        variables += (codes := survey_codes(tables["events"], theirs))
        roles = theirs | roles
    doses = guesses.treatments(codes if main == "stays" else variables, hints.treatments)
    renamed = {role: column for role, column in roles.items() if key_of(column) != role}
    name = slug(data.resolve().name.partition(".")[0])
    plan = _Plan(name, hints.step, dict(hints.columns) | renamed, outcome, "", first_window)
    plan.outcome_name = plan.name_for(outcome)
    plan.treatments = {plan.name_for(variable): variable for variable in doses}
    for variable in (v for v in variables if not any(v is dose for dose in doses)):
        full = len(plan.features) >= MOST_FEATURES and f"Beyond the first {MOST_FEATURES}"
        if reason := guesses.objection(variable) or full:
            plan.left_out.setdefault(reason, []).append(variable.name)
        else:
            plan.features[plan.name_for(variable)] = variable
    if not plan.features:
        raise DataError(f"{data} has no column or code that could be a feature.")
    return plan


def _text(plan: _Plan, cohort: Cohort | None) -> str:
    lines = [
        "# Drafted by `titra init`. The lines marked CHECK are guesses that only you can confirm.",
        f"name = {_quoted(plan.name)}",
        f"step = {_quoted(plan.step)}  # CHECK: the length of a window; one decision follows each",
        "# max_windows = 20  # the horizon; without it, the longest stay in training",
        '# timezone = "America/Detroit"  # the clock of times that carry no offset',
        *_outcome(plan),
        *(line for column in range(len(plan.treatments)) for line in _dose(plan, column, cohort)),
        *_features(plan, cohort),
        *_layout(plan),
    ]
    return "\n".join(lines) + "\n"


def _outcome(plan: _Plan) -> Iterator[str]:
    yield "\n[outcome]"
    yield f"adverse = {_quoted(plan.outcome_name)}  # CHECK: true or 1 where the stay ended badly"
    if when := guesses.adverse_values(plan.outcome):
        others = ", ".join(label for label in plan.outcome.categories if label not in when)
        note = _comment(f"CHECK: the values that are adverse. The others: {others or 'none'}")
        yield f"when = {_listed(when)}  {note}"
    yield "rewards = { good = 100, adverse = 0 }"


def _dose(plan: _Plan, column: int, cohort: Cohort | None) -> Iterator[str]:
    name, variable = list(plan.treatments.items())[column]
    unit = _unit(variable)
    is_rate = bool(re.search(r"/(min|h|hr|hour)$", spelling(unit)) or guesses.RATE.search(name))
    yield f"\n[treatments.{name}]  # CHECK: a dose that clinicians choose. 0 is none"
    if _needs_code(name, variable):
        yield f"codes = {_listed([variable.name])}"
    yield f"unit = {_quoted(unit)}" if unit else '# unit = "mL"'
    yield f'per_window = "{"peak" if is_rate else "total"}"  # a "total" amount, or a "peak" rate'
    if is_rate and variable.is_code:
        yield f"hold = {_quoted(plan.step)}  # CHECK: how long a rate without an end time runs"
    levels = {1: 4, 2: 4, 3: 3, 4: 2}.get(len(plan.treatments), 1)
    if cohort and (cuts := _cuts(cohort.windows.doses[:, column], levels)):
        listed = ", ".join(f"{cut:g}" for cut in cuts)
        yield f"cuts = [{listed}]  # CHECK: these split the doses evenly; prefer clinical limits"
    else:
        yield "# cuts = [250, 500]  # dose levels; with no cuts, the choice is no or yes"


def _cuts(doses: Floats, levels: int) -> list[float]:
    given = doses[doses > 0]
    if len(given) < levels * SMALLEST_COUNT:
        return []
    cuts = {float(f"{cut:.2g}") for cut in np.quantile(given, np.arange(1, levels) / levels)}
    return sorted(cut for cut in cuts if given.min() * 1.001 < cut <= given.max() * 1.001)


def _features(plan: _Plan, cohort: Cohort | None) -> Iterator[str]:
    yield "\n# CHECK: keep only what is known when its window ends. A feature may also have"
    yield '# range = [0, 250] (what is plausible), hold = "8h" (how long it is good) and a unit.'
    yield "[features]"
    for column, (name, variable) in enumerate(plan.features.items()):
        labels, unit = variable.categories, _unit(variable)
        keys = {
            "static": not variable.varies and "true",
            "codes": _needs_code(name, variable) and _listed([variable.name]),
            "categories": labels and _listed(labels),
            "unit": unit and not labels and _quoted(unit),
            "per_window": not variable.sample and '"any"',
        }
        inside = ", ".join(f"{key} = {value}" for key, value in keys.items() if value)
        seen = _seen(cohort.windows.values[:, column], variable) if cohort else ""
        yield f"{name} = {{{inside and f' {inside} '}}}{seen and '  ' + _comment(seen)}"
    for reason, names in plan.left_out.items():
        more = f" and {len(names) - 20:,} more" if names[20:] else ""
        yield _comment(f"Left out. {reason}: {', '.join(names[:20])}{more}")


def _seen(values: Floats, variable: Variable) -> str:
    known, remarks = values[~np.isnan(values)], []
    if variable.varies:
        remarks.append(f"in {len(known) / len(values):.0%} of windows")
    if len(known) >= 10 * SMALLEST_COUNT and not variable.categories:
        low, high = (float(f"{limit:.3g}") for limit in np.quantile(known, [0.1, 0.9]))
        remarks.append(f"mostly {low:g} to {high:g}")
    if others := [u for u in variable.units if spelling(u) not in ("", spelling(_unit(variable)))]:
        remarks.append(f"CHECK: also in {', '.join(others[:5])}")
    return "; ".join(remarks)


def _layout(plan: _Plan) -> Iterator[str]:
    yield "\n[data]"
    if plan.first_window:
        yield "first_window = 1"
    yield '# date_order = "day_first"  # or "month_first", for dates such as 01/02/2024'
    yield '# decimal = ","  # or ".", for numbers such as 1,234'
    yield "\n[data.columns]  # Titra's name, then yours"
    yield from (f"{_key(name)} = {_quoted(column)}" for name, column in plan.columns.items())


def _needs_code(name: str, variable: Variable) -> bool:
    return variable.is_code and variable.name.casefold() != name


def _unit(variable: Variable) -> str:
    return next((unit for unit, _ in variable.units.most_common() if cells.tidy(unit)), "")


def _key(name: str) -> str:
    return name if name == slug(name) else _quoted(name)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _listed(texts: list[str]) -> str:
    return f"[{', '.join(map(_quoted, texts))}]"


def _comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)
