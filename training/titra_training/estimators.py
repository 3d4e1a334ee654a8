"""Importance sampling estimates of a policy's value, and their paired bootstrap by patient."""

from dataclasses import dataclass

import numpy as np

from titra.actions import NONE
from titra.arrays import Floats, Ints, starts_of
from titra.evidence import Interval
from titra_training.tables import group_sums

DRAWS = 1000
_LARGEST_LOG = 300.0
_CELLS = 2_000_000


@dataclass(frozen=True)
class Comparison:
    """A policy against the clinicians. Values are in the units of the returns compared."""

    value: float
    clinicians: float
    gain: Interval
    p_value: float
    """One-sided: the share of resamples in which the policy is no better."""


def ratios(advice: Ints, action: Ints, propensity: Floats, softening: float = 0.0) -> Floats:
    """Each decision's importance ratio, given the clinicians' probability of the logged action.

    The policy follows `advice`, but with probability `softening` leaves the choice to the
    clinicians. The ratio is exactly 1 where it defers and where the action is unknown.
    """
    followed = np.divide(
        1 - softening, propensity, out=np.zeros(len(action)), where=advice == action
    )
    return np.where((advice == NONE) | (action == NONE), 1.0, followed + softening)


def stay_weights(ratios: Floats, lengths: Ints) -> Floats:
    """The product of each stay's ratios, kept finite. Every stay has at least one decision."""
    with np.errstate(divide="ignore"):
        logs = np.add.reduceat(np.log(ratios), starts_of(lengths))
    return np.exp(np.minimum(logs, _LARGEST_LOG))


def wis(weights: Floats, returns: Floats) -> float:
    """Weighted importance sampling: sum(w G) / sum(w). NaN if no stay has weight."""
    total = weights.sum()
    return float(weights @ returns / total) if total > 0 else float("nan")


def ess(weights: Floats, patients: Ints | None = None) -> float:
    """Effective sample size, sum(w)^2 / sum(w^2): in stays, or in patients if they are given."""
    if patients is not None:
        weights = np.bincount(np.unique(patients, return_inverse=True)[1], weights)
    if not weights.any():
        return 0.0
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights @ weights))


def resampled_counts(patients: int, draws: int, rng: np.random.Generator) -> Floats:
    """(draws, patients): how often each patient appears in each resample."""
    picks = (rng.integers(patients, size=patients) for _ in range(draws))
    return np.array([np.bincount(pick, minlength=patients) for pick in picks], np.float64)


def bootstrap_sums(values: Floats, patients: Ints, seed: int, draws: int = DRAWS) -> Floats:
    """(draws, columns): the column sums of per-stay `values` in each resample of patients."""
    names, patient = np.unique(patients, return_inverse=True)
    totals = group_sums(patient, values.astype(np.float64), len(names))
    rng, block = np.random.default_rng(seed), _CELLS // len(names) + 1
    sizes = [min(block, draws - start) for start in range(0, draws, block)]
    return np.vstack([resampled_counts(len(names), size, rng) @ totals for size in sizes])


def compare(value: float, clinicians: float, gains: Floats, worst: float = np.inf) -> Comparison:
    """The full-sample gain with the percentile interval of its resampled `gains`.

    A resample that gives no estimate (NaN) counts as `worst` away from 0, on either side.
    """
    gain = 0.0 if np.isnan(value) else value - clinicians
    low = np.quantile(np.nan_to_num(gains, nan=-worst), 0.025, method="lower")
    high = np.quantile(np.nan_to_num(gains, nan=worst), 0.975, method="higher")
    interval = Interval(estimate=gain, low=min(float(low), gain), high=max(float(high), gain))
    no_better = int((~(gains > 1e-12)).sum())
    return Comparison(clinicians + gain, clinicians, interval, (no_better + 1) / (len(gains) + 1))


def paired_bootstrap(
    weights: Floats, returns: Floats, patients: Ints, seed: int, draws: int = DRAWS
) -> Comparison:
    """WIS against the mean return, both renormalised within every resample of patients.

    With `returns = 100 * logged.good`, the gain is in percentage points.
    """
    columns = np.c_[weights * returns, weights, returns, np.ones(len(returns))]
    weighted, weight, total, stays = bootstrap_sums(columns, patients, seed, draws).T
    values = np.divide(weighted, weight, out=np.full(draws, np.nan), where=weight > 0)
    gains = (values - total / stays).round(10)
    clinicians = wis(np.ones(len(returns)), returns)
    return compare(wis(weights, returns), clinicians, gains, float(np.ptp(returns)))
