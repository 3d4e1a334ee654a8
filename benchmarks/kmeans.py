"""Ensemble k-means beside scikit-learn in a loop, on the same samples and one thread each.

The points are PROP-RL's embedding of simulated diuretics stays. Each run clusters one random
window per stay, for each of the paper's eight k. scikit-learn gets its faster algorithm, and the
loosest tolerance at which its mean inertia is within 0.1% of Titra's.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.common import is_quick, scratch, table
from titra.data.folder import read_cohort
from titra.states import Nearest
from titra.taskfile import load_task
from titra_training.inputs import Inputs
from titra_training.kmeans import TOLERANCE, consensus, kmeans_runs
from titra_training.logged import Logged
from titra_training.options import one_thread
from titra_training.proprl.embedding import fit_embedding
from titra_training.proprl.settings import PAPER
from titra_training.simulators import Simulation
from titra_training.splits import patient_split

PEER_TOLERANCES = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4)
"""The last is scikit-learn's default."""
SAME = 1.001


def embedded(stays: int) -> tuple[np.ndarray, Logged]:
    folder = scratch("kmeans") / "data"
    Simulation("diuretics").write(folder, stays, 0)
    logged = Logged.of(read_cohort(load_task("diuretics"), folder))
    x, (training, stopping, _) = Inputs.fit(logged).x, patient_split(logged, [3e3, 1e3, stays], 0)
    encoder = fit_embedding(logged, x, (training, stopping), PAPER.embedding, 0)
    return encoder.run(x)["embedding"], logged


def peer(x: np.ndarray, samples: np.ndarray, tolerance: float, algorithm: str) -> list:
    model = partial(KMeans, n_init=1, tol=tolerance, algorithm=algorithm)
    return [
        [model(k, random_state=n).fit(x[rows]).cluster_centers_ for n, rows in enumerate(samples)]
        for k in PAPER.ks
    ]


def timed(x: np.ndarray, samples: np.ndarray, fit: Callable[[], list]) -> tuple[float, float, list]:
    """CPU seconds, the geometric mean of the inertias, and the centroids by k and run."""
    start = time.process_time()
    found = fit()
    seconds = time.process_time() - start
    inertias = [
        np.square(x[rows] - centroids[Nearest(centroids)(x[rows])]).sum()
        for runs in found
        for rows, centroids in zip(samples, runs, strict=True)
    ]
    return seconds, float(np.exp(np.log(inertias).mean())), found


def compare(x: np.ndarray, logged: Logged, points: int, runs: int) -> list[list[str]]:
    rng = np.random.default_rng(0)
    stays = np.array([rng.permutation(logged.n_stays)[:points] for _ in range(runs)])
    samples = logged.starts[stays] + rng.integers(logged.lengths[stays])
    algorithm = min(
        ("lloyd", "elkan"),
        key=lambda name: timed(x, samples[:1], partial(peer, x, samples[:1], 1e-4, name))[0],
    )
    peers = {t: timed(x, samples, partial(peer, x, samples, t, algorithm)) for t in PEER_TOLERANCES}
    rows = []
    for tolerance in (PAPER.kmeans_tolerance, TOLERANCE):
        fit = partial(kmeans_runs, x, samples, PAPER.ks, 0, tolerance)
        seconds, inertia, found = timed(x, samples, fit)
        start = time.process_time()
        for members in found:
            consensus(x[rng.permutation(len(x))[: 2 * points]], members)
        voting = time.process_time() - start
        match = next((t for t, p in peers.items() if p[1] <= SAME * inertia), PEER_TOLERANCES[-1])
        theirs, their_inertia, _ = peers[match]
        rows.append(
            [
                f"{samples.shape[1]:,} points, {runs} runs",
                f"{seconds:.2f} ({tolerance:g})",
                f"{theirs:.2f} ({match:g}, {algorithm})",
                f"{inertia / their_inertia:.4f}",
                f"{theirs / seconds:.1f}",
                f"{voting:.2f}",
            ]
        )
    return rows


@one_thread()
def main() -> None:
    cases = [(2500, 4)] if is_quick(__doc__) else [(500, 20), (2500, 12), (25_000, 1)]
    x, logged = embedded(max(points for points, _ in cases) + 1000)
    header = (
        *("Each of 8 k", "Titra, CPU s (tolerance)", "scikit-learn, CPU s (tolerance)"),
        *("Inertia, Titra over scikit-learn", "Times as fast", "Titra's consensus, CPU s"),
    )
    table(header, [row for case in cases for row in compare(x, logged, *case)])


if __name__ == "__main__":
    main()
