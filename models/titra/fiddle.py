"""What a task's `fiddle` section fits on training data (FIDDLE: Tang et al. 2020)."""

from itertools import pairwise

import numpy as np

from titra.arrays import Floats, Ints
from titra.task import Task


def rare_columns(task: Task, values: Floats, stays: Ints) -> Ints:
    """The columns that too few stays have. For one with an `absent` value, that does not count."""
    if task.fiddle is None:
        return np.zeros(0, np.int64)
    empty = np.array([feature.without_events for feature in task.columns.values()], np.float32)
    recorded = ~np.isnan(values) & (values != empty)
    counts = np.array([len(np.unique(stays[rows])) for rows in recorded.T])
    return np.flatnonzero(counts <= task.fiddle.rare * len(np.unique(stays)))


def quantile_bins(task: Task, values: Floats, columns: Ints) -> Floats:
    """A row of (column, low, high) for each bin of these columns. Ties make fewer bins."""
    count, bins = task.fiddle.bins if task.fiddle else 0, []
    for column in columns if count > 1 else ():
        known = values[:, column][~np.isnan(values[:, column])]
        edges = np.unique(np.quantile(known, np.arange(1, count) / count).astype(np.float32))
        edges = edges[edges > known.min()]
        if len(edges) and len(np.unique(known)) > 2:
            bins += [(column, *limits) for limits in pairwise([-np.inf, *edges, np.inf])]
    return np.array(bins, np.float32).reshape(-1, 3)
