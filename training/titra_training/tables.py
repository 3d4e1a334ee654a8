"""From states and Q-values to the table that a bundle holds."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from titra.actions import NONE
from titra.arrays import Bools, Floats, Ints
from titra.evidence import Interval
from titra.ledger import SMALLEST_COUNT
from titra.policy import Policy, Reading
from titra.states import Nearest, StateTable
from titra_training.logged import Logged

Z = 1.959964
"""The half-width of a 95% interval, in standard errors."""


def group_sums(group: Ints, values: Floats | Bools, groups: int) -> Floats:
    """The sum of the rows of `values` in each group."""
    ones, rows = np.ones(len(group), np.result_type(values, np.float32)), np.arange(len(group) + 1)
    return sparse.csc_array((ones, group, rows), shape=(groups, len(group))) @ values


def state_means(state: Ints, values: Floats, states: int) -> Floats:
    """The mean row of `values` in each state; 0 for an empty one."""
    return group_sums(state, values, states) / np.bincount(state, minlength=states).clip(1)[:, None]


def patients_in(group: Ints, patient: Ints, groups: int) -> Ints:
    """How many different patients each group holds."""
    pairs = np.sort(patient.astype(np.int64) * groups + group)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % groups, minlength=groups)


def action_counts(logged: Logged, state: Ints, states: int) -> Ints:
    """(states, actions): how often each action is known to have been taken."""
    cells = (state * len(logged.actions) + logged.action)[logged.known]
    return np.bincount(cells, minlength=states * len(logged.actions)).reshape(states, -1)


def behaviour_policy(counts: Ints, smoothing: float = 1.0) -> Floats:
    """The clinicians' action shares, with `smoothing` decisions of their overall habit added."""
    habit = (counts.sum(0) + 1e-3) / (counts.sum(0) + 1e-3).sum()
    return (counts + smoothing * habit) / (counts.sum(1, keepdims=True) + smoothing)


def pool_states(centroids: Floats, embedding: Floats, patient: Ints) -> tuple[Floats, Ints]:
    """Drop centroids until every state holds enough patients; also give each row's state."""
    centroids = centroids.astype(np.float32)
    state = Nearest(centroids)(embedding)
    while len(centroids) > 1:
        sizes = patients_in(state, patient, len(centroids))
        small = int((sizes < SMALLEST_COUNT).sum())
        if not small:
            break
        kept = np.sort(np.argsort(sizes, kind="stable")[(small + 1) // 2 :])
        renumbered = np.full(len(centroids), NONE)
        renumbered[kept] = np.arange(len(kept))
        centroids, state = centroids[kept], renumbered[state]
        state[state == NONE] = Nearest(centroids)(embedding[state == NONE])
    return centroids, state


def state_table(
    logged: Logged, scaled: Floats, centroids: Floats, state: Ints, q: Floats, unimportant: Bools
) -> StateTable:
    """The table for these states and Q-values. It claims no gain until `with_gain` adds one."""
    states, actions, known = len(centroids), len(logged.actions), logged.known
    cells = (state * actions + logged.action)[known]
    support = patients_in(cells, logged.patient[known], states * actions).reshape(states, actions)
    value = logged.as_reward(_chance_of_good(logged, state, states)).astype(np.float32)
    return StateTable(
        centroids=centroids,
        q=q.astype(np.float32),
        behaviour=behaviour_policy(action_counts(logged, state, states)).astype(np.float32),
        support=np.where(support < SMALLEST_COUNT, 0, support).astype(np.int32),
        unimportant=unimportant,
        value=value,
        clinicians_value=value,
        share=(np.bincount(state, minlength=states) / len(state)).astype(np.float32),
        profile=_profile(logged, scaled, state, states),
    )


def edges(policy: Policy, reading: Reading) -> Floats:
    """How far each row's best Q-value lies above the clinicians' mix of the supported actions."""
    q = policy.q_values(reading).astype(np.float64)
    mix = ~np.isnan(q) * policy.table.behaviour[reading.state]
    behind = np.nan_to_num(np.fmax.reduce(q, axis=1, keepdims=True) - q)
    return (behind * mix).sum(1) / mix.sum(1).clip(1e-12)


def with_gain(policy: Policy, logged: Logged, gain: Interval) -> Policy:
    """Add the measured gain to the states' values, in proportion to the advice ahead of each.

    Q-values flatter the actions that were chosen by them, so they only share the gain out.
    """
    reading, table = policy.read(logged.windows, logged.rows), policy.table
    edge = np.where(policy.conclude(reading).defer, 0.0, edges(policy, reading))
    so_far = np.cumsum(edge)
    ahead = so_far[logged.last][logged.stay] - so_far + edge
    if not ahead.any():
        return policy
    visits = np.maximum(np.bincount(reading.state, minlength=len(table)), 1)
    part = np.bincount(reading.state, ahead, len(table)) / visits / ahead[logged.starts].mean()
    part *= logged.reward_span / 100
    middle, low, high = table.clinicians_value.T
    estimate = middle + part * gain.estimate
    value = np.c_[
        estimate,
        estimate - np.hypot(middle - low, part * (gain.estimate - gain.low)),
        estimate + np.hypot(high - middle, part * (gain.high - gain.estimate)),
    ].clip(*logged.as_reward(np.array([0.0, 1.0])))
    return replace(policy, table=replace(table, value=value.astype(np.float32)))


def _chance_of_good(logged: Logged, state: Ints, states: int) -> Floats:
    """(states, 3): the share of good ends and its Wilson interval, counting a patient once."""
    pairs, visits = np.unique(logged.patient.astype(np.int64) * states + state, return_counts=True)
    total = np.maximum(np.bincount(state, minlength=states), 1)
    n = total**2 / np.maximum(np.bincount(pairs % states, visits**2, states), 1)
    p = np.bincount(state, logged.good[logged.stay], states) / total
    centre = (n * p + Z**2 / 2) / (n + Z**2)
    half = Z * np.sqrt(n * p * (1 - p) + Z**2 / 4) / (n + Z**2)
    estimate = (n * p + 2 * logged.good.mean()) / (n + 2)
    low, high = (centre - half).clip(0), (centre + half).clip(max=1)
    return np.c_[estimate, np.minimum(low, estimate), np.maximum(high, estimate)]


def _profile(logged: Logged, scaled: Floats, state: Ints, states: int) -> Floats:
    seen = ~np.isnan(scaled)
    means = group_sums(state, np.where(seen, scaled, 0), states)
    means /= np.maximum(group_sums(state, seen, states), 1)
    pairs, pair = np.unique(logged.patient.astype(np.int64) * states + state, return_inverse=True)
    patients = group_sums(pairs % states, group_sums(pair, seen, len(pairs)) > 0, states)
    return np.where(patients < SMALLEST_COUNT, np.nan, means).astype(np.float32)
