"""Many stays moving through a world together, a tick at a time.

No random draw depends on the treatment, so two wards with one seed hold the same patients with
the same luck, and differ only through what was given.
"""

from dataclasses import dataclass, fields

import numpy as np

from titra.actions import NONE
from titra.arrays import Bools, Floats, Ints
from titra_training.simulators.world import Panel, World

READMITTED = 0.08
SETTLING_HOURS = 16
"""Discharge becomes possible gradually over this long."""
MOST_ATTENTION = 1.6
"""The sickest are measured this many times as often as the average patient."""


@dataclass(frozen=True)
class Record:
    """Charted events. Times are whole minutes on the ward's clock; `code` indexes `Ward.codes`."""

    stay: Ints
    code: Ints
    value: Floats
    time: Ints
    end: Ints
    """Later than `time` only for an infusion."""
    available: Ints

    @staticmethod
    def join(parts: list[Record]) -> Record:
        return Record(
            *(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Record))
        )


class Ward:
    """With `mortal` off nobody dies; `survival` then gives each stay's chance of being alive."""

    def __init__(self, world: World, stays: int, seed: int, effect: float, mortal: bool = True):
        self.world, self.effect, self.now = world, effect, 0.0
        rng = self._rng = np.random.default_rng([seed, 0 if mortal else 1])
        signs = [sign.name for panel in world.panels for sign in panel.signs]
        self.units = dict.fromkeys(signs) | {drug.code: drug.unit for drug in world.drugs}
        """By code. Signs are charted in the built-in task's units."""
        self.codes = list(self.units)
        self._admit(stays)
        self.body |= {name: rng.standard_normal(stays)[self.patient] for name in signs}
        self.start = np.zeros(stays, np.int64)
        if world.first_round is not None:
            self.start = rng.integers(0, round(60 * world.round_every), stays)
        self.end = np.full(stays, int(world.longest * 60))
        self._hazard, self._limits = np.zeros((2, stays)), rng.exponential(size=(2, stays))
        if not mortal:
            self._limits[0] = np.inf
        self._later_death, self._last_draw = np.zeros(stays), rng.random(stays)
        self._open_chart(stays)
        self._levels: Ints = np.zeros((stays, len(world.drugs)), np.int64)
        self._within_band = np.zeros(self._levels.shape)
        self._parts: list[Record] = []

    @property
    def present(self) -> Bools:
        return (self.start < self.now * 60) & (self.end > self.now * 60)

    @property
    def survival(self) -> Floats:
        return np.exp(-self._hazard[0])

    @property
    def chance_of_good(self) -> Floats:
        return self.survival * (1 - self._later_death)

    @property
    def died(self) -> Bools:
        return (self._hazard[0] >= self._limits[0]) | (self._last_draw < self._later_death)

    def record(self) -> Record:
        self._parts = [Record.join(self._parts)]
        return self._parts[0]

    def run(self, until: float, advice: Ints | None = None) -> None:
        """Go on to hour `until`. `advice` holds (stays, drugs) levels that replace the clinicians'
        orders, and NONE where they decide."""
        world, until = self.world, min(until, self.world.longest)
        advice = np.full(self._levels.shape, NONE) if advice is None else advice
        boluses = np.array([drug.form == "bolus" for drug in world.drugs])
        while self.now < until:
            began, ordering = self.now, self.now % world.order_every == 0
            if ordering:
                self._order()
            self._levels = np.where(advice == NONE, self._levels, advice)
            doses = self._doses() * (ordering | ~boluses | (advice != NONE))
            stop = min(until, (began // world.order_every + 1) * world.order_every)
            while self.now < stop:
                self._tick(doses * (~boluses | (self.now == began)))
            self._chart_doses(doses, began)

    def _admit(self, stays: int) -> None:
        """Some stays are a return visit by the patient of an earlier one."""
        rng, everyone = self._rng, np.arange(stays)
        self.readmitted = (rng.random(stays) < READMITTED) & (everyone % 2 == 1)
        self.patient = everyone - self.readmitted
        age = rng.normal(65, 15, stays).clip(18, 95).round()[self.patient]
        male = (rng.random(stays) < 0.55)[self.patient]
        self.body, extra = self.world.admit(age, self.readmitted.astype(float), rng)
        self.static = {"age": age, "sex": np.where(male, "male", "female"), **extra}

    def _open_chart(self, stays: int) -> None:
        world = self.world
        typical = {s.name: float(s.typical) for panel in world.panels for s in panel.signs}
        self._chart = {name: np.full(stays, typical[name]) for name in world.watched}
        rounds = int(world.longest / world.round_every) + 2
        self._unread = {name: np.zeros((2, rounds, stays)) for name in world.watched}

    def _order(self) -> None:
        world = self.world
        number, since = divmod(self.now, world.round_every)
        if since == 0 and number > 0:
            for name, unread in self._unread.items():
                total, count = unread[:, int(number) - 1]
                np.divide(total, count, out=self._chart[name], where=count > 0)
        levels = world.prescribe(self._chart, self._levels, since == 0, self._rng)
        self._levels = levels * (self.start <= self.now * 60)[:, None]
        self._within_band = self._rng.random(levels.shape)

    def _doses(self) -> Floats:
        doses = np.empty(self._levels.shape)
        for column, drug in enumerate(self.world.drugs):
            band = np.array(drug.bands)[self._levels[:, column]]
            dose = band[:, 0] + self._within_band[:, column] * (band[:, 1] - band[:, 0])
            doses[:, column] = dose.round(drug.digits)
        return doses

    def _tick(self, doses: Floats) -> None:
        world, body = self.world, self.body
        first, minutes = round(self.now * 60), round(world.tick * 60)
        here = (self.start < first + minutes) & (self.end > first)
        rates = np.array(world.hazards(body)) * world.tick * here
        rates[1] *= ((first - self.start) / 60 / SETTLING_HOURS).clip(0, 1)
        self._hazard += rates
        moment = first + self._rng.integers(1, minutes + 1, len(here))
        leaving = here & (self._hazard >= self._limits).any(0)
        self.end = np.where(leaving, np.maximum(moment, self.start + 1), self.end)
        self._later_death = np.where(here, world.later_death(body), self._later_death)
        for panel in world.panels:
            self._measure(panel, first, minutes)
        world.evolve(body, doses, self.effect, self._rng)
        self.now += world.tick

    def _measure(self, panel: Panel, first: int, minutes: int) -> None:
        """Draw for everyone who could be measured if very sick, then keep those who are."""
        rng = self._rng
        draw = rng.random(len(self.start)) * panel.every / self.world.tick
        draw[(self.start >= first) & (self.start < first + minutes)] = 0
        stays = np.flatnonzero(draw < MOST_ATTENTION)
        time = np.maximum(first + rng.integers(0, minutes, len(stays)), self.start[stays])
        available = time + (panel.delay * 60 * rng.uniform(0.5, 1.5, len(stays))).astype(np.int64)
        attention = 1 + (MOST_ATTENTION - 1) * np.tanh(self.body["injury"][stays] / 2)
        cutoff = np.minimum(self.end[stays], first + minutes)
        kept = (draw[stays] < attention) & (time < cutoff)
        values = [sign.read(self.body, stays, rng)[kept] for sign in panel.signs]
        stays, time, available = stays[kept], time[kept], available[kept]
        for sign, value in zip(panel.signs, values, strict=True):
            self._write(sign.name, stays, value, time, time, available)
            if sign.name in self._unread:
                next_round = available // round(self.world.round_every * 60)
                self._unread[sign.name][:, next_round, stays] += [value, np.ones(len(value))]

    def _chart_doses(self, doses: Floats, began: float) -> None:
        first = round(began * 60)
        for drug, dose in zip(self.world.drugs, doses.T, strict=True):
            stays = np.flatnonzero((dose > 0) & (self.end > first))
            time, value = np.full(len(stays), first), dose[stays]
            end = np.minimum(self.end[stays], round(self.now * 60))
            if drug.form == "volume":
                value = (value * (end - time) / 60).round(1)
            self._write(drug.code, stays, value, time, time if drug.form == "bolus" else end, time)

    def _write(
        self, code: str, stays: Ints, value: Floats, time: Ints, end: Ints, available: Ints
    ) -> None:
        codes = np.full(len(stays), self.codes.index(code), np.int8)
        self._parts.append(Record(stays, codes, value, time, end, available))
