"""The decisions that clinicians made. The shift from window k to its action in window k + 1
happens here and nowhere else."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from titra.actions import NONE, ActionSpace
from titra.arrays import Bools, Floats, Ints, positions_in, ranges, starts_of
from titra.cohort import Cohort
from titra.task import Task
from titra.windows import Windows


@dataclass(frozen=True)
class Logged:
    """A cohort whose every stay has a known outcome and at least one decision.

    Arrays have one entry per decision, stay after stay, unless they say otherwise. Where a
    decision is not its stay's `last`, the next entry is the next decision.
    """

    cohort: Cohort

    @classmethod
    def of(cls, cohort: Cohort) -> Logged:
        """Leave out the stays that cannot teach anything, and count them in the ledger."""
        ledger, windows = cohort.ledger, cohort.windows
        keep = np.ones(len(cohort), bool)
        for rule, passes in {
            "Outcome unknown": ~np.isnan(cohort.adverse),
            "Only one window, so no decision": windows.lengths > 1,
            "No decision while eligible": _decisions_per_stay(cohort) > 0,
        }.items():
            ledger.exclude(rule, int((keep & ~passes).sum()), int((keep & passes).sum()))
            keep &= passes
        logged = cls(cohort if keep.all() else cohort.take(np.flatnonzero(keep)))
        hidden = ~logged.known
        final = logged.rows + 1 == logged.windows.latest[logged.stay]
        cut = hidden & final & logged.cohort.cut_short[logged.stay]
        ledger.note("Decisions left out: the stay ended inside the next window", cut.sum())
        ledger.note("Decisions left out: the next dose is unknown", (hidden & ~cut).sum())
        return logged

    def take(self, stays: Ints) -> Logged:
        return Logged(self.cohort.take(stays))

    def decisions_of(self, stays: Ints) -> Ints:
        """Where the decisions of `take(stays)` stand in this one's arrays."""
        return ranges(self.starts[stays], self.lengths[stays])

    @property
    def task(self) -> Task:
        return self.cohort.task

    @property
    def windows(self) -> Windows:
        return self.cohort.windows

    @property
    def n_stays(self) -> int:
        return len(self.cohort)

    @cached_property
    def n_patients(self) -> int:
        return len(np.unique(self.cohort.patients))

    @cached_property
    def actions(self) -> ActionSpace:
        return ActionSpace(self.task)

    @cached_property
    def horizon(self) -> int:
        return self.task.max_windows or int(self.windows.lengths.max())

    @cached_property
    def lengths(self) -> Ints:
        """Decisions per stay."""
        return _decisions_per_stay(self.cohort)

    @cached_property
    def starts(self) -> Ints:
        """Each stay's first decision."""
        return starts_of(self.lengths)

    @cached_property
    def rows(self) -> Ints:
        """The row of `windows` after which the decision was made."""
        return ranges(self.windows.starts + self.windows.first_eligible, self.lengths)

    @cached_property
    def action(self) -> Ints:
        """What was given in the next window; NONE where that is unknown."""
        return self.actions.index_of(self.actions.levels_of(self.windows.doses[self.rows + 1]))

    @cached_property
    def known(self) -> Bools:
        """Only these decisions teach or test an action. The others still carry the stay onward."""
        return self.action != NONE

    @cached_property
    def habit(self) -> Ints:
        """Per action: how often it was taken."""
        return np.bincount(self.action[self.known], minlength=len(self.actions))

    @cached_property
    def stay(self) -> Ints:
        return np.repeat(np.arange(self.n_stays), self.lengths)

    @cached_property
    def patient(self) -> Ints:
        return self.cohort.patients[self.stay]

    @cached_property
    def step(self) -> Ints:
        """The decision's number within its stay."""
        return positions_in(self.lengths)

    @cached_property
    def last(self) -> Bools:
        return self.step == self.lengths[self.stay] - 1

    @cached_property
    def good(self) -> Floats:
        """Per stay: 1 where it ended well, else 0."""
        return 1 - self.cohort.adverse.astype(np.float64)

    @cached_property
    def returns(self) -> Floats:
        """Per stay: the final reward."""
        return self.as_reward(self.good)

    @cached_property
    def reward(self) -> Floats:
        """The outcome belongs to the last transition."""
        return np.where(self.last, self.returns[self.stay], 0.0)

    def as_reward(self, chance_of_good: Floats) -> Floats:
        return self.task.outcome.rewards.adverse + self.reward_span * chance_of_good

    @property
    def reward_span(self) -> float:
        return self.task.outcome.rewards.good - self.task.outcome.rewards.adverse

    def per_stay(self, values: Floats | Bools) -> Floats:
        """The sum over each stay's decisions."""
        return np.bincount(self.stay, values, self.n_stays).astype(np.float64)

    def upcoming(self, values: Floats, final: Floats | float) -> Floats:
        """Each decision's successor's value; `final`, per stay, after the last."""
        following = np.roll(values, -1, axis=0)
        following[self.last] = final
        return following


def _decisions_per_stay(cohort: Cohort) -> Ints:
    lengths, most = cohort.windows.lengths, cohort.task.max_windows
    return (np.minimum(lengths, most) if most else lengths) - 1 - cohort.windows.first_eligible
