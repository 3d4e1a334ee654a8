"""Each action's advantage over the clinicians' own mix, from residuals that confounding has left.

The smooth part is an R-learner (Nie and Wager, 2021) on the logit scale. What it misses is
estimated for each state and action, and shrunk by its standard error.
"""

from dataclasses import dataclass

import numpy as np

from titra.actions import ActionSpace
from titra.arrays import Floats, Ints
from titra.ledger import SMALLEST_COUNT
from titra_training.causal.shrinkage import bayesian_ridge, prior_variance
from titra_training.logged import Logged
from titra_training.tables import action_counts, group_sums, state_means

_BLOCK = 8192
_PRIOR_VISITS = 30
"""A state's residual variance is pooled with this many decisions' worth of the usual one."""
_GROWTH = 1.5
"""Effects' variance grows as this power of the residuals': between additive (1) and odds (2)."""


@dataclass(frozen=True)
class Expectations:
    """What the models expect at each decision."""

    value: Floats
    """The chance of a good end under the clinicians."""
    behaviour: Floats
    """(decisions, actions)"""
    spread: Floats


@dataclass(frozen=True)
class SmoothEffects:
    """Logit effects: one for each dose level, and a slope on each modifier for each contrast."""

    main: Floats
    """(actions,)"""
    slopes: Floats
    """(modifiers, actions)"""

    @classmethod
    def fit(
        cls, logged: Logged, x: Floats, expected: Expectations, residual: Floats
    ) -> SmoothEffects:
        levels, contrasts = _levels(logged.actions), _contrasts(logged.actions)
        kinds = np.repeat([0, 1], x.shape[1])
        groups = np.r_[
            np.zeros(levels.shape[1], int),
            (1 + 2 * np.arange(contrasts.shape[1])[:, None] + kinds).ravel(),
        ]
        gram, moments = np.zeros((len(groups), len(groups))), np.zeros(len(groups))
        known = np.flatnonzero(logged.known)
        noise = _noise_by_step(logged, residual, expected.spread)
        for rows in np.array_split(known, len(known) // _BLOCK + 1):
            error = np.sqrt(noise[rows] * expected.spread[rows])
            surprise = -expected.behaviour[rows]
            surprise[np.arange(len(rows)), logged.action[rows]] += 1
            surprise *= (expected.spread[rows] / error)[:, None]
            slopes = (surprise @ contrasts)[:, :, None] * _modifiers(x[rows])[:, None]
            design = np.hstack(
                [surprise @ levels, slopes.reshape(len(rows), len(gram) - len(levels.T))]
            )
            gram += design.T @ design
            moments += (residual[rows] / error).astype(np.float32) @ design
        main, rest = np.split(bayesian_ridge(gram, moments, groups), [levels.shape[1]])
        slopes = (contrasts @ rest.reshape(contrasts.shape[1], -1)).T
        return cls((levels @ main).astype(np.float32), slopes.astype(np.float32))

    def __call__(self, x: Floats, expected: Expectations) -> Floats:
        """(decisions, actions): advantages, as changes in the chance of a good end."""
        logits = self.main + _modifiers(x) @ self.slopes
        return centred(logits, expected.behaviour) * expected.spread[:, None].astype(np.float32)


def cell_effects(
    logged: Logged, state: Ints, states: int, expected: Expectations, residual: Floats
) -> Floats:
    """(states, actions): the shrunken mean of `residual` beyond that of its state."""
    known, actions = logged.known, len(logged.actions)
    counts = action_counts(logged, state, states)
    cells, state, residual = (state * actions + logged.action)[known], state[known], residual[known]
    visits, spread = counts.sum(1, keepdims=True), expected.spread[known]
    mean = state_means(state, residual[:, None], states)
    raw = np.bincount(cells, residual, counts.size).reshape(states, -1) / counts.clip(1) - mean
    squares = group_sums(state, np.square(residual[:, None] - mean[state]), states)
    usual = _noise(residual, spread) * state_means(state, spread[:, None], states)
    variance = (squares + _PRIOR_VISITS * usual) / (visits + _PRIOR_VISITS) + 1e-12

    share = counts / visits.clip(1)
    seen = (counts >= SMALLEST_COUNT) & (share < 0.99)
    per_variance = (1 - share) / counts.clip(1) + 1e-12
    # Effects are larger where outcomes are less settled, and an action that is nearly the whole
    # of the clinicians' mix cannot differ much from that mix.
    room = (1 - share) ** 2 + np.square(share).sum(1, keepdims=True) - share**2
    shape = room * (variance / variance.mean()) ** _GROWTH + 1e-12
    noise, by_chance = variance * per_variance, squares / (visits - 1).clip(1) * per_variance
    prior = shape * prior_variance(((raw**2 - by_chance) / shape)[seen], (noise / shape)[seen])
    return np.where(seen, raw * prior / (prior + noise), 0).astype(np.float32)


def centred(effects: Floats, behaviour: Floats) -> Floats:
    return effects - np.einsum("ij,ij->i", effects, behaviour)[:, None]


def _noise(residual: Floats, spread: Floats) -> float:
    """The residuals' variance per unit of spread."""
    return float((residual @ residual + 1e-9) / (spread.sum() + 1e-9))


def _noise_by_step(logged: Logged, residual: Floats, spread: Floats) -> Floats:
    """`_noise` at each decision's window number: outcomes may fall due at particular times."""
    position = logged.windows.position[logged.rows]
    prior = _PRIOR_VISITS * _noise(residual, spread)
    squares = np.bincount(position, residual**2) + prior
    return (squares / (np.bincount(position, spread) + _PRIOR_VISITS))[position]


def _modifiers(x: Floats) -> Floats:
    """Each input, and its distance from the mean, which lets an effect level off or turn."""
    return np.hstack([x, abs(x) - np.float32(0.8) * (x != 0)])


def _levels(actions: ActionSpace) -> Floats:
    """(actions, steps): whether each treatment is at or above each of its levels."""
    steps = [actions.levels[:, [t]] >= np.arange(1, size) for t, size in enumerate(actions.shape)]
    return np.concatenate(steps, axis=1, dtype=np.float32)


def _contrasts(actions: ActionSpace) -> Floats:
    """(actions, contrasts): whether each treatment is given and, if it has levels, how much."""
    graded = np.array(actions.shape) > 2
    amounts = (actions.levels / (np.array(actions.shape) - 1))[:, graded]
    return np.concatenate([actions.levels > 0, amounts], axis=1, dtype=np.float32)
