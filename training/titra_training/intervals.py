"""Intervals from a bootstrap's draws."""

import numpy as np
from scipy.special import stdtrit

from titra.arrays import Floats
from titra.evidence import Interval


def percentile_interval(draws: Floats) -> Interval:
    """The first entry is the full sample's estimate, and the others come from resamples."""
    low, high = np.quantile(draws[1:], [0.025, 0.975])
    return Interval(estimate=draws[0], low=min(low, draws[0]), high=max(high, draws[0]))


def student_interval(draws: Floats, lowest: float, highest: float) -> Interval:
    """The same from the resamples' spread, for when they are too few to have percentiles."""
    half = stdtrit(len(draws) - 2, 0.975) * draws[1:].std(ddof=1)
    estimate, low, high = np.clip(draws[0] + np.array([0, -half, half]), lowest, highest)
    return Interval(estimate=estimate, low=low, high=high)
