"""Empirical Bayes: estimates pulled towards zero by as much as they are noise."""

import numpy as np
from scipy import linalg

from titra.arrays import Floats, Ints

_ROUNDS = 30


def prior_variance(excess: Floats, noise: Floats) -> float:
    """The variance of the true values behind independent estimates with error variances `noise`.

    `excess` is each squared estimate beyond what noise alone would give. The result is its weighted
    mean less one standard error, so that pure noise mostly gives 0.
    """
    if not len(excess):
        return 0.0
    variance = 0.0
    for _ in range(5):
        weights = 1 / (noise + variance) ** 2
        terms = weights * excess
        variance = max(0.0, float((terms.sum() - np.linalg.norm(terms)) / weights.sum()))
    return variance


def bayesian_ridge(gram: Floats, moments: Floats, groups: Ints) -> Floats:
    """Posterior mean coefficients given X'X and X'y for unit noise.

    Each group of coefficients has its own prior variance, set by MacKay's evidence updates, so a
    group that explains nothing fades out.
    """
    count = groups.max() + 1
    precision = np.bincount(groups, gram.diagonal(), count) / np.bincount(groups).clip(1) + 1e-6
    limit = 1e4 * precision
    for _ in range(_ROUNDS):
        covariance = linalg.inv(gram + np.diag(precision[groups]), assume_a="pos")
        mean = covariance @ moments
        determined = np.bincount(groups, 1 - precision[groups] * covariance.diagonal(), count)
        updated = (determined / (np.bincount(groups, mean**2, count) + 1e-30)).clip(1e-6, limit)
        if np.allclose(updated, precision, rtol=0.1):
            break
        precision = updated
    return mean
