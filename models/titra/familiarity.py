"""Whether a patient is charted well enough, and is enough like those in training, to be placed."""

from dataclasses import dataclass

import numpy as np

from titra.arrays import Bools, Floats, Ints
from titra.features import CLIP, Chart

TAIL = 0.001
MARGIN = 2.0
"""Standard deviations that one value may lie beyond the training tails."""
DISTANCE_MARGIN = 1.25
FRESH_SHARE = 0.75


@dataclass(frozen=True)
class Familiarity:
    low: Floats
    high: Floats
    whitening: Floats
    radius: Floats
    """The largest squared Mahalanobis distance from the training mean that is still familiar."""
    usual_age: Ints
    """Per column, the age in windows beyond which a carried value is stale."""
    fewest_fresh: Ints

    @classmethod
    def fit(cls, chart: Chart, scaled: Floats) -> Familiarity:
        known = ~np.isnan(scaled)
        filled = np.where(known, scaled, 0)
        low, high = np.quantile(filled, [TAIL, 1 - TAIL], axis=0)
        filled = filled.clip(-CLIP, CLIP)
        covariance = filled.T @ filled / len(filled) + 0.05 * np.eye(filled.shape[1])
        whitening = np.linalg.cholesky(np.linalg.inv(covariance))
        radius = DISTANCE_MARGIN * np.quantile(np.square(filled @ whitening).sum(1), 1 - TAIL)
        usual_age = np.quantile(chart.age * known, 0.99, axis=0, method="higher")
        fresh = (known & (chart.age <= usual_age)).sum(1)
        fewest = max(1, int(np.ceil(FRESH_SHARE * np.quantile(fresh, 0.01))))
        return cls(
            low - MARGIN,
            high + MARGIN,
            whitening,
            np.array([radius]),
            usual_age.astype(np.int64),
            np.array([fewest]),
        )

    def fresh(self, chart: Chart) -> Bools:
        """Which values are known and no older than was usual in training."""
        return ~np.isnan(chart.values) & (chart.age <= self.usual_age)

    def too_little(self, chart: Chart) -> Bools:
        return self.fresh(chart).sum(1) < self.fewest_fresh

    def unfamiliar(self, scaled: Floats) -> Bools:
        whitened = np.where(np.isnan(scaled), 0, scaled.clip(-CLIP, CLIP)) @ self.whitening
        distant = np.einsum("ij,ij->i", whitened, whitened) > self.radius
        return distant | ((scaled < self.low) | (scaled > self.high)).any(1)
