"""A windows table to stays. Its columns and cells are read as `titra score` reads them, but what
that command sets aside and counts is here an error for that stay alone."""

import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from titra import cells
from titra.arrays import Floats, Ints, positions_in, starts_of
from titra.data.columns import Labels, Numbers, distinct
from titra.data.parts import with_ids
from titra.data.tables import Batch, File, Table
from titra.errors import DataError
from titra.ledger import Ledger
from titra.task import Feature, Source, Task
from titra_service.batch.formats import ARROW, CSV, Body, Faulty, Limits, too_many
from titra_service.decoding import fault
from titra_service.messages import LONGEST_LABEL
from titra_service.problems import Refusal
from titra_service.stays import FLOAT, Stay

_NAME = "The table"
_OPTIONAL = ("eligible_from", "treatments_recorded", "cut_short")
_BLOCK_CELLS = 250_000
"""Few enough to turn from columns to rows within the processor's cache."""


def stays_of(body: Body, form: str, task: Task, limits: Limits) -> Iterator[Stay | Faulty]:
    """One per stay, in the order in which the table first names them."""
    reader = _Reader(task, limits)
    needed = ["stay_id", "window", *task.features, *task.treatments]
    with _opened(body, form) as table:
        for batch in table.batches(needed, [*task.summaries, *_OPTIONAL], task.data.columns):
            reader.add(batch)
    return reader.stays()


class _Binary(File):
    """Arrow or Parquet, in memory."""

    def __init__(self, body: Body, form: str) -> None:
        self.path, self.is_text, self.delimiter = Path(_NAME), False, ""
        self._source: Any = pa.BufferReader(pa.py_buffer(body))
        if form != ARROW:
            self._source = pa.parquet.ParquetFile(self._source)
        elif body.startswith(b"ARROW1"):
            self._source = pa.ipc.open_file(self._source).read_all().to_reader()
        else:
            self._source = pa.ipc.open_stream(self._source)
        self._arrow = form == ARROW
        self.header = (self._source.schema if self._arrow else self._source.schema_arrow).names

    def batches(self, names: Mapping[str, str], labels: Collection[str] = ()) -> Iterator[Batch]:
        wanted, row, size = list(set(names.values())), 0, _BLOCK_CELLS // len(names) + 1
        for whole in self._source if self._arrow else self._source.iter_batches(columns=wanted):
            whole.validate(full=True)
            for start in range(0, len(whole), size):
                part = whole.slice(start, size)
                yield Batch({name: part[its] for name, its in names.items()}, self, row + start)
            row += len(whole)


@dataclass(frozen=True)
class _Sent(Table):
    file: File

    @property
    def files(self) -> list[File]:
        return [self.file]


@contextmanager
def _opened(body: Body, form: str) -> Iterator[Table]:
    if form == CSV:
        # DuckDB works out the dialect, and it reads only files.
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            file.write(body)
            file.flush()
            try:
                yield Table([Path(file.name)])
            except DataError as error:
                raise DataError(str(error).replace(file.name, _NAME)) from None
    else:
        try:
            yield _Sent([], _Binary(body, form))
        except pa.ArrowException, OSError, ValueError:
            raise Refusal(422, f"The body cannot be read as {form}.") from None


