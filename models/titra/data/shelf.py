"""Rows in any order go in, and come out stay by stay, without all being in memory at once."""

import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from titra.arrays import Ints

Rows = dict[str, NDArray[Any]]
"""Columns of one length, among them `stay`: a number from 0."""

IN_MEMORY = 1 << 28
"""Bytes. Beyond this the rows go to a nameless temporary file that only this process can read."""
RUN_BYTES = 1 << 24


class _Run(NamedTuple):
    """Rows that were written together, in the order of their stays."""

    stays: Ints
    bounds: Ints
    offsets: dict[str, int]


class Shelf:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._runs: list[_Run] = []
        self._waiting: list[Rows] = []
        self._empty: Rows = {}

    def close(self) -> None:
        self._file.close()

    def add(self, rows: Rows) -> None:
        self._empty = {name: column[:0].copy() for name, column in rows.items()}
        self._waiting.append(rows)
        if sum(column.nbytes for rows in self._waiting for column in rows.values()) >= RUN_BYTES:
            self._write()

    def counts(self, stays: int) -> Ints:
        """Rows per stay."""
        self._write()
        counts = np.zeros(stays, np.int64)
        for run in self._runs:
            counts[run.stays] += np.diff(run.bounds)
        return counts

    def take(self, first: int, stop: int) -> Rows:
        """The rows of these stays, which are numbered again from 0."""
        self._write()
        spans = [run.bounds[run.stays.searchsorted([first, stop])].tolist() for run in self._runs]
        size, rows = sum(high - low for low, high in spans), {}
        for name, empty in self._empty.items():
            rows[name] = column = np.empty((size, *empty.shape[1:]), empty.dtype)
            width, done = column[:1].nbytes, 0
            for run, (low, high) in zip(self._runs, spans, strict=True):
                if high > low:
                    self._file.seek(run.offsets[name] + low * width)
                    self._file.readinto(column[done : done + high - low].data.cast("B"))
                    done += high - low
        return rows | {"stay": rows["stay"] - first}

    def _write(self) -> None:
        waiting, self._waiting = self._waiting, []
        if not sum(len(rows["stay"]) for rows in waiting):
            return
        stay = np.concatenate([rows["stay"] for rows in waiting])
        order = np.argsort(stay, kind="stable") if (stay[1:] < stay[:-1]).any() else None
        offsets = {}
        for name in self._empty:
            offsets[name] = self._file.seek(0, 2)
            parts = [rows[name] for rows in waiting]
            for part in parts if order is None else [np.concatenate(parts)[order]]:
                self._file.write(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        stay = stay if order is None else stay[order]
        starts = np.flatnonzero(np.r_[True, stay[1:] != stay[:-1]])
        self._runs.append(_Run(stay[starts], np.r_[starts, len(stay)].astype(np.int32), offsets))


def spans_of(sizes: Ints, most: int) -> Iterator[tuple[int, int]]:
    """Consecutive stays in groups whose sizes add up to about `most`."""
    group = (np.cumsum(sizes) - sizes) // most
    return pairwise([0, *(np.flatnonzero(np.diff(group)) + 1).tolist(), len(sizes)])
