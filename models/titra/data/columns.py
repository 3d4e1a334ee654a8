"""Whole columns as numbers and labels. Whatever is not a plain number goes to `titra.cells`."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from titra import cells
from titra.arrays import Floats, Ints
from titra.data.tables import Batch, Column
from titra.ledger import Ledger
from titra.task import Feature, Source, Task

ABSENT = -1
_PLAIN = r"^-?\d{1,40}(\.\d{1,40})?([eE][+-]?\d{1,3})?$"
_SAMPLE = 20_000
_ROUNDED_ID = re.compile(r"\d\.(\d+)E\+(\d{1,3})", re.ASCII)
_NOT_IDS = cells.MISSING | {"total", "totals", "grand total", "sum"}


def distinct(column: Column) -> tuple[list[Any], Ints]:
    """The column's distinct cells, the last being None, and each row's place among them."""
    if pa.types.is_null(column.type):
        return [None], np.zeros(len(column), np.int32)
    if not pa.types.is_dictionary(column.type):
        column = as_text(column) if pa.types.is_nested(column.type) else column
        column = column.dictionary_encode()
    found = column.dictionary.to_pylist()
    return [*found, None], column.indices.cast(pa.int32()).fill_null(len(found)).to_numpy()


def as_text(column: Column) -> Column:
    try:
        return column.cast(pa.string())
    except pa.ArrowException:
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], "str")


def is_numeric(column: Column) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(kind(column.type) for kind in kinds)


def blank(batch: Batch) -> Any:
    """Which rows have nothing in any column."""
    empty = np.ones(len(batch), bool)
    for column in batch.columns.values():
        text = pc.utf8_trim_whitespace(as_text(column)).fill_null("")
        empty &= pc.equal(text, "").to_numpy(zero_copy_only=False)
    return empty


class Labels:
    """Numbers ids in the order in which they are first met."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.closed = False
        """Once set, an id that is new is ABSENT."""
        self.stored_as_text = False
        self._seen: dict[object, int] = {}

    def __len__(self) -> int:
        return len(self.numbers)

    def __call__(self, batch: Batch, name: str) -> Ints:
        """Each row's number; ABSENT where it has no id."""
        if (column := batch.columns.get(name)) is None:
            return np.full(len(batch), ABSENT, np.int32)
        self.stored_as_text |= not (self.closed or batch.file.is_text or is_numeric(column))
        found, place = distinct(column)
        numbers = list(map(self._seen.get, found))
        for index in [index for index, number in enumerate(numbers) if number is None]:
            text = cells.label(found[index])
            if (rounded := _ROUNDED_ID.fullmatch(text)) and len(rounded[1]) < int(rounded[2]):
                problem = "was rounded by a spreadsheet, which merges ids. Export it as text."
                raise batch.fault(name, (place == index).argmax(), problem)
            numbers[index] = self._seen[found[index]] = self._number(text)
        return np.array(numbers, np.int32)[place]

    def _number(self, text: str) -> int:
        if self.closed or text.casefold() in _NOT_IDS:
            return self.numbers.get(text, ABSENT)
        return self.numbers.setdefault(text, len(self.numbers))