class _Reader:
    def __init__(self, task: Task, limits: Limits) -> None:
        self._task, self._limits = task, limits
        self._sources: dict[str, Source] = {**task.columns, **task.treatments}
        self._ids, self._numbers = Labels(), Numbers(task, Ledger())
        self._faults: dict[int, Refusal] = {}
        self._blocks: list[tuple[Any, ...]] = []
        self._rows = 0

    def add(self, batch: Batch) -> None:
        self._rows += len(batch)
        if self._rows > (most := self._limits.bytes // (4 * (len(self._sources) + 8))):
            raise fault("", f"The limit for this model's table is {most:,} rows", 413)
        ledger = Ledger()
        self._numbers.look(batch, self._sources)
        batch, stay = with_ids(batch, self._ids(batch, "stay_id"), "", ledger)
        if ledger.notes:
            raise fault("stay_id", "Every row needs one")
        if len(self._ids) > self._limits.items:
            raise too_many(self._limits.items)
        values = np.empty((len(self._sources), len(batch)), FLOAT)
        with np.errstate(over="ignore"):
            for row, (name, source) in zip(values, self._sources.items(), strict=True):
                row[:] = self._column(batch, stay, name, source)
        for column in np.flatnonzero(np.isinf(values).any(1)):
            name = list(self._sources)[column]
            self._blame(stay[np.isinf(values[column])], name, "Expected a finite number")
        window, eligible, recorded, cut = (
            self._column(batch, stay, n) for n in ("window", *_OPTIONAL)
        )
        values[len(self._task.columns) :, recorded == 0] = np.nan
        first = self._task.data.first_window
        self._blocks.append((stay, window - first, eligible - first, cut == 1, values.T.copy()))

    def stays(self) -> Iterator[Stay | Faulty]:
        if not self._ids:
            return iter(())
        stay, window, eligible, cut, values = map(np.concatenate, zip(*self._blocks, strict=True))
        self._blocks.clear()
        lengths = np.bincount(stay, minlength=len(self._ids))
        if (np.diff(stay) < 0).any() or (window != positions_in(lengths)).any():
            order = np.lexsort((window, stay))
            stay, window, eligible, cut, values = (
                a[order] for a in (stay, window, eligible, cut, values)
            )
        self._check_windows(stay, window, eligible, lengths)
        starts = starts_of(lengths)
        ended = (starts + lengths - 1)[np.logical_or.reduceat(cut, starts)]
        values[ended, len(self._task.columns) :] = np.nan
        first = np.nan_to_num(np.fmax.reduceat(eligible, starts)).clip(0, lengths).astype(int)
        return self._packed(values, starts.tolist(), lengths.tolist(), first.tolist())

    def _packed(self, values: Floats, *columns: list[int]) -> Iterator[Stay | Faulty]:
        for (name, number), start, length, first in zip(
            self._ids.numbers.items(), *columns, strict=True
        ):
            if len(name) > LONGEST_LABEL or "\0" in name:
                yield Faulty(name[:LONGEST_LABEL], fault("stay_id", "Too long, or holding NUL"))
            elif number in self._faults:
                yield Faulty(name, self._faults[number])
            else:
                yield Stay(name, length, values[start : start + length].tobytes(), first)

    def _check_windows(self, stay: Ints, window: Floats, eligible: Floats, lengths: Ints) -> None:
        first, most = self._task.data.first_window, self._limits.windows
        numbering = f"A stay needs one row for each of its windows, numbered from {first}"
        self._blame(stay[window != positions_in(lengths)], "window", numbering)
        self._blame(np.flatnonzero(lengths > most), "window", f"The limit is {most:,} windows")
        odd = (eligible < 0) | (eligible > np.floor(eligible))
        self._blame(stay[odd], "eligible_from", "Expected a window's number")

    def _column(self, batch: Batch, stay: Ints, name: str, source: Source | None = None) -> Floats:
        if isinstance(source, Feature) and source.categories:
            found, place = distinct(batch.columns[name])
            numbers, remarks = zip(
                *(cells.category(c, source.categories) for c in found), strict=True
            )
            unknown = np.array([remark is not None for remark in remarks])[place]
            self._blame(stay[unknown], name, f"Expected one of {', '.join(source.categories)}")
            return np.array(numbers)[place]
        values, odd = self._numbers.remarked(batch, name, source)
        if (text := odd.get(cells.Remark.TEXT)) is not None:
            self._blame(stay[text], name, "Expected a number")
        return values

    def _blame(self, stays: Ints, field: str, message: str) -> None:
        for stay in set(stays.tolist()):
            self._faults.setdefault(stay, fault(field, message))
