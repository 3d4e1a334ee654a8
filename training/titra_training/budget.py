"""Spending the alert budget where advice gains most."""

import numpy as np

from titra.arrays import Bools, Floats

MARGIN = 0.95
"""The part of the budget that is spent, since new patients differ by chance from those seen."""


def within_budget(gain: Floats, share: Floats, budget: float, margin: float = MARGIN) -> Bools:
    """Which states (or decisions) may alert: those that gain most, while their shares fit.

    `gain` is the advantage of the advice over the clinicians, NaN where there is none to give.
    """
    order = np.argsort(-np.nan_to_num(gain, nan=-np.inf), kind="stable")
    spent = np.cumsum(share[order], dtype=np.float64)
    chosen = np.zeros(len(gain), bool)
    chosen[order] = spent <= spendable(budget, margin) * spent[-1]
    return chosen & (gain > 0)


def spendable(budget: float, margin: float = MARGIN) -> float:
    return 1.0 if budget >= 1 else margin * budget
