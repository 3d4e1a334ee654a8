"""Fine states from the measurements alone: many small clusters, merged where noise is all that
sets them apart."""

import numpy as np
from scipy.spatial.distance import cdist

from titra.arrays import Floats, Ints
from titra.states import Nearest
from titra_training.kmeans import kmeans
from titra_training.tables import state_means

ROWS_PER_CLUSTER = 40
DISTINCT = 3.0
"""Two centres this many within-cluster standard deviations apart are different states."""


def discover(x: Floats, most: int, seed: int) -> tuple[Floats, Floats]:
    """A scale for each column that makes its noise 1, and centroids in the scaled space."""
    clusters = min(most, len(x) // ROWS_PER_CLUSTER + 1)
    sample = x[np.random.default_rng(seed).permutation(len(x))[: ROWS_PER_CLUSTER * clusters]]
    centroids = kmeans(sample, clusters, seed, steps=4)
    state = Nearest(centroids)(sample)
    centroids = state_means(state, sample, len(centroids))
    variance = np.square(sample - centroids[state]).mean(0) + 1e-6
    # A column that the clusters split exactly, such as a yes or no, must not outweigh the rest.
    scale = np.maximum(variance, np.median(variance) / 2) ** -0.5
    merged = merge_alike(centroids * scale, np.bincount(state, minlength=len(centroids)))
    points = (x * scale).astype(np.float32)
    state = Nearest(merged)(points)
    return scale, state_means(state, points, len(merged))[np.unique(state)]


def merge_alike(centroids: Floats, sizes: Ints) -> Floats:
    """Merge mutually nearest centres until all differ by more than `DISTINCT` and their errors."""
    centroids, weight = centroids[sizes > 0], sizes[sizes > 0].astype(np.float64)
    while True:
        error = centroids.shape[1] * (1 / weight[:, None] + 1 / weight)
        gap = cdist(centroids, centroids, "sqeuclidean") - error
        np.fill_diagonal(gap, np.inf)
        own, nearest = np.arange(len(gap)), gap.argmin(1)
        joins = (nearest[nearest] == own) & (nearest < own) & (gap[own, nearest] < DISTINCT**2)
        if not joins.any():
            return centroids
        group = np.unique(np.where(joins, nearest, own), return_inverse=True)[1]
        totals = np.zeros((group.max() + 1, centroids.shape[1]))
        np.add.at(totals, group, centroids * weight[:, None])
        weight = np.bincount(group, weight)
        centroids = totals / weight[:, None]
