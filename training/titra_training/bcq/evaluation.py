"""The time-step study's estimates of a policy's value, on stays that it never saw."""

from dataclasses import dataclass

import numpy as np

from titra.actions import NONE
from titra.arrays import Floats, Ints
from titra.evidence import Interval
from titra.policy import Reading
from titra_training.bcq.fqe import neural_fqe
from titra_training.bcq.selection import Point
from titra_training.bcq.settings import Settings
from titra_training.bcq.weighting import Estimate, Weights, estimate, evaluate
from titra_training.estimators import ratios
from titra_training.logged import Logged


@dataclass(frozen=True)
class Estimates:
    """Of the softened policy's expected final reward."""

    wis: Estimate
    phwis: Estimate
    wis_by_length: Estimate
    fqe: Interval
    capped_share: float
    alert_share: float


@dataclass(frozen=True)
class Evaluator:
    logged: Logged
    reading: Reading
    propensity: Floats
    """The kNN's probability of the action taken; 1 where that is unknown."""
    settings: Settings

    @classmethod
    def of(cls, logged: Logged, reading: Reading, chances: Floats, settings: Settings) -> Evaluator:
        """`chances` has a row for each known decision."""
        propensity = np.ones(len(logged.rows))
        propensity[logged.known] = chances[np.arange(len(chances)), logged.action[logged.known]]
        return cls(logged, reading, propensity, settings)

    def weights(self, advice: Ints) -> Weights:
        """The cap grows with the hours that have passed, so it is the same at every step."""
        logged, settings = self.logged, self.settings
        ratio = ratios(advice, logged.action, self.propensity, settings.softening)
        return Weights.of(ratio, logged.lengths, settings.cap ** (1 / (logged.horizon - 1)))

    def point(self, advice: Ints, gain: Interval | None) -> Point:
        once = np.ones((1, self.logged.n_stays))
        wis, ess = evaluate(self.weights(advice).plain, self.logged.returns, once)[:, 0]
        return Point(float(wis), float(ess), float(np.mean(advice != NONE)), gain)

    def estimates(self, advice: Ints, seed: int) -> Estimates:
        logged, settings, weights = self.logged, self.settings, self.weights(advice)
        wis, phwis, by_length = (
            estimate(shares, logged.returns, logged.cohort.patients, seed, settings.draws)
            for shares in (weights.plain, weights.per_horizon, weights.by_length)
        )
        embedding = self.reading.outputs["embedding"]
        fqe = neural_fqe(logged, embedding, advice, settings.softening, settings.fqe, seed)
        return Estimates(wis, phwis, by_length, fqe, weights.capped, float(np.mean(advice != NONE)))
