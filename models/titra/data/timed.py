"""Reading a table of stays and a table of their timed events."""

from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa

from titra import cells
from titra.arrays import Floats, Ints
from titra.cohort import Cohort
from titra.data.columns import ABSENT, Labels, Numbers, distinct
from titra.data.parts import PART_CELLS, Parts, with_ids
from titra.data.shelf import Rows, Shelf, spans_of
from titra.data.stays import read_stays
from titra.data.tables import Batch, Table
from titra.data.times import Times
from titra.errors import DataError
from titra.events.codebook import UNMAPPED, Codebook, Kind, unmapped
from titra.events.grid import step_of
from titra.events.table import Stays
from titra.events.windowing import window_events
from titra.ledger import Ledger
from titra.task import Task

MOST_LISTED = 100
"""Unmapped codes that are listed one by one, the commonest first."""
_TIMES = ("time", "end_time", "available_time")
_EVENT_CELLS = 16
"""The memory that windowing needs for an event, in cells of a window."""


def read_timed(
    task: Task, stays_table: Table, table: Table, learning: bool, shelf: Shelf, ledger: Ledger
) -> Parts:
    labels, times = Labels(), Times(task, ledger)
    stays = read_stays(task, stays_table, learning, labels, times, ledger)
    labels.closed = True
    reader = _Reader(task, labels, stays["stay"], times, ledger)
    needed, optional = ["stay_id", "time", "code", "value"], ["unit", *_TIMES[1:]]
    for batch in table.batches(needed, optional, task.data.columns, labels=["code", "unit"]):
        shelf.add(reader.rows(batch))
    counts = shelf.counts(len(stays["stay"]))
    reader.finish(table, counts)
    ids = np.array(list(labels.numbers), object)[stays["stay"]].tolist()
    lengths = (stays["end"] - stays["start"]) // step_of(task) + 1
    sizes = counts * _EVENT_CELLS + lengths * max(len(task.columns), _EVENT_CELLS)
    spans, kinds = list(spans_of(sizes, PART_CELLS)), list(reader.kinds)
    jobs = (
        partial(
            _assemble,
            task,
            ids[a:b],
            {n: c[a:b] for n, c in stays.items()},
            kinds,
            shelf.take(a, b),
        )
        for a, b in spans
    )
    return Parts(len(spans), jobs, ids, labels.stored_as_text)


class _Reader:
    def __init__(self, task: Task, ids: Labels, kept: Ints, times: Times, ledger: Ledger) -> None:
        self.book, self.ids, self.times, self.ledger = Codebook.of(task), ids, times, ledger
        self.numbers = Numbers(task, ledger)
        self.kinds: dict[Kind, int] = {}
        self._unmapped: Counter[str] = Counter()
        self._places = np.full(len(ids) + 1, ABSENT, np.int32)
        self._places[kept] = np.arange(len(kept))

    def rows(self, batch: Batch) -> Rows:
        stay: Ints = self._places[self.ids(batch, "stay_id")]
        batch, stay = with_ids(batch, stay, "Events of no listed or usable stay", self.ledger)
        found, code = distinct(batch.columns["code"])
        codes = [cells.label(cell) for cell in found]
        mapped = np.array([self.book.maps(name) for name in codes])
        counts = np.bincount(code, minlength=len(codes))
        for index in np.flatnonzero(~mapped & (counts > 0)):
            self._unmapped[codes[index]] += int(counts[index])
        if not (keep := mapped[code]).all():
            batch, stay, code = batch.where(keep), stay[keep], code[keep]
        kind, value = self._kinds(batch, codes, code), self._values(batch, codes, code)
        return {"stay": stay, "kind": kind, "value": value} | self.times(batch, _TIMES)

    def finish(self, table: Table, counts: Ints) -> None:
        listed = self._unmapped.most_common(MOST_LISTED)
        if not counts.any():
            cause = "a code that the task maps" if listed else "the stay_id of a usable stay"
            raise DataError(f"No event in {table.paths[0]} has {cause}.")
        for code, count in listed:
            self.ledger.note(unmapped(code), count)
        rest = self._unmapped.total() - sum(count for _, count in listed)
        self.ledger.note(f"{UNMAPPED}: {len(self._unmapped) - len(listed):,} rarer codes", rest)
        self.ledger.note("Stays without an event that the task maps", (counts == 0).sum())

    def _kinds(self, batch: Batch, codes: list[str], code: Ints) -> Ints:
        units, unit = distinct(batch.columns.get("unit", pa.nulls(len(batch))))
        labelled = np.array([self.book.is_categorical(name) for name in codes])[code]
        categories, place = distinct(batch.columns["value"].filter(labelled))
        category = np.full(len(code), len(categories) - 1)
        category[labelled] = place
        shape = len(codes), len(units), len(categories)
        keys, key = distinct(pa.array(np.ravel_multi_index((code, unit, category), shape)))
        kinds = [
            Kind(codes[c], cells.label(units[u]), cells.label(categories[k]))
            for c, u, k in zip(*np.unravel_index(np.array(keys[:-1], int), shape), strict=True)
        ]
        return np.array([self.kinds.setdefault(k, len(self.kinds)) for k in kinds], np.int32)[key]

    def _values(self, batch: Batch, codes: list[str], code: Ints) -> Floats:
        numeric = ~np.array([self.book.is_categorical(name) for name in codes])[code]
        values, batch = np.full(len(code), np.nan), batch.where(numeric)
        self.numbers.look(batch, ["value"])
        values[numeric], remarks = self.numbers.remarked(batch, "value")
        for remark, rows in remarks.items():
            for index, count in Counter(code[numeric][rows].tolist()).items():
                self.ledger.note(f"{remark.value}: {codes[index]}", count)
        return values


def _assemble(task: Task, ids: list[str], stays: Rows, kinds: list[Kind], events: Rows) -> Cohort:
    book, ledger = Codebook.of(task), Ledger()
    columns = {name: events[name] for name in ("stay", *_TIMES)}
    routed = book.route(kinds, events["kind"], events["value"], ledger, **columns)
    known = (stays[name] for name in ("start", "end", "eligible_from", "recorded", "static"))
    windows, cut_short = window_events(book, Stays(*known), routed, ledger)
    return Cohort(
        task,
        windows,
        np.array(ids, object),
        stays["patient"],
        stays["adverse"],
        cut_short,
        stays["start"].view("datetime64[us]"),
        np.repeat(stays["clinician"], windows.lengths),
        ledger=ledger,
    )
