"""K-means in float32: one fit, many at once, and the consensus of an ensemble.

Results depend on the seed alone: the linear algebra runs on one thread.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from titra.arrays import Floats, Ints, starts_of
from titra_training.tables import group_sums

TOLERANCE = 1e-4
"""Lloyd's steps stop when one lowers the inertia by less than this share."""
_RELAXATION = 1.8
_CACHE_CELLS = 1 << 17
_SEEDING_ROWS_PER_CLUSTER = 12
_CONSENSUS_ROUNDS = 5


def kmeans(x: Floats, k: int, seed: int, tolerance: float = TOLERANCE, steps: int = 100) -> Floats:
    """At most `k` centroids of the rows of `x`; fewer if it has too few distinct rows."""
    rows = np.random.default_rng(seed).permutation(len(x))
    return kmeans_runs(x, rows[None], [k], seed, tolerance, steps)[0][0]


def kmeans_runs(
    x: Floats,
    samples: Ints,
    ks: Sequence[int],
    seed: int,
    tolerance: float = TOLERANCE,
    steps: int = 100,
) -> list[list[Floats]]:
    """For each k, the centroids of each run. A row of `samples` lists one run's rows, shuffled."""
    centre, rng = x.mean(0, dtype=np.float64).astype(np.float32), np.random.default_rng(seed)
    lifted, most = _lift(x - centre), min(max(ks), samples.shape[1])
    seeding = samples[:, : max(1024, _SEEDING_ROWS_PER_CLUSTER * most)]
    batches = np.array_split(seeding, min(len(seeding), seeding.size // 8192 + 1))
    found: list[list[Floats]] = [[] for _ in ks]
    with threadpool_limits(1):
        seeds = np.concatenate([_plus_plus(lifted[batch], most, rng) for batch in batches])
        for sample, first in zip(samples, seeds, strict=True):
            points = lifted[sample]
            for runs, k in zip(found, ks, strict=True):
                runs.append(_coarse_to_fine(points, first[:k], tolerance, steps) + centre)
    return found


def ensemble_kmeans(
    x: Floats,
    lengths: Ints,
    ks: Sequence[int],
    seed: int,
    runs: int = 150,
    most_stays: int | None = None,
    tolerance: float = TOLERANCE,
) -> list[Floats]:
    """For each k, the consensus centroids of `runs` fits, each on one random row per stay.

    `x` holds stay after stay, with these `lengths`. A run draws at most `most_stays` stays.
    """
    rng = np.random.default_rng(seed)
    stays = np.array([rng.permutation(len(lengths))[:most_stays] for _ in range(runs)])
    samples = starts_of(lengths)[stays] + rng.integers(lengths[stays])
    voters = x[rng.permutation(len(x))[: 2 * samples.shape[1]]]
    members = kmeans_runs(x, samples, ks, seed, tolerance)
    with threadpool_limits(1):
        return [consensus(voters, centroids) for centroids in members]


def consensus(x: Floats, members: Sequence[Floats]) -> Floats:
    """The means of the parts of `x` on which the members' clusterings agree best.

    Rows and clusters form a bipartite graph. Starting from the best member, each row moves to the
    part whose rows have the most similar edges, which is k-means on the graph's adjacency matrix.
    """
    centre = x.mean(0)
    points = _lift(x - centre)
    labels, inertias = zip(*(_assign(points, member - centre) for member in members), strict=True)
    sizes = np.array([len(member) for member in members])
    clusters, width = np.stack(labels, axis=1) + starts_of(sizes), int(sizes.sum())
    ends = np.arange(len(x) + 1) * len(members)
    edges = sparse.csr_array((np.ones(clusters.size, np.float32), clusters.ravel(), ends))
    part = np.unique(labels[int(np.argmin(inertias))], return_inverse=True)[1]
    for _ in range(_CONSENSUS_ROUNDS):
        counts = np.bincount(part)
        cells = (clusters * len(counts) + part[:, None]).ravel()
        shared = np.bincount(cells, minlength=width * len(counts)).reshape(width, -1)
        profile = (shared[: edges.shape[1]] / counts).astype(np.float32)
        closeness = edges @ profile - np.square(profile).sum(0) / 2
        part = np.unique(closeness.argmax(1), return_inverse=True)[1]
    counts = np.bincount(part)
    return (group_sums(part, x, len(counts)) / counts[:, None]).astype(np.float32)


def _lift(x: Floats) -> Floats:
    """[x, 1, |x|^2], whose product with `_dual` of a centroid is their squared distance."""
    norms = np.einsum("ij,ij->i", x, x)[:, None]
    return np.concatenate([x, np.ones_like(norms), norms], axis=1, dtype=np.float32)


def _dual(centroids: Floats) -> Floats:
    norms = np.square(centroids).sum(-1, keepdims=True)
    return np.concatenate([-2 * centroids, norms, np.ones_like(norms)], axis=-1, dtype=np.float32)


def _assign(points: Floats, centroids: Floats) -> tuple[Ints, float]:
    """Each lifted point's nearest centroid, and the inertia.

    NumPy's `min` is several times faster than its `argmin` over short axes. So each distance
    carries its centroid's number in its lowest bits, and floats are compared as integers.
    """
    dual, numbers = _dual(centroids), np.arange(len(centroids), dtype=np.int32)[:, None]
    low_bits = np.int32((1 << (len(centroids) - 1).bit_length()) - 1)
    nearest, block = np.empty(len(points), np.int32), max(512, _CACHE_CELLS // len(centroids))
    for start in range(0, len(points), block):
        distances = (dual @ points[start : start + block].T).view(np.int32)
        distances &= ~low_bits
        distances |= numbers
        distances.min(0, out=nearest[start : start + block])
    return nearest & low_bits, float(nearest.view(np.float32).sum(dtype=np.float64))


def _plus_plus(points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """(runs, k, features): greedy k-means++ seeds for (runs, rows, features + 2) lifted points."""
    runs, trials = np.arange(len(points)), 2 + int(np.log(k))
    columns = np.ascontiguousarray(points.transpose(0, 2, 1))
    duals = _dual(points[..., :-2])
    chosen = np.zeros((len(points), k), np.int64)
    closest = (duals[:, :1] @ columns).clip(0)
    for number in range(1, k):
        # One rising sequence for all runs, so that one search draws for all of them.
        cumulative = closest.cumsum(dtype=np.float64)
        ends = cumulative[points.shape[1] - 1 :: points.shape[1], None]
        targets = ends - np.diff(ends, axis=0, prepend=0) * rng.random((len(points), trials))
        tried = cumulative.searchsorted(targets) % points.shape[1]
        distances = np.minimum(duals[runs[:, None], tried] @ columns, closest)
        best = distances.sum(2).argmin(1)
        chosen[:, number], closest = tried[runs, best], distances[runs, best, None].clip(0)
    return points[runs[:, None], chosen, :-2]


def _coarse_to_fine(points: Floats, centroids: Floats, tolerance: float, steps: int) -> Floats:
    """Settle on a quarter of the points first, where there are plenty."""
    if len(points) >= 100 * len(centroids):
        centroids = _coarse_to_fine(points[: len(points) // 4], centroids, 8 * tolerance, steps)
    return _lloyd(points, centroids, tolerance, steps)


def _lloyd(points: Floats, centroids: Floats, tolerance: float, steps: int) -> Floats:
    """Lloyd's steps, each overshooting the mean: a factor under 2 still lowers the inertia."""
    previous = np.inf
    for step in range(steps):
        labels, inertia = _assign(points, centroids)
        sums = group_sums(labels, points, len(centroids))
        filled = sums[:, -2] > 0
        means = sums[filled, :-2] / sums[filled, -2:-1]
        if inertia >= previous * (1 - tolerance):
            break
        previous = inertia
        centroids = means + (_RELAXATION - 1) * (step > 1) * (means - centroids[filled])
    return means
