"""The policy: windows in, decisions out. Evaluation, scoring and serving all call this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from titra.actions import NONE, ActionSpace
from titra.arrays import Bools, Floats, Ints
from titra.decision import Decisions, Reason
from titra.encoder import Encoder
from titra.familiarity import Familiarity
from titra.features import Chart, Featuriser
from titra.states import StateTable, best_actions
from titra.task import Task
from titra.windows import Plausible, Windows


@dataclass(frozen=True)
class Reading:
    """What a policy makes of some windows before it decides, one row each."""

    chart: Chart
    scaled: Floats
    outputs: dict[str, Floats]
    """The encoder's outputs."""
    state: Ints
    """The nearest state, whether or not the data can place the patient there."""
    eligible: Bools


@dataclass(frozen=True)
class Policy:
    featuriser: Featuriser
    familiarity: Familiarity
    encoder: Encoder
    table: StateTable
    horizon: int
    """No advice is given for this window number or a later one."""
    least_importance: float = 0.0
    """For an encoder that holds a Q-network: the `importance` at or below which it defers."""
    most_doubt: float = 0.02
    """For an encoder that gives `doubt`: the most at which an action is still supported."""

    @property
    def task(self) -> Task:
        return self.featuriser.task

    @property
    def actions(self) -> ActionSpace:
        return self.featuriser.chart.actions

    @cached_property
    def plausible(self) -> Plausible:
        return Plausible(self.task)

    def decide(self, windows: Windows, rows: Ints, *, supported: bool = True) -> Decisions:
        """Decide after each of `rows`. If the evidence is not `supported`, always defer."""
        return self.conclude(self.read(windows, rows), supported=supported)

    def read(self, windows: Windows, rows: Ints) -> Reading:
        windows, featuriser = self.plausible.screen(windows), self.featuriser
        chart = featuriser.chart(windows, slice(None) if self.encoder.recurrent else rows)
        scaled = featuriser.scaled(chart.values)
        x = featuriser.matrix(chart, scaled)
        if self.encoder.recurrent:
            outputs = self.encoder.run_stays(x, windows.lengths, rows)
            chart, scaled = chart.take(rows), scaled[rows]
        else:
            outputs = self.encoder.run(x)
        eligible = chart.position >= windows.first_eligible[windows.stay[rows]]
        return Reading(chart, scaled, outputs, self.table.assign(outputs["embedding"]), eligible)

    def q_values(self, reading: Reading) -> Floats:
        """Each row's Q-values; NaN for an action that the data does not support."""
        q = self.table.q[reading.state]
        if "doubt" in reading.outputs:
            q = np.where(reading.outputs["doubt"] > self.most_doubt, np.nan, q)
        return np.where(np.isnan(q), np.nan, reading.outputs.get("q", q))

    def conclude(self, reading: Reading, *, supported: bool = True) -> Decisions:
        chart = reading.chart
        lacking = self._lacking(chart)
        unfamiliar = self.familiarity.unfamiliar(reading.scaled)
        unfamiliar |= ~np.isfinite(reading.outputs["embedding"]).all(1)
        placed = ~(lacking | unfamiliar)
        best, unimportant = self._choice(reading)
        advised = placed & (best != NONE)
        reasons = (
            Reason.INSUFFICIENT_DATA.value * lacking
            | Reason.OUT_OF_DISTRIBUTION.value * (unfamiliar & ~lacking)
            | Reason.UNSUPPORTED_STATE.value * (placed & ~advised)
            | Reason.UNIMPORTANT_STATE.value * (advised & unimportant)
            | Reason.SAFETY_RULE.value * (advised & ~unimportant & self.unsafe(chart, best))
            | Reason.BEYOND_HORIZON.value * (chart.position + 1 >= self.horizon)
            | Reason.NOT_ELIGIBLE.value * ~reading.eligible
        )
        advice, nothing = np.where(reasons == 0, best, NONE), np.full(len(best), NONE)
        state = np.where(placed, reading.state, NONE)
        if supported:
            return Decisions(state, advice, nothing, reasons, self._values[0][state])
        reasons |= Reason.INSUFFICIENT_EVIDENCE.value
        return Decisions(state, nothing, advice, reasons, self._values[1][state])

    def unsafe(self, chart: Chart, actions: Ints) -> Bools:
        """Whether a safety rule forbids each row's action. An unknown value is not a safe one."""
        task, unsafe = self.task, np.zeros(len(actions), bool)
        for rule in task.safety:
            column = list(task.columns).index(rule.feature)
            value = chart.values[:, column]
            low = np.float32(-np.inf if rule.below is None else rule.below)
            high = np.float32(np.inf if rule.above is None else rule.above)
            level = self.actions.levels[actions, self.actions.names.index(rule.treatment)]
            unsafe |= (level > rule.max_level) & ~((value >= low) & (value <= high))
        return unsafe

    def _choice(self, reading: Reading) -> tuple[Ints, Bools]:
        """The best action, and whether it matters too little to raise."""
        unimportant = self.table.unimportant[reading.state]
        if "q" not in reading.outputs:
            best = self.table.best[reading.state]
            if "doubt" in reading.outputs:
                doubt = reading.outputs["doubt"][np.arange(len(best)), best]
                best = np.where(doubt > self.most_doubt, NONE, best)
            return best, unimportant
        matters = reading.outputs["importance"][:, 0] > self.least_importance
        return best_actions(self.q_values(reading)), unimportant | ~matters

    def _lacking(self, chart: Chart) -> Bools:
        return (
            self.familiarity.too_little(chart)
            | (chart.levels == NONE).any(1)
            | np.isnan(chart.values[:, self._required]).any(1)
        )

    @cached_property
    def _required(self) -> Ints:
        return np.flatnonzero([feature.required for feature in self.task.columns.values()])

    @cached_property
    def _values(self) -> list[Floats]:
        """`Decisions.value` by state, under the policy and under the clinicians; last, for NONE."""
        clinicians = self.table.clinicians_value
        return [
            np.vstack([np.c_[served, clinicians[:, 0]], np.full(4, np.nan)]).round(2)
            for served in (self.table.value.astype(np.float64), clinicians.astype(np.float64))
        ]
