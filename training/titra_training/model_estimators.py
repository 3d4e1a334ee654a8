"""Estimates of a policy's value that rest on discrete states: FQE, the approximate model and WDR.

The policy is given by its advice at each logged decision, so whatever makes the served policy
defer counts here too. Each estimate takes `counts` (draws, stays), such as bootstrap resamples,
and is fitted anew for each row of them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from titra.actions import NONE
from titra.arrays import Bools, Floats, Ints
from titra_training.estimators import LARGEST_LOG_WEIGHT
from titra_training.logged import Logged

_LEAK = 1e-12
"""A loop that the data never shows an exit from is worth the floor, not a singular matrix."""


@dataclass(frozen=True)
class Chain:
    """Logged stays as paths between nodes. A node is a state together with the advice given."""

    logged: Logged
    node: Ints
    nodes: int
    advice: Ints
    discount: float = 1.0

    @classmethod
    def of(cls, logged: Logged, state: Ints, advice: Ints, discount: float = 1.0) -> Chain:
        names, node = np.unique(node_names(logged, state, advice), return_inverse=True)
        return cls(logged, node, len(names), advice, discount)

    def fqe(self, counts: Floats) -> Floats:
        """Fitted Q evaluation at its fixed point. Advice never seen followed is worth the floor,
        which is the adverse reward."""
        return self._from_start(counts, self.values(counts, pessimistic=True))

    def approximate_model(self, counts: Floats) -> Floats:
        """The value in the counted model, where advice never seen followed changes nothing."""
        return self._from_start(counts, self.values(counts, pessimistic=False))

    def values(self, counts: Floats, *, pessimistic: bool) -> Floats:
        """(draws, nodes): V = r + discount * P V, with P and r counted under the policy."""
        rewards, nodes = self.logged.task.outcome.rewards, self.nodes
        (origin, target), tallies = self._edges
        shape = len(counts), len(origin)
        followed, hidden, known = ((counts @ tally).reshape(shape) for tally in tallies)
        leaving = sparse.csr_array((np.ones(len(origin)), (np.arange(len(origin)), origin)))
        n_followed, n_hidden, n_known = (
            (n @ leaving)[:, origin] for n in (followed, hidden, known)
        )
        unseen = 0 if pessimistic else known
        steered = np.where(n_followed > 0, followed * n_known / n_followed.clip(1e-12), unseen)
        moves = np.zeros((len(counts), nodes, nodes + 2))
        moves[:, origin, target] = (steered + hidden) / (n_known + n_hidden).clip(1e-12)
        onward = moves[..., :nodes] * (1 - _LEAK)
        good = moves[..., nodes]
        reward = rewards.good * good + rewards.adverse * (1 - good - onward.sum(2))
        return np.linalg.solve(np.eye(nodes) - self.discount * onward, reward[..., None])[..., 0]

    def _from_start(self, counts: Floats, values: Floats) -> Floats:
        return (counts * values[:, self.node[self.logged.starts]]).sum(1) / counts.sum(1)

    @cached_property
    def _edges(self) -> tuple[tuple[Ints, Ints], list[sparse.csc_array]]:
        """Each edge's ends, and how often each stay takes it: as the policy would, with the action
        unknown, and with it known."""
        logged = self.logged
        target = following(logged, self.node, self.nodes)
        names, edge = np.unique(self.node * (self.nodes + 2) + target, return_inverse=True)
        followed = logged.known & ((self.advice == NONE) | (self.advice == logged.action))
        kinds = followed, ~logged.known, logged.known
        tallies = [by_stay(logged, edge, kind, len(names)) for kind in kinds]
        return np.divmod(names, self.nodes + 2), tallies


def node_names(logged: Logged, state: Ints, advice: Ints) -> Ints:
    """A number for each decision's state and advice, the same in every cohort of a task."""
    return (state + 1) * (len(logged.actions) + 1) + advice + 1


def following(logged: Logged, state: Ints, states: int) -> Ints:
    """Each decision's next state; after a stay's last, `states` if it ended well, else one more."""
    ends = states + logged.cohort.adverse.astype(np.int64)
    return logged.upcoming(state, ends)  # type: ignore[arg-type,return-value]


def by_stay(logged: Logged, column: Ints, values: Floats | Bools, width: int) -> sparse.csc_array:
    """(stays, width): the sum of `values` over each stay's decisions, by their `column`."""
    cells = logged.stay, column
    return sparse.csc_array((values.astype(np.float64), cells), shape=(logged.n_stays, width))


def wdr(logged: Logged, ratios: Floats, value: Floats, counts: Floats) -> Floats:
    """The weighted doubly robust estimate (Thomas and Brunskill, 2016), undiscounted:

        mean V(first) + sum over steps t of  sum w_t (r_t + V(t + 1) - V(t)) / sum w_t

    where w_t is the product of the ratios up to t, and a stay that has ended keeps its last. The
    policy has one action at most at each decision, so its Q there is `value`.
    """
    logs = np.log(ratios.clip(1e-300))
    so_far = np.cumsum(logs)
    logs = so_far - (so_far - logs)[logged.starts][logged.stay]
    weight, steps = np.exp(logs.clip(max=LARGEST_LOG_WEIGHT)), int(logged.lengths.max())
    surprise = logged.upcoming(value, logged.returns) - value
    weighted, continuing, ending = (
        counts @ by_stay(logged, logged.step, weight * part, steps)
        for part in (surprise, ~logged.last, logged.last)
    )
    corrections = weighted / (continuing + ending.cumsum(1)).clip(1e-200)
    return counts @ value[logged.starts] / counts.sum(1) + corrections.sum(1)
