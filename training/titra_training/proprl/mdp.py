"""The counted model over discrete states, and value iteration in it under BCQ and pMDP."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from titra.actions import NONE
from titra.arrays import Bools, Floats, Ints
from titra.states import best_actions
from titra.task import Rewards
from titra_training.budget import within_budget
from titra_training.proprl.settings import Constraint

TOLERANCE = 1e-10


@dataclass(frozen=True)
class Model:
    """Rows of chances have a column for each state, then for a good end and an adverse one.

    Only real decisions are counted. Where the action is unknown, no advice could be tested, so
    every action in a state shares that state's transitions with an unknown action.
    """

    counts: Ints
    """(states, actions)"""
    share: Floats
    """Each state's share of the decisions, whether or not the action is known."""
    pairs: Ints
    """The flat places in `counts` of the pairs that were seen often enough to have `moves`."""
    moves: Floats
    uncertainty: Floats
    """For each of `pairs`: see `bootstrap_distance`."""
    usual: Floats
    """Each state's row under the clinicians."""
    stranded: Floats
    """Each state's row if every action there ends badly."""

    @classmethod
    def count(
        cls, state: Ints, action: Ints, following: Ints, shape: tuple[int, int], rare_count: int
    ) -> Model:
        (states, actions), known = shape, action != NONE

        def tally(row: Ints, chosen: Bools, rows: int) -> Ints:
            cells = (row * (states + 2) + following)[chosen]
            return np.bincount(cells, minlength=rows * (states + 2)).reshape(rows, states + 2)

        cell = state * actions + action
        counts = np.bincount(cell[known], minlength=states * actions)
        common = counts > rare_count
        pairs = np.flatnonzero(common)
        seen = tally(np.cumsum(common)[cell] - 1, known & common[cell], len(pairs))
        unknown = tally(state, ~known, states)
        every = (unknown + tally(state, known, states)).astype(np.float64)
        share = every.sum(1) / len(state)
        every[~every.any(1), states:] = every[:, states:].sum(0)
        visits = every.sum(1, keepdims=True)
        stranded = unknown / visits
        steered = 1 - stranded.sum(1, keepdims=True)
        home = pairs // actions
        moves = stranded[home] + seen * (steered[home] / counts[pairs, None])
        stranded[:, -1:] += steered
        uncertainty = bootstrap_distance(seen)
        return cls(
            counts.reshape(shape), share, pairs, moves, uncertainty, every / visits, stranded
        )

    def allowed(self, constraint: Constraint) -> Bools:
        """Which of `pairs` the constraint permits."""
        counts = self.counts.ravel()[self.pairs]
        commonest = self.counts.max(1)[self.pairs // self.counts.shape[1]]
        limit = np.inf if constraint.pmdp is None else constraint.pmdp
        return (counts > (constraint.bcq or 0) * commonest) & (self.uncertainty <= limit)

    def q_values(self, constraint: Constraint, rewards: Rewards, discount: float) -> Floats:
        """(states, actions) at the fixed point of value iteration; NaN for an action not allowed.

        After each sweep the greedy policy's value is solved exactly, which reaches the same fixed
        point in a few sweeps. A state with no allowed action is left to the clinicians, or under
        pMDP is taken to end badly.
        """
        states, allowed = len(self.counts), np.flatnonzero(self.allowed(constraint))
        pairs, moves = self.pairs[allowed], self.moves[allowed]
        chain = (self.usual if constraint.pmdp is None else self.stranded).copy()
        ends, q = np.array([rewards.good, rewards.adverse]), np.full(self.counts.shape, -np.inf)
        free = np.unique(pairs // self.counts.shape[1])
        value, tolerance = np.zeros(states), TOLERANCE * abs(ends).max()
        for sweep in range(10 * states + 10):
            q.ravel()[pairs] = moves @ np.concatenate([discount * value, ends])
            if sweep and abs(q.max(1) - value)[free].max(initial=0) <= tolerance:
                break
            chain[free] = moves[pairs.searchsorted(free * self.counts.shape[1] + q.argmax(1)[free])]
            system = np.eye(states) - discount * chain[:, :states]
            value = np.linalg.solve(system, chain[:, states:] @ ends)
        return np.where(np.isinf(q), np.nan, q)


def bootstrap_distance(counts: Ints) -> Floats:
    """For each row of counts, the mean total variation distance of a bootstrap resample's shares
    from its own. This is the limit of an ever larger ensemble, by de Moivre's formula for the mean
    absolute deviation of a binomial: E|X - c| = 2 c (1 - p) P(X = c)."""
    row, column = np.nonzero(counts)
    c, n = counts[row, column], counts.sum(1)[row]
    p, ways = c / n, gammaln(n + 1) - gammaln(c + 1) - gammaln(n - c + 1)
    chance = np.exp(ways + xlogy(c, p) + xlogy(n - c, 1 - p))
    return np.bincount(row, p * (1 - p) * chance, len(counts)).astype(np.float64)


def relax(q: Floats, model: Model, gaps: Sequence[float | None], budget: float) -> Ints:
    """(gaps, states): the advice under each unimportance threshold; NONE where it defers.

    A state matters if its best and worst supported actions differ by more than the gap, so one
    with a single supported action never does. Of those, the ones that gain most fill the budget.
    """
    best, highest = best_actions(q), np.fmax.reduce(q, axis=1)
    spread, taken = highest - np.fmin.reduce(q, axis=1), model.counts * ~np.isnan(q)
    gain = np.nansum(taken * (highest[:, None] - q), axis=1) / taken.sum(1).clip(1)

    def advice(gap: float) -> Ints:
        important = np.where(spread > gap + 1e-9 * abs(highest), gain, np.nan)
        return np.where(within_budget(important, model.share, budget), best, NONE)

    return np.array([best if gap is None else advice(gap) for gap in gaps])