class Numbers:
    """Reads one table's cells as numbers, and counts those that are not plain."""

    def __init__(self, task: Task, ledger: Ledger) -> None:
        self.task, self.ledger = task, ledger
        self._file: object = None
        self._marks = "."

    def look(self, batch: Batch, names: Iterable[str]) -> None:
        """Settle what 1.234 and 1,234 mean in a file, from the task or else from its first rows."""
        if batch.file is self._file:
            return
        self._file, self._marks = batch.file, cells.marks_of(self.task.data.decimal)
        if not self.task.data.decimal:
            columns = [batch.columns[name] for name in names if name in batch.columns]
            text = [as_text(column) for column in columns if not is_numeric(column)]
            commas = any(pc.any(pc.match_substring(column, ",")).as_py() for column in text)
            if commas or batch.file.delimiter == ";":
                samples = (column.unique()[:_SAMPLE].drop_null().to_pylist() for column in text)
                self._marks = cells.marks_shown(cell for sample in samples for cell in sample)

    def __call__(self, batch: Batch, name: str, source: Source | None = None) -> Floats:
        """A column as float64; NaN where it gives no number, or is not there."""
        if isinstance(source, Feature) and source.categories and name in batch.columns:
            found, place = distinct(batch.columns[name])
            read = [cells.category(cell, source.categories) for cell in found]
            values, remarks = _spread(read, place)
        else:
            values, remarks = self.remarked(batch, name, source)
        for remark, rows in remarks.items():
            self.ledger.note(f"{remark.value}: {name}", len(rows))
        return values

    def remarked(
        self, batch: Batch, name: str, source: Source | None = None
    ) -> tuple[Floats, dict[cells.Remark, Ints]]:
        """The numbers, and the rows that each remark applies to."""
        if (column := batch.columns.get(name)) is None:
            return np.full(len(batch), np.nan), {}
        if is_numeric(column):
            return _floats(column), {}
        text = as_text(column)
        values, odd = self._plain(text)
        if not len(odd):
            return values, {}
        found, place = distinct(text.take(odd))
        read = [cells.number(cell or "", self._marks, source) for cell in found]
        values = values.copy()
        values[odd], remarks = _spread(read, place)
        if (unclear := remarks.get(cells.Remark.AMBIGUOUS)) is not None:
            raise batch.fault(
                name,
                odd[unclear[0]],
                "has a number such as 1,234 or 1.234, whose mark may be for decimals or thousands. "
                'Add decimal = "." or decimal = "," under [data] in the task file.',
            )
        return values, {remark: odd[rows] for remark, rows in remarks.items()}

    def flags(self, batch: Batch, name: str, advice: str = "") -> Floats:
        """A column of true and false as 1 and 0; NaN where it is empty."""
        values, remarks = self.remarked(batch, name)
        other = np.flatnonzero((values != 0) & (values != 1) & ~np.isnan(values))
        if len(other := np.concatenate([other, *remarks.values()])):
            problem = f"must be true or false, yes or no, or 1 or 0.{advice}"
            raise batch.fault(name, other.min(), problem)
        return values

    def outcomes(self, batch: Batch) -> Floats:
        """1 for an adverse outcome, 0 for a good one and NaN for an unknown one."""
        name, when = self.task.outcome.adverse, self.task.outcome.when
        if not when or name not in batch.columns:
            advice = ' Or list its adverse values under [outcome], as in when = ["expired"].'
            return self.flags(batch, name, advice)
        found, place = distinct(batch.columns[name])
        read = [cells.category(cell, when) for cell in found]
        return np.array([0 if other else min(at, 0) + 1 for at, other in read], np.float64)[place]

    def _plain(self, text: Column) -> tuple[Floats, Ints]:
        """The plain numbers, and the rows that hold something else."""
        if self._marks[:1] == ".":
            try:
                return _floats(text), np.empty(0, np.int64)
            except pa.ArrowInvalid:
                pattern = _PLAIN
        else:
            pattern = r"^-?\d{1,40}(,\d{1,40})?$" if self._marks else r"^-?\d{1,40}$"
        plain = pc.match_substring_regex(text, pattern).fill_null(True)
        numbers = pc.if_else(plain, text, None)
        if self._marks[:1] == ",":
            numbers = pc.replace_substring(numbers, ",", ".")
        return _floats(numbers), np.flatnonzero(~plain.to_numpy(zero_copy_only=False))


def _floats(column: Column) -> Floats:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _spread(
    read: list[tuple[float, cells.Remark | None]], place: Ints
) -> tuple[Floats, dict[cells.Remark, Ints]]:
    """What was read from the distinct cells, by row."""
    values, remarks = zip(*read, strict=True)
    rows: dict[cells.Remark, Ints] = {
        remark: np.flatnonzero(np.array([its is remark for its in remarks])[place])
        for remark in cells.Remark
        if remark in remarks
    }
    return np.array(values, np.float64)[place], rows
