"""Three importance sampling estimators. Each gives every stay a share, and its value is the mean
return under those shares, so an ESS always comes from the weights that were really used."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy import sparse

from titra.arrays import Floats, Ints, positions_in, starts_of
from titra.evidence import Interval
from titra_training.estimators import resamples
from titra_training.intervals import percentile_interval
from titra_training.tables import group_sums

_LEAST_LOG_WEIGHT = -300.0


@dataclass(frozen=True)
class Estimate:
    value: Interval
    ess: Interval


@dataclass(frozen=True)
class Weights:
    """The methods take (draws, stays) counts of the stays, and give shares that sum to 1 by row."""

    lengths: Ints
    running: Floats
    """Per decision: the capped product of the stay's ratios so far."""
    capped: float
    """The share of stays whose final weight the cap lowers."""

    @classmethod
    def of(cls, ratios: Floats, lengths: Ints, growth: float = np.inf) -> Weights:
        """After h decisions a weight is at most `growth` ** h."""
        steps = np.log(np.maximum(ratios, np.exp(_LEAST_LOG_WEIGHT)))
        total = np.cumsum(steps)
        logs = total - np.repeat((total - steps)[starts_of(lengths)], lengths)
        cap = np.minimum((positions_in(lengths) + 1) * np.log(growth), -_LEAST_LOG_WEIGHT)
        capped = float((logs > cap + 1e-9)[np.cumsum(lengths) - 1].mean())
        return cls(lengths, np.exp(logs.clip(_LEAST_LOG_WEIGHT, cap)), capped)

    @cached_property
    def final(self) -> Floats:
        return self.running[np.cumsum(self.lengths) - 1]

    def plain(self, counts: Floats) -> Floats:
        """WIS: each stay's final weight, over the sum of all."""
        return _over(counts * self.final, (counts @ self.final)[:, None])

    def per_horizon(self, counts: Floats) -> Floats:
        """PHWIS as the paper's text has it: normalised at each step over the stays still running.

        Those that end at a step take their weights' part of what has not yet ended.
        """
        places = (positions_in(self.lengths), np.r_[0, np.cumsum(self.lengths)])
        running = counts @ sparse.csr_array((self.running, *places))
        ending = _over(self._by_length(counts * self.final), running).clip(max=1)
        left = np.cumprod(np.c_[np.ones(len(counts)), 1 - ending[:, :-1]], axis=1)
        return counts * self.final * _over(left, running)[:, self.lengths - 1]

    def by_length(self, counts: Floats) -> Floats:
        """PHWIS as the paper's code has it: WIS among stays of one length, mixed by their observed
        shares. It cannot see an effect that works through the length of the stay."""
        share = self._by_length(counts) / counts.sum(1, keepdims=True)
        scale = _over(share, self._by_length(counts * self.final))
        return counts * self.final * scale[:, self.lengths - 1]

    def _by_length(self, values: Floats) -> Floats:
        return group_sums(self.lengths - 1, values.T, int(self.lengths.max())).T


def evaluate(shares: Callable[[Floats], Floats], returns: Floats, counts: Floats) -> Floats:
    """(2, draws): the value and the effective number of stays."""
    share = shares(counts)
    return np.array([share @ returns, 1 / _over(share * share, counts).sum(1)])


def estimate(
    shares: Callable[[Floats], Floats], returns: Floats, patients: Ints, seed: int, draws: int
) -> Estimate:
    """With percentile intervals, normalising anew within each resample of patients."""
    blocks = chain([np.ones((1, len(returns)))], resamples(patients, seed, draws))
    values, sizes = np.hstack([evaluate(shares, returns, counts) for counts in blocks])
    return Estimate(percentile_interval(values), percentile_interval(sizes))


def _over(part: Floats | Ints, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0)
