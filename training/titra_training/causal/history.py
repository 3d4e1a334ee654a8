"""Sums along stays, and the view of a patient's past that the models of confounding get."""

from collections.abc import Iterator

import numpy as np

from titra.arrays import Floats, Ints
from titra.features import Featuriser
from titra_training.logged import Logged

MEMORY = 0.5
"""The weight of the older past, beside the previous window's, in the running average."""
TIMED_WINDOWS = 10


def by_step(lengths: Ints, starts: Ints, backwards: bool = False) -> Iterator[Ints]:
    """The rows that have a predecessor in their stay: all second rows, then all third, ..."""
    order = np.argsort(-lengths, kind="stable")
    firsts, running = starts[order], len(lengths) - np.cumsum(np.bincount(lengths))
    steps = range(1, len(running) - 1)
    for step in reversed(steps) if backwards else steps:
        yield firsts[: running[step]] + step


def lambda_returns(logged: Logged, value: Floats, trace: float) -> Floats:
    """TD(lambda) targets for the chance of a good end: the next `value` at 0, the outcome at 1."""
    returns = logged.upcoming(value, logged.good)
    for rows in by_step(logged.lengths, logged.starts, backwards=True):
        returns[rows - 1] += trace * (returns[rows] - value[rows])
    return returns


def history_matrix(featuriser: Featuriser, logged: Logged) -> Floats:
    """Per decision: the feature matrix, its departure from its own running average, and the time.

    Clinicians act on trends and on earlier doses, so these can confound as much as current values.
    """
    windows = logged.windows
    x = featuriser.matrix(featuriser.chart(windows))
    past = x.copy()
    for rows in by_step(windows.lengths, windows.starts):
        past[rows] = MEMORY * past[rows - 1] + (1 - MEMORY) * x[rows - 1]
    x, position = x[logged.rows], windows.position[logged.rows, None]
    times = np.r_[np.arange(TIMED_WINDOWS), max(TIMED_WINDOWS, logged.horizon - 2)]
    trend = (x - past[logged.rows]) / 2
    return np.concatenate([x, trend, position == times], axis=1, dtype=np.float32)
