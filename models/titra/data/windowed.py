"""Reading a table that has one row per stay and window."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from titra.arrays import Floats, Ints, starts_of
from titra.clock import NEVER
from titra.cohort import Cohort
from titra.data.columns import ABSENT, Labels, Numbers
from titra.data.parts import PART_CELLS, READ, Parts, with_ids
from titra.data.shelf import Rows, Shelf, spans_of
from titra.data.tables import Batch, Table
from titra.data.times import Times
from titra.errors import DataError
from titra.ledger import Ledger
from titra.task import Task
from titra.windows import MOST_WINDOWS, Plausible, Windows

_ABOUT_STAY = ("eligible_from", "treatments_recorded", "cut_short")
_MOST_GAPS = 10
"""Missing windows for each row of a large table."""


def read_windows(task: Task, table: Table, learning: bool, shelf: Shelf, ledger: Ledger) -> Parts:
    """Only `learning` needs to know whose the stays are and how they ended."""
    needed = ["stay_id", "window", *task.features, *task.treatments]
    optional = [*task.summaries, *_ABOUT_STAY]
    if learning:
        needed += [task.outcome.adverse, *(["start"] if task.test_from else [])]
        optional += ["patient_id", "clinician_id"]
    reader, lengths = _Reader(task, ledger), np.zeros(0, np.int64)
    numbers = np.zeros(MOST_WINDOWS, bool)
    for batch in table.batches(needed, optional, task.data.columns):
        rows = reader.rows(batch)
        lengths = np.pad(lengths, (0, len(reader.stays) - len(lengths)))
        np.maximum.at(lengths, rows["stay"], rows["window"].astype(np.int64) + 1)
        numbers[rows["window"]] = True
        shelf.add(rows)
    counts, ids = shelf.counts(len(lengths)), list(reader.stays.numbers)
    _check_numbering(task, table, np.flatnonzero(numbers), int(counts.sum()), int(lengths.sum()))
    ledger.exclude(READ, 0, len(ids))
    spans = list(spans_of(np.maximum(counts, lengths), PART_CELLS // max(len(reader.sources), 16)))
    jobs = (partial(_assemble, task, ids[a:b], shelf.take(a, b)) for a, b in spans)
    return Parts(len(spans), jobs, ids, reader.stays.stored_as_text)


class _Reader:
    def __init__(self, task: Task, ledger: Ledger) -> None:
        self.task, self.ledger = task, ledger
        self.sources = task.columns | task.treatments
        self.stays, self.patients, self.clinicians = Labels(), Labels(), Labels()
        self.numbers, self.times = Numbers(task, ledger), Times(task, ledger)

    def rows(self, batch: Batch) -> Rows:
        numbers, stay = self.numbers, self.stays(batch, "stay_id")
        numbers.look(batch, self.sources)
        batch, stay = with_ids(batch, stay, "Rows without a stay_id", self.ledger)
        window = self._windows(batch, "window")
        if np.isnan(window).any():
            raise batch.fault("window", int(np.isnan(window).argmax()), "is empty.")
        cells = np.empty((len(self.sources), len(batch)), np.float32)
        with np.errstate(over="ignore"):
            for row, (name, source) in zip(cells, self.sources.items(), strict=True):
                row[:] = numbers(batch, name, source)
        cells[len(self.task.columns) :, numbers.flags(batch, "treatments_recorded") == 0] = np.nan
        return {
            "stay": stay,
            "window": window.astype(np.int32),
            "cells": cells.T,
            "eligible": np.nan_to_num(self._windows(batch, "eligible_from")).astype(np.int16),
            "cut_short": numbers.flags(batch, "cut_short") == 1,
            "adverse": numbers.outcomes(batch).astype(np.float32),
            "patient": self.patients(batch, "patient_id"),
            "clinician": self.clinicians(batch, "clinician_id"),
        } | self.times(batch, ["start"] if "start" in batch.columns else [])

    def _windows(self, batch: Batch, name: str) -> Floats:
        """A column of window numbers, counted from 0."""
        first = self.task.data.first_window
        values, remarks = self.numbers.remarked(batch, name)
        values = values - first
        faulty = np.flatnonzero(
            (values < 0) | (values >= MOST_WINDOWS) | (values > np.floor(values))
        )
        if len(faulty := np.concatenate([faulty, *remarks.values()])):
            raise batch.fault(
                name,
                faulty.min(),
                f"must be a window's number within its stay: {first}, {first + 1}, {first + 2} and "
                f"so on, up to {MOST_WINDOWS - 1 + first:,}. Remove any row that is not data.",
            )
        return values


def _check_numbering(task: Task, table: Table, numbers: Ints, rows: int, windows: int) -> None:
    """Refuse window numbers that would be misread as gaps in every stay."""
    path = table.paths[0]
    if not len(numbers):
        raise DataError(f"{path} has no rows with a stay_id.")
    if numbers[0] == 1 and not task.data.first_window:
        raise DataError(
            f"In {path}, no stay has a window 0. If you count windows from 1, add "
            "first_window = 1 under [data] in the task file."
        )
    in_strides = len(numbers) > 2 and np.gcd.reduce(np.diff(numbers)) > 1
    if numbers[0] or in_strides or windows > _MOST_GAPS * max(rows, MOST_WINDOWS):
        raise DataError(
            f"In {path}, `window` must count each stay's windows one by one from its start. "
            "It seems to hold something else, such as hours."
        )


def _assemble(task: Task, ids: list[str], rows: Rows) -> Cohort:
    ledger, stay = Ledger(), rows["stay"]
    lengths = _highest(len(ids), stay, rows["window"], 0).astype(np.int64) + 1
    row, size = starts_of(lengths)[stay] + rows["window"], int(lengths.sum())
    cells = _laid_out(rows["cells"], row, size, ledger)
    values, doses = np.hsplit(cells, [len(task.columns)])
    cut_short = _highest(len(ids), stay, rows["cut_short"], False)
    doses[(np.cumsum(lengths) - 1)[cut_short]] = np.nan
    eligible = _highest(len(ids), stay, rows["eligible"], 0).astype(np.int64)
    windows = Windows(lengths, values.copy(), doses.copy(), np.minimum(eligible, lengths))
    adverse = _highest(len(ids), stay, rows["adverse"], np.nan)
    milder = rows["adverse"] < adverse[stay]
    mixed = np.unique(stay[milder])
    ledger.note("Stays with an adverse outcome in only some rows, counted as adverse", len(mixed))
    patients = _highest(len(ids), stay, rows["patient"], ABSENT)
    if ((rows["patient"] != patients[stay]) & (rows["patient"] != ABSENT)).any():
        raise DataError("A stay_id goes with two patient_ids. Give each stay an id of its own.")
    started = _highest(len(ids), stay, rows["start"], NEVER) if "start" in rows else None
    return Cohort(
        task,
        Plausible(task).screen(windows, ledger),
        np.array(ids, object),
        patients,
        adverse,
        cut_short,
        None if started is None else started.view("datetime64[us]"),
        _highest(size, row, rows["clinician"], ABSENT),
        ledger=ledger,
    )


def _highest(size: int, group: Ints, values: NDArray[Any], none: Any) -> NDArray[Any]:
    """Each group's highest known value."""
    highest, known = np.full(size, none, values.dtype), values == values
    highest[group[known]] = values[known]
    np.maximum.at(highest, group[known], values[known])
    return highest


def _laid_out(cells: Floats, row: Ints, size: int, ledger: Ledger) -> Floats:
    """The cells by window. Rows for one window are merged; where they disagree it is unknown."""
    if len(row) == size and (row[1:] > row[:-1]).all():
        return cells
    out, counts = np.full((size, cells.shape[1]), np.nan, np.float32), np.bincount(row)
    out[row] = cells
    ledger.note("Gaps: windows without a row, in which all is unknown", (counts == 0).sum())
    if len(repeated := np.flatnonzero(counts[row] > 1)):
        cells = cells[repeated[np.argsort(row[repeated], kind="stable")]]
        starts = starts_of(counts[counts > 1])
        low, high = np.fmin.reduceat(cells, starts), np.fmax.reduceat(cells, starts)
        out[counts > 1] = np.where(low < high, np.nan, low)
        ledger.note("Repeated rows for a window, merged", len(repeated) - len(starts))
        ledger.note("Set aside, values on which repeated rows disagree", (low < high).sum())
    return out
