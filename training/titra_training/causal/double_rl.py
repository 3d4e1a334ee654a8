"""A policy's gain over the clinicians by double reinforcement learning (Kallus and Uehara, 2020).

With V the clinicians' value, A its advantages, d_t = V(t + 1) - V(t) and rho the action's
importance ratio, a stay contributes

    sum_t  w_t * (A(advice_t) + rho_t * (d_t - A(action_t)))  -  d_t

where w_t says how much more often the policy than the clinicians would meet this patient. The
exact w is the product of the earlier ratios, which over long stays is too noisy to use. So w
keeps the share `trace` of that product's departure from its expectation given the present.

"The present" includes how well the latest actions were chosen, by A. What they seemed to gain may
later grow, if the chart is slow to show it, or vanish, if V only imagined it. Both then count.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np
from scipy import linalg

from titra.actions import NONE
from titra.arrays import Floats, Ints
from titra_training.causal.effects import Expectations
from titra_training.causal.history import MEMORY, by_step
from titra_training.causal.models import Models
from titra_training.causal.view import View
from titra_training.estimators import ratios
from titra_training.logged import Logged
from titra_training.verdict import RARE

TRACES = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1.0)
VARIANCE_PRICE = 1.5
"""The longest trace is used that multiplies the weights' variance by no more than this."""
RIDGE = 100.0


@dataclass(frozen=True)
class Scores:
    """Per decision. Summed over a stay, `gain` estimates the change in its chance of a good end."""

    gain: Floats
    weight: Floats
    ratio: Floats
    lacking: Floats
    """The weight below 0 that balance would need: the advice leads beyond the recorded patients."""


@dataclass(frozen=True)
class HeldOut:
    """Decisions with the predictions of models that never saw those patients."""

    logged: Logged
    x: Floats
    expected: Expectations
    advantages: Floats

    @classmethod
    def of(cls, models: Models, view: View) -> HeldOut:
        expected = models.expect(view)
        return cls(view.logged, view.x, expected, models.advantages(view, expected))

    def score(self, advice: Ints) -> Scores:
        logged, value = self.logged, self.expected.value
        ratio, edge = self.ratio(advice), self._edge(advice)
        occupancy, lacking = self.occupancy(advice)
        weight = traced_weights(logged, occupancy, ratio, longest_trace(logged, occupancy, ratio))
        change = logged.upcoming(value, logged.good) - value
        return Scores(weight * (edge + ratio * (change - edge)) - change, weight, ratio, lacking)

    def occupancy(self, advice: Ints) -> tuple[Floats, Floats]:
        """The expectation of w_t, which balances whatever the value or the gain ahead depends on;
        and `Scores.lacking`, which is what keeping it positive leaves out."""
        value, spread = self.expected.value, self.expected.spread
        summaries = np.c_[value, spread, self.lately, self._edge(advice), advice != NONE]
        summaries = (summaries - summaries.mean(0)) / (summaries.std(0) + 1e-9)
        basis = np.concatenate([np.ones((len(advice), 1)), self.x, summaries], 1, dtype=np.float32)
        balancing = occupancy_ratios(self.logged, basis, self.ratio(advice))
        return balancing.clip(1e-6), (-balancing).clip(0)

    @cached_property
    def lately(self) -> Floats:
        """The advantages of the stay's earlier actions, the older ones fading."""
        taken = self._edge(self.logged.action)
        total = np.zeros(len(taken))
        for rows in by_step(self.logged.lengths, self.logged.starts):
            total[rows] = MEMORY * total[rows - 1] + taken[rows - 1]
        return total

    def propensity(self, advice: Ints) -> Floats:
        """The clinicians' probability of the advice; 1 where there is none."""
        return np.where(
            advice == NONE, 1.0, self.expected.behaviour[np.arange(len(advice)), advice]
        )

    def ratio(self, advice: Ints) -> Floats:
        return ratios(advice, self.logged.action, self.propensity(advice).clip(RARE))

    def _edge(self, advice: Ints) -> Floats:
        tested = (advice != NONE) & self.logged.known
        return np.where(tested, self.advantages[np.arange(len(advice)), advice], 0.0)


def occupancy_ratios(logged: Logged, basis: Floats, ratio: Floats) -> Floats:
    """w = 1 + basis @ a, such that what enters each basis function f also leaves it:

        sum w(t) rho(t) (f(t) - f(t + 1)) = sum over first decisions f(t)

    With rho on both terms, errors in the propensities cannot compound along a stay, and every
    stay ends once. A ridge pulls w towards a constant where there are few decisions to go by.
    """
    outflow = (basis - logged.upcoming(basis, 0.0)) * ratio.astype(np.float32)[:, None]
    ridge = np.diag(np.r_[0, np.full(basis.shape[1] - 1, RIDGE)])
    excess = basis[logged.starts].sum(0, np.float64) - outflow.sum(0, np.float64)
    coefficients = linalg.lstsq(outflow.T @ basis + ridge, excess)[0].astype(np.float32)
    return (1 + basis @ coefficients).astype(np.float64)


def traced_weights(logged: Logged, occupancy: Floats, ratio: Floats, trace: float) -> Floats:
    weight = np.where(logged.step == 0, 1.0, occupancy)
    for rows in by_step(logged.lengths, logged.starts):
        weight[rows] += trace * (weight[rows - 1] * ratio[rows - 1] - weight[rows])
        weight[rows] = weight[rows].clip(max=1e6)
    return weight


def longest_trace(logged: Logged, occupancy: Floats, ratio: Floats) -> float:
    """Chosen from the weights alone, so that the outcomes cannot favour one estimate.

    The search stops at the first trace that costs too much. A longer one can look cheap again,
    but only because nearly all of its weights have died out.
    """

    def variance(trace: float) -> float:
        return float(np.square(traced_weights(logged, occupancy, ratio, trace) * ratio - 1).sum())

    affordable = VARIANCE_PRICE * variance(0)
    return max(takewhile(lambda trace: variance(trace) <= affordable, TRACES), default=0.0)
