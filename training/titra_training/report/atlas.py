"""What a policy makes of its cohort, summed by state."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from titra.actions import NONE
from titra.arrays import Bools, Floats, Ints
from titra.decision import Decisions
from titra.ledger import SMALLEST_COUNT
from titra.policy import Policy, Reading
from titra_training.logged import Logged
from titra_training.report.page import percent
from titra_training.tables import group_sums, patients_in

MOST_DECISIONS = 100_000
"""A larger cohort is described from an even sample of its stays."""


@dataclass(frozen=True)
class Atlas:
    """Arrays have one entry per state."""

    policy: Policy
    logged: Logged
    reading: Reading
    decisions: Decisions

    @classmethod
    def of(cls, policy: Policy, logged: Logged) -> Atlas:
        sample = logged.take(np.arange(0, logged.n_stays, len(logged.rows) // MOST_DECISIONS + 1))
        reading = policy.read(sample.windows, sample.rows)
        return cls(policy, sample, reading, policy.conclude(reading))

    @property
    def varies_within_states(self) -> bool:
        """A Q-network advises each patient apart, and its states only describe them."""
        return "q" in self.reading.outputs

    @cached_property
    def advice(self) -> Ints:
        """The state's advice, or its commonest if that varies; NONE where it defers."""
        table = self.policy.table
        if not self.varies_within_states:
            return np.where(table.unimportant, NONE, table.best)
        alerts, actions = ~self.decisions.defer, len(self.policy.actions)
        cells = (self.reading.state * actions + self.decisions.action)[alerts]
        counts = patients_in(cells, self.logged.patient[alerts], len(table) * actions)
        counts = counts.reshape(len(table), actions)
        return np.where(counts.max(1) >= SMALLEST_COUNT, counts.argmax(1), NONE)

    @cached_property
    def risk(self) -> Floats:
        """The percentage of adverse outcomes under the clinicians; NaN if there were too few."""
        risk, good = self.policy.table.clinicians_value[:, 0], self.logged.good
        few = min(good.sum(), (1 - good).sum()) < SMALLEST_COUNT
        return np.full(len(risk), np.nan) if few else as_risk(self.logged, risk)

    @cached_property
    def treated_next(self) -> Floats:
        """(states, treatments): the clinicians' chance of giving each, in percent."""
        return 100 * self.policy.table.behaviour @ (self.policy.actions.levels > 0)

    @cached_property
    def treated_before(self) -> Floats:
        """The same for the window that has just ended; NaN where too few patients show it."""
        states, levels = len(self.policy.table), self.reading.chart.levels
        known = (levels != NONE).all(1)
        state = self.reading.state[known]
        given = group_sums(state, levels[known] > 0, states)
        shares = 100 * given / np.bincount(state, minlength=states).clip(1)[:, None]
        enough = patients_in(state, self.logged.patient[known], states) >= SMALLEST_COUNT
        return np.where(enough[:, None], shares, np.nan)

    @cached_property
    def typical(self) -> Floats:
        """(states, columns): each column's typical value, in its own unit."""
        return self.policy.featuriser.unscaled(self.policy.table.profile.astype(np.float64))

    def following(self, values: Floats) -> Ints:
        """The columns that vary between states, by how closely they follow `values`."""
        table = self.policy.table
        profile, share = np.nan_to_num(table.profile), table.share
        covariance = (share * (values - share @ values)) @ profile
        order = np.argsort(-abs(covariance), kind="stable")
        return order[np.isfinite(self.typical[:, order]).any(0)]

    def share(self, part: Bools, whole: Bools | None = None) -> str:
        """The share of the decisions in `whole` that are in `part`, unless few patients had any."""
        whole = np.ones(len(part), bool) if whole is None else whole
        patients = np.count_nonzero(np.bincount(self.logged.patient[part & whole]))
        if 0 < patients < SMALLEST_COUNT:
            return f"<{SMALLEST_COUNT} patients"
        return percent((part & whole).sum() / max(int(whole.sum()), 1), 1)


def as_risk(logged: Logged, value: Floats) -> Floats:
    """An expected final reward as a percentage of adverse outcomes."""
    return 100 * (logged.task.outcome.rewards.good - value) / logged.reward_span
