"""Fine states from the measurements alone: many small clusters, merged where noise is all that
sets them apart. A value that was carried forward counts only as far as it still fits."""

from dataclasses import dataclass, replace

import numpy as np

from titra.actions import NONE
from titra.arrays import Bools, Floats, Ints
from titra_training.export import Graph
from titra_training.kmeans import kmeans
from titra_training.tables import group_sums

ROWS_PER_CLUSTER = 40
DISTINCT = 3.0
"""Two centres this many within-cluster standard deviations apart are different states."""
_REFINEMENTS = 3
_BLOCK = 256


@dataclass(frozen=True)
class Mixture:
    """Gaussian clusters of the measured columns, scaled so that each column's noise is 1."""

    flags: Ints
    """Per column, where the feature matrix holds its staleness; NONE if it is always fresh."""
    scale: Floats
    trust: Floats
    """Per column, the weight of a carried value beside a fresh one."""
    centroids: Floats
    sizes: Floats

    @classmethod
    def fit(cls, x: Floats, flags: Ints, most: int, seed: int) -> tuple[Mixture, Ints]:
        """The mixture, and the cluster whose mean each row of the feature matrix went into."""
        clusters, ones = min(most, len(x) // ROWS_PER_CLUSTER + 1), np.ones(len(flags), np.float32)
        sample = x[np.random.default_rng(seed).permutation(len(x))[: ROWS_PER_CLUSTER * clusters]]
        centroids = kmeans(sample[:, : len(flags)], clusters, seed, steps=3)
        mixture = cls(flags, ones, ones / 2, centroids, np.ones(len(centroids)))
        for _ in range(_REFINEMENTS):
            mixture = mixture._refitted(sample)[0]._merged()
        return mixture._refitted(x)

    def only(self, kept: Bools) -> Mixture:
        return replace(self, centroids=self.centroids[kept], sizes=self.sizes[kept])

    def add_to(self, graph: Graph, width: int) -> tuple[str, str]:
        """The scaled values with stale ones filled in, and the chance of each cluster."""
        columns = len(self.flags)
        points = graph.affine("x", np.eye(width, columns) * self.scale)
        flag = graph.affine("x", np.arange(width)[:, None] == self.flags)
        fresh, known = (graph.affine(flag, -2 * np.eye(columns), start) for start in (1, 2))
        weight = graph.node("Min", graph.node("Max", fresh, graph.constant(self.trust)), known)
        joined = graph.node("Concat", graph.node("Mul", weight, points), weight, axis=1)
        chances = graph.node("Softmax", graph.affine(joined, *self._scoring()), axis=1)
        if (self.flags == NONE).all():
            return points, chances
        expected = graph.affine(chances, self.centroids)
        departure = graph.node("Mul", weight, graph.node("Sub", points, expected))
        return graph.node("Add", expected, departure), chances

    def _scoring(self) -> tuple[Floats, Floats]:
        """Weights on (weighted values, weights) and a bias, which give each cluster's log odds."""
        weights = np.vstack([self.centroids.T, -np.square(self.centroids.T) / 2])
        return weights.astype(np.float32), np.log(self.sizes).astype(np.float32)

    def _refitted(self, x: Floats) -> tuple[Mixture, Ints]:
        """One step of hard expectation-maximisation."""
        flag = np.where(self.flags == NONE, np.float32(0), x[:, self.flags])
        weight = np.maximum(1 - 2 * flag, self.trust)
        weight = np.minimum(weight, 2 - 2 * flag)
        joined = np.hstack([weight * self.scale * x[:, : len(self.flags)], weight])
        nearest = _likeliest(joined, *self._scoring())
        _, state, sizes = np.unique(nearest, return_inverse=True, return_counts=True)
        totals, mass = np.hsplit(group_sums(state, joined, len(sizes)), 2)
        centroids = totals / mass.clip(0.5) / self.scale
        squares = np.square(x[:, : len(self.flags)] - centroids[state])
        fresh, carried = (_mean(squares, flag == level) for level in (0, 0.5))
        # A column that the clusters split exactly, such as a yes or no, must not outweigh the rest.
        fresh = np.maximum(fresh, np.median(fresh) / 2)
        scale, trust = fresh**-0.5, (fresh / carried).clip(max=1)
        return Mixture(self.flags, scale, trust, centroids * scale, sizes.astype(float)), state

    def _merged(self) -> Mixture:
        return Mixture(self.flags, self.scale, self.trust, *merge_alike(self.centroids, self.sizes))


def merge_alike(centroids: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Merge mutually nearest centres until all differ by more than `DISTINCT` and their errors."""
    while True:
        centroids = centroids.astype(np.float32)
        # Squared distances, less what the error of each mean adds to them.
        norms = (np.square(centroids).sum(1) - centroids.shape[1] / sizes).astype(np.float32)
        gap = centroids @ (-2 * centroids.T) + norms + norms[:, None]
        np.fill_diagonal(gap, np.inf)
        own, nearest = np.arange(len(gap)), gap.argmin(1)
        joins = (nearest[nearest] == own) & (nearest < own) & (gap[own, nearest] < DISTINCT**2)
        if not joins.any():
            return centroids, sizes
        group = np.unique(np.where(joins, nearest, own), return_inverse=True)[1]
        totals = group_sums(group, centroids * sizes[:, None], int(group.max()) + 1)
        sizes = np.bincount(group, sizes).astype(float)
        centroids = totals / sizes[:, None]


def _likeliest(rows: Floats, weights: Floats, bias: Floats) -> Ints:
    weights, found = np.vstack([weights, bias]), []
    for block in np.array_split(rows, len(rows) // _BLOCK + 1):
        found.append((np.c_[block, np.ones(len(block), np.float32)] @ weights).argmax(1))
    return np.concatenate(found)


def _mean(values: Floats, where: Bools) -> Floats:
    """Of each column, kept above 0."""
    return ((values * where).sum(0) / where.sum(0).clip(1) + 1e-6).astype(np.float32)
