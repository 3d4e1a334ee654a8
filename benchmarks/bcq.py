"""Deep BCQ's parts beside their peers, on one thread each."""

import time
from dataclasses import replace
from statistics import median

import joblib
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import common
from titra_training.bcq.neighbours import Reference
from titra_training.bcq.settings import PRESETS
from titra_training.bcq.sweep import Experience, sweep
from titra_training.bcq.transitions import Transitions
from titra_training.bcq.weighting import Weights
from titra_training.estimators import ratios
from titra_training.options import one_thread

SCOPE_RL = [common.TORCH, "scope-rl==0.2.1"]
rng = np.random.default_rng(0)


def peer(name: str, requirements: list[str], script: str, *arguments: object) -> float:
    command = [common.peer_python(name, requirements), common.PEERS / script, *arguments]
    return float(common.measure(command).output.split()[-1])


def updates(width: int, hidden: int, count: int, rounds: int) -> list[object]:
    """Both train a Q-network and the network that masks it. A sweep has eight thresholds."""
    rows = np.arange(20_000)
    last, action = rows % 10 == 9, rng.integers(25, size=len(rows))
    moves = Transitions(rows, action, rows + ~last, np.float32(~last), np.float32(last), rows[::10])
    x, chances = rng.standard_normal((len(rows), width), "f4"), np.full((len(rows), 25), 0.04, "f4")
    data, settings = Experience(moves, x, chances, [], 1, 100), PRESETS["default"]
    settings = replace(settings, bcq=replace(settings.bcq, hidden=hidden, updates=count))

    def both() -> tuple[float, float]:
        start = time.perf_counter()
        ours = len(list(sweep(data, "nn", 0, settings))) * count / (time.perf_counter() - start)
        return ours, peer("d3rlpy", common.D3RLPY, "d3rlpy_updates.py", width, hidden, count)

    ours, theirs = map(median, zip(*(both() for _ in range(rounds)), strict=True))
    return [
        f"{width}, {hidden}, {hidden}",
        f"{ours:,.0f}",
        f"{theirs:,.0f}",
        f"{ours / theirs:.1f}",
    ]


def neighbours(rows: int, width: int, queries: int) -> list[object]:
    x, asked = (rng.standard_normal((count, width), "f4") for count in (rows, queries))
    action, k = rng.integers(25, size=rows), round(5 * rows**0.5)
    start = time.perf_counter()
    reference = Reference.of(x, action, np.arange(rows), 25)
    votes = reference.votes(asked, np.full(queries, -1), k, "euclidean")
    middle = time.perf_counter()
    chances = KNeighborsClassifier(k, algorithm="brute").fit(x, action).predict_proba(asked)
    ours, theirs = middle - start, time.perf_counter() - middle
    same = f"{(np.round(chances * k) == votes).all(1).mean():.1%}"
    return [f"{rows:,} x {width}", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}", same]


def estimates() -> list[str]:
    """Stays of one length, where WIS and both kinds of per-horizon WIS have one definition."""
    shape, path = (400, 6), common.scratch("scope-rl") / "stays.npz"
    behaviour, advice = rng.dirichlet(np.full(3, 5), shape), rng.integers(3, size=shape)
    action = (rng.random((*shape, 1)) > behaviour.cumsum(2)).sum(2)
    propensity = np.take_along_axis(behaviour, action[..., None], 2)[..., 0]
    reward = 100.0 * rng.integers(2, size=shape) * (np.arange(6) == 5)
    policy = 0.5 * np.eye(3)[advice] + 0.5 * behaviour
    np.savez(path, action=action, reward=reward, propensity=propensity, policy=policy)
    ratio = ratios(advice.ravel(), action.ravel(), propensity.ravel(), softening=0.5)
    weights, once = Weights.of(ratio, np.full(400, 6)), np.ones((1, 400))
    kinds = weights.plain, weights.per_horizon, weights.by_length
    values = [shares(once)[0] @ reward[:, -1] for shares in kinds]
    values.append(peer("scope-rl", SCOPE_RL, "scope_rl_estimates.py", path))
    return [f"{value:.6f}" for value in values]


@one_thread()
def main() -> None:
    rounds = 1 if common.is_quick(__doc__) else 3
    header = ["Layers", "Titra, updates/s", "d3rlpy", "Times as fast"]
    common.table(header, (updates(*sizes, 300, rounds) for sizes in ((64, 64), (128, 256))))
    header = ["Reference rows", "Titra, s", "scikit-learn, s", "Times as fast", "Same votes"]
    with joblib.parallel_config(backend="sequential"):
        sizes = (2000, 32, 20_000), (20_000, 64, 10_000), (150_000, 128, 2000)
        common.table(header, (neighbours(*size) for size in sizes))
    common.table(["WIS", "PHWIS", "WIS by length", "SCOPE-RL"], [estimates()])


if __name__ == "__main__":
    main()
