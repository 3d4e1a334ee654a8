"""A policy's advice at one step, as advice for the decisions of another step's data."""

from dataclasses import dataclass

import numpy as np

from titra.actions import NONE, ActionSpace
from titra.arrays import Floats, Ints, ranges
from titra.events.grid import Grid, step_of
from titra_training.logged import Logged

TOP_QUANTILE = 0.95
"""The highest level has no upper cut, so it ends at this quantile of its training doses."""


@dataclass(frozen=True)
class Crossing:
    decision: Ints
    """For each of the data's decisions, the policy's decision that is in force then, or NONE."""
    action: Ints
    """Each of the policy's actions as one of the data's."""

    def __call__(self, advice: Ints) -> Ints:
        held = np.r_[advice, NONE][self.decision]
        return np.r_[self.action, NONE][held]


def in_force(policy: Logged, data: Logged) -> Ints:
    """The decision after the policy's newest finished window. Both hold the same stays.

    A longer step's advice is thus held through the shorter windows, and a shorter step advises
    once in each longer window, at its start.
    """
    own, theirs = _closes(policy), _closes(data)[data.rows]
    span = max(own.max(), theirs.max()) + 1
    row = np.searchsorted(policy.windows.stay * span + own, data.stay * span + theirs, "right") - 1
    decision = np.full(len(own) + 1, NONE)
    decision[policy.rows] = np.arange(len(policy.rows))
    return np.where(row >= policy.windows.starts[data.stay], decision[row], NONE)


def _closes(logged: Logged) -> Ints:
    """When each window ends, in seconds from its stay's start."""
    assert logged.cohort.started is not None
    start, lengths = logged.cohort.started.view(np.int64), logged.windows.lengths
    grid = Grid.covering(logged.task, start, start + (lengths + 2) * step_of(logged.task))
    return (grid.closes[ranges(grid.first_row, lengths)] - start[logged.windows.stay]) // 10**6


def action_map(policy: Logged, data: Logged) -> Ints:
    """The expected-overlap rule for totals. A repeated peak is its own maximum."""
    ours, theirs = policy.actions, data.actions
    growth, levels = data.task.step_hours / policy.task.step_hours, ours.levels.copy()
    for column, treatment in enumerate(policy.task.treatments.values()):
        if treatment.per_window == "total" and ours.cuts[column]:
            edges = np.r_[0, ours.cuts[column], _top(policy.windows.doses[:, column], ours, column)]
            mapped = overlapping_levels(edges * growth, theirs.cuts[column])
            levels[:, column] = mapped[levels[:, column]]
    return theirs.index_of(levels)


def overlapping_levels(edges: Floats, cuts: tuple[float, ...]) -> Ints:
    """For level 0 and each range between `edges`, the level under `cuts` that overlaps it most."""
    theirs = np.r_[0, cuts, np.inf]
    top = np.minimum(edges[1:, None], theirs[1:])
    bottom = np.maximum(edges[:-1, None], theirs[:-1])
    overlap = top - bottom
    return np.r_[0, 1 + overlap.argmax(1)]


def _top(doses: Floats, actions: ActionSpace, column: int) -> float:
    cut = actions.cuts[column][-1]
    above = doses[doses > cut]
    return float(np.quantile(above, TOP_QUANTILE)) if len(above) else 2 * cut
