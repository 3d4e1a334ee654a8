"""Exact k nearest neighbours, among other patients' decisions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch

from titra.arrays import Floats, Ints, ranges
from titra.parallel import run_jobs
from titra_training.options import one_thread

Metric = Literal["euclidean", "manhattan"]
METRICS: tuple[Metric, ...] = ("euclidean", "manhattan")

_BLOCK_PAIRS = 1_000_000
_JOB_PAIRS = 1_000_000_000
_STRIDE = 8


@dataclass(frozen=True)
class Reference:
    """The decisions that vote, in the order of their patients."""

    x: Floats
    action: Ints
    patient: Ints
    actions: int

    @classmethod
    def of(cls, x: Floats, action: Ints, patient: Ints, actions: int) -> Reference:
        order = np.argsort(patient, kind="stable")
        return cls(x[order], action[order], patient[order], actions)

    @property
    def most_neighbours(self) -> int:
        """How many rows are sure to belong to other patients."""
        return len(self.x) - int(np.unique(self.patient, return_counts=True)[1].max())

    def votes(self, x: Floats, patient: Ints, k: int, metric: Metric) -> Ints:
        """(rows, actions): how many of each row's neighbours took each action."""
        parts = len(x) * len(self.x) // _JOB_PAIRS + 1
        jobs = list(zip(np.array_split(x, parts), np.array_split(patient, parts), strict=True))
        count = partial(_votes, self, k, metric)
        return np.vstack(list(run_jobs(count, jobs) if parts > 1 else map(count, jobs)))

    def count(self, neighbours: Ints) -> Ints:
        cells = self.action[neighbours] + self.actions * np.arange(len(neighbours))[:, None]
        counts = np.bincount(cells.ravel(), minlength=len(neighbours) * self.actions)
        return counts.reshape(-1, self.actions).astype(np.min_scalar_type(neighbours.shape[1]))

    def neighbours(
        self, x: Floats, patient: Ints, k: int, metric: Metric
    ) -> Iterator[tuple[Ints, Floats]]:
        """Blocks of (rows, k): the neighbours in no order, and numbers that rank their distances.

        Distances are taken in float32. Those too close to the k-th to call are taken again in
        float64, and a tie goes to the earlier row.
        """
        squares = np.square(self.x).sum(1)
        lifted = np.vstack([-2 * self.x.T, squares]).copy(order="C")
        reach, size = np.sqrt(squares.max()), max(16, _BLOCK_PAIRS // len(self.x))
        others = torch.tensor(self.x)
        first, last = (self.patient.searchsorted(patient, side) for side in ("left", "right"))
        for start in range(0, len(x), size):
            rows = slice(start, start + size)
            block, own = x[rows], last[rows] - first[rows]
            extent = np.linalg.norm(block, axis=1) + reach
            if metric == "euclidean":
                rough, extent = np.c_[block, np.ones(len(block), "f4")] @ lifted, extent**2
            else:
                rough = torch.cdist(torch.tensor(block), others, p=1).numpy()
                extent *= x.shape[1] ** 0.5
            rough[np.repeat(np.arange(len(block)), own), ranges(first[rows], own)] = np.inf
            rounding = extent * np.finfo(np.float32).eps * x.shape[1] ** 0.5
            yield self._settle(block, rough, rounding[:, None].astype("f4"), k, metric)

    def _settle(
        self, x: Floats, rough: Floats, rounding: Floats, k: int, metric: Metric
    ) -> tuple[Ints, Floats]:
        row, column, distance, kth = _within_kth(rough, rounding, k)
        excess = np.bincount(row, minlength=len(x)) - k
        if excess.any():
            close = np.flatnonzero((distance >= (kth - rounding)[row, 0]) & (excess > 0)[row])
            apart = np.abs(x[row[close]].astype(np.float64) - self.x[column[close]])
            exact = (apart * apart if metric == "euclidean" else apart).sum(1)
            close = close[np.lexsort([exact, row[close]])]
            ends = row[close].searchsorted(np.arange(len(x)), side="right")
            kept = np.ones(len(row), bool)
            kept[close[ranges(ends - excess, excess)]] = False
            column, distance = column[kept], distance[kept]
        return column.reshape(-1, k), distance.reshape(-1, k)


def _within_kth(rough: Floats, rounding: Floats, k: int) -> tuple[Ints, Ints, Floats, Floats]:
    """The row, column and value of each entry that may be among its row's k lowest; and the k-th.

    A sample of each row gives a bound that leaves a little over k entries to choose from.
    """
    sample, expected = rough[:, ::_STRIDE], k / _STRIDE
    rank = int(expected + 4 * expected**0.5) + 3
    bound: Floats = np.full((len(rough), 1), np.inf, np.float32)
    if rank < sample.shape[1]:
        bound = np.partition(sample, rank)[:, [rank]]
    while True:
        cells = np.flatnonzero(rough <= bound + rounding)
        ends = cells.searchsorted(np.arange(len(rough) + 1) * rough.shape[1])
        counts, values = np.diff(ends), rough.ravel()[cells]
        packed = np.full((len(rough), max(k, counts.max())), np.inf, np.float32)
        packed[np.arange(packed.shape[1]) < counts[:, None]] = values
        kth = np.partition(packed, k - 1)[:, [k - 1]]
        if not (kth > bound).any():
            break
        bound[kth > bound] = np.inf
    kept = np.flatnonzero(values <= np.repeat(kth + rounding, counts))
    row = np.repeat(np.arange(len(rough)), counts)[kept]
    return row, cells[kept] - row * rough.shape[1], values[kept], kth


@one_thread()
def _votes(reference: Reference, k: int, metric: Metric, rows: tuple[Floats, Ints]) -> Ints:
    blocks = reference.neighbours(*rows, k, metric)
    return np.vstack([reference.count(neighbours) for neighbours, _ in blocks])
