"""Importance sampling estimates of a policy's value, and their paired bootstrap by patient."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from titra.actions import NONE
from titra.arrays import Floats, Ints, starts_of
from titra.evidence import Interval
from titra_training.tables import Z

DRAWS = 1000
LARGEST_LOG_WEIGHT = 300.0
LEAST_REACH = 0.95
_BLOCK = 50
_DIGITS = 8
"""Gains are rounded to this many places, so that rounding error is never a gain."""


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
    return np.exp(np.minimum(logs, LARGEST_LOG_WEIGHT))


def wis(weights: Floats, returns: Floats) -> float:
    """Weighted importance sampling: sum(w G) / sum(w). NaN if no stay has weight."""
    total = weights.sum()
    return float(weights @ returns / total) if total > 0 else float("nan")


def ess(weights: Floats, patients: Ints | None = None) -> float:
    """Effective sample size, sum(w)^2 / sum(w^2): in stays, or in patients if they are given."""
    if patients is not None:
        weights = np.bincount(np.unique(patients, return_inverse=True)[1], weights).astype(float)
    if not weights.any():
        return 0.0
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights @ weights))


def reach(weights: Floats) -> Floats:
    """The share of the stays that their weights can stand for; by column, if there are several.

    Weights should average 1, and this is the high end of their mean's 95% interval. If nobody
    follows the advice, the stays that get it weigh nothing. WIS then describes the other stays
    alone, with a narrow interval and a high ESS.
    """
    return (weights.mean(0) + Z * weights.std(0) / len(weights) ** 0.5).clip(max=1)


def reach_faults(weights: Floats) -> list[str]:
    """The reason, if there is one, why WIS with these weights cannot support a policy."""
    if (share := float(reach(weights))) >= LEAST_REACH:
        return []
    return [
        f"Too few stays followed all of the advice: the estimate speaks for at most {share:.0%} "
        f"of the patients, where {LEAST_REACH:.0%} are needed. Do not rely on its interval."
    ]


def resamples(patients: Ints, seed: int, draws: int = DRAWS) -> Iterator[Floats]:
    """Blocks of (draws, stays): how often each stay appears when patients are resampled.

    One seed gives every estimator the same resamples, so that their results are paired.
    """
    names, patient = np.unique(patients, return_inverse=True)
    rng, size = np.random.default_rng(seed), len(names)
    for start in range(0, draws, _BLOCK):
        picks = (rng.integers(size, size=size) for _ in range(min(_BLOCK, draws - start)))
        yield np.array([np.bincount(pick, minlength=size)[patient] for pick in picks], np.float64)


def bootstrap_sums(values: Floats, patients: Ints, seed: int, draws: int = DRAWS) -> Floats:
    """(draws, columns): the column sums of per-stay `values` in each resample of patients."""
    return np.vstack([counts @ values for counts in resamples(patients, seed, draws)])


def wis_gains(weights: Floats, returns: Floats, counts: Floats) -> Floats:
    """WIS less the mean return, both renormalised within each row of `counts`."""
    columns = np.c_[weights * returns, weights, returns, np.ones(len(returns))]
    weighted, weight, total, stays = (counts @ columns).T
    values = np.divide(weighted, weight, out=np.full(len(counts), np.nan), where=weight > 0)
    return values - total / stays


def compare(clinicians: float, gain: float, gains: Floats, worst: float) -> Comparison:
    """The full-sample `gain` with the percentile interval of its resampled `gains`.

    A resample that gives no estimate (NaN) counts as `worst` away from 0, on either side.
    """
    gain, gains = 0.0 if np.isnan(gain) else round(float(gain), _DIGITS), gains.round(_DIGITS)
    low = np.quantile(np.nan_to_num(gains, nan=-worst), 0.025, method="lower")
    high = np.quantile(np.nan_to_num(gains, nan=worst), 0.975, method="higher")
    interval = Interval(estimate=gain, low=min(float(low), gain), high=max(float(high), gain))
    return Comparison(clinicians + gain, clinicians, interval, p_value(gains))


def p_value(gains: Floats) -> float:
    """The one-sided bootstrap p-value for a gain above 0. It is never 0 itself."""
    return (int((~(gains > 0)).sum()) + 1) / (len(gains) + 1)


def paired_bootstrap(
    weights: Floats, returns: Floats, patients: Ints, seed: int, draws: int = DRAWS
) -> Comparison:
    """WIS against the mean return, over resamples of patients.

    With `returns = 100 * logged.good`, the gain is in percentage points.
    """
    gains = [wis_gains(weights, returns, counts) for counts in resamples(patients, seed, draws)]
    clinicians = float(returns.mean())
    gain = wis(weights, returns) - clinicians
    return compare(clinicians, gain, np.concatenate(gains), float(np.ptp(returns)))
