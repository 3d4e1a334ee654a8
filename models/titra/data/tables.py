"""Finding a table's files, and reading the wanted columns from them in batches."""

import csv
import glob
import io
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, SupportsInt

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from titra.errors import DataError
from titra.schema import did_you_mean

Column = Any
"""An Arrow array."""

BATCH_CELLS = 2_000_000
_BLOCK_BYTES = 1 << 22
"""Also the limit on the length of a line."""
_FIRST_LINES = 20
_FILE = re.compile(r"([^._~].*?)\.(parquet|pq|(?:csv|tsv|txt)(?:\.gz)?)", re.IGNORECASE)


def key_of(name: str) -> str:
    """A column's name as it is compared: `Heart Rate ` is `heart_rate`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


@dataclass(frozen=True)
class Batch:
    """Some rows of one file, under Titra's names for the columns."""

    columns: dict[str, Column]
    file: File
    first_row: int
    rows: Column | None = None
    """Which of the rows from `first_row` on are left, if some were dropped."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def where(self, keep: Any) -> Batch:
        if keep.all():
            return self
        kept = pa.array(keep.nonzero()[0])
        columns = {name: column.take(kept) for name, column in self.columns.items()}
        rows = kept if self.rows is None else self.rows.take(kept)
        return Batch(columns, self.file, self.first_row, rows)

    def fault(self, name: str, row: SupportsInt, problem: str) -> DataError:
        number = (
            self.first_row + (int(row) if self.rows is None else self.rows[int(row)].as_py()) + 1
        )
        return DataError(f"{self.file.path}, data row {number:,}: `{name}` {problem}")


class File:
    """A Parquet file, or delimited text whose dialect DuckDB works out."""

    def __init__(self, path: Path, like: File | None = None) -> None:
        """A file that opens with the same line as `like` has the same dialect."""
        self.path = path
        self.is_text = path.suffix.lower() not in (".parquet", ".pq")
        self._compression = "gzip" if path.suffix.lower() == ".gz" else None
        self.delimiter, self._skip, self._opening = "", 0, ""
        if not path.stat().st_size:
            raise DataError(f"{path} is empty. Export it again.")
        with self._explained():
            self.header: list[str] = (
                self._text_header(like) if self.is_text else pa.parquet.read_schema(path).names
            )

    def batches(self, names: Mapping[str, str], labels: Collection[str] = ()) -> Iterator[Batch]:
        """The columns that `names` points to. `labels` are those with few distinct values."""
        wanted, row = list(dict.fromkeys(names.values())), 0
        repeating = [names[name] for name in labels if name in names]
        with self._explained():
            for batch in self._text(wanted) if self.is_text else self._parquet(wanted, repeating):
                if len(batch):
                    yield Batch({name: batch[its] for name, its in names.items()}, self, row)
                    row += len(batch)

    def _parquet(self, wanted: list[str], repeating: list[str]) -> Iterator[Any]:
        with pa.parquet.ParquetFile(
            self.path, read_dictionary=repeating, buffer_size=1 << 16, pre_buffer=False
        ) as file:
            yield from file.iter_batches(BATCH_CELLS // len(wanted) + 1, columns=wanted)

    def _text_header(self, like: File | None) -> list[str]:
        """The first line that is over half as full as any: titles above it are passed over."""
        stream = pa.input_stream(self.path, self._compression)
        with io.TextIOWrapper(stream, "utf-8-sig", newline="") as text:
            lines = [text.readline(_BLOCK_BYTES) for _ in range(_FIRST_LINES)]
        self._opening = lines[0]
        alike = like is not None and like._opening == self._opening
        self.delimiter = like.delimiter if like and alike else self._sniff()
        reader = csv.reader(lines, delimiter=self.delimiter)
        rows = [(sum(bool(cell.strip()) for cell in row), reader.line_num, row) for row in reader]
        fullest = max(filled for filled, _, _ in rows)
        _, self._skip, header = next((row for row in rows if 2 * row[0] > fullest), rows[0])
        return header

    def _sniff(self) -> str:
        import duckdb

        query = """SELECT Delimiter FROM sniff_csv(?, compression = ?, all_varchar = true,
            quote = '"', comment = '', strict_mode = false, ignore_errors = true,
            null_padding = true, parallel = false, sample_size = 256)"""
        given = [glob.escape(str(self.path.absolute())), self._compression or "none"]
        with duckdb.connect(config={"threads": 1, "autoload_known_extensions": False}) as database:
            try:
                return database.execute(query, given).fetchall()[0][0]
            except duckdb.Error as error:
                raise ValueError(str(error)) from None

    def _text(self, wanted: list[str]) -> Iterator[Any]:
        ragged = []

        def on_ragged(row: Any) -> str:
            if row.text.strip(f" \t\x1a{self.delimiter}"):
                ragged.append(row)
                return "error"
            return "skip"

        types = dict.fromkeys(wanted, pa.string())
        cells = pa.csv.ConvertOptions(
            column_types=types, include_columns=wanted, null_values=[""], strings_can_be_null=True
        )
        reading = pa.csv.ReadOptions(
            column_names=self.header, skip_rows=self._skip, block_size=_BLOCK_BYTES
        )
        parsing = pa.csv.ParseOptions(
            delimiter=self.delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
        )
        reading.use_threads = False
        try:
            with (
                pa.input_stream(self.path, self._compression) as stream,
                pa.csv.open_csv(stream, reading, parsing, cells) as reader,
            ):
                yield from reader
        except pa.ArrowInvalid as error:
            if str(error).startswith(("Empty CSV file", "Could not skip")):
                return
            if not ragged:
                raise
            raise DataError(
                f"{self.path}, line {ragged[0].number:,}: the number of fields is "
                f"{ragged[0].actual_columns}, but the header has {ragged[0].expected_columns}. "
                f"Remove what is not data, and quote any value that holds {self.delimiter!r}."
            ) from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """The libraries' own messages quote the file's lines, and so patients' values."""
        try:
            yield
        except PermissionError:
            raise
        except (pa.ArrowException, csv.Error, ValueError, OSError) as error:
            if self.is_text and re.search("utf-?8|utf-16|unicode", str(error), re.IGNORECASE):
                raise DataError(f"{self.path} is not UTF-8 text. Save it as CSV UTF-8.") from None
            kind = "CSV with a header line" if self.is_text else "Parquet"
            raise DataError(
                f"{self.path} cannot be read as {'gzipped ' if self._compression else ''}{kind}: "
                "it is damaged, cut short or in another format. Export it again."
            ) from None


@dataclass(frozen=True)
class Table:
    paths: Sequence[Path]

    @classmethod
    def find(cls, folder: Path, name: str) -> Table | None:
        """The folder's file or subfolder of this name, in any letter case."""
        found = [path for path in sorted(folder.iterdir()) if _stem(path).casefold() == name]
        if len(found) > 1:
            raise DataError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
        return cls.at(found[0]) if found else None

    @classmethod
    def at(cls, path: Path) -> Table:
        paths = [
            file
            for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
            if file.is_file() and _FILE.fullmatch(file.name)
            if not any(part[0] in "._" for part in file.relative_to(path).parts)
        ]
        if not paths:
            raise DataError(
                f"{path} must be a .csv, .csv.gz or .parquet file, or a folder of them."
            )
        return cls(paths)

    @cached_property
    def files(self) -> list[File]:
        first = File(self.paths[0])
        return [first, *(File(path, first) for path in self.paths[1:])]

    def batches(
        self,
        needed: Sequence[str],
        optional: Sequence[str],
        renamed: Mapping[str, str],
        labels: Collection[str] = (),
    ) -> Iterator[Batch]:
        """Every file's rows. An optional column that one file has, all must have."""
        found = [_match(file, [*needed, *optional], renamed) for file in self.files]
        expected = [*needed, *(name for name in optional if any(name in f for f in found))]
        for file, names in zip(self.files, found, strict=True):
            _require(file, expected, names, renamed)
        for file, names in zip(self.files, found, strict=True):
            yield from file.batches(names, labels)


def _stem(path: Path) -> str:
    if match := _FILE.fullmatch(path.name):
        return match[1]
    return path.name if path.is_dir() else ""


def _match(file: File, names: Sequence[str], renamed: Mapping[str, str]) -> dict[str, str]:
    """The file's column for each of Titra's names that it has."""
    by_key: dict[str, list[str]] = {}
    for column in file.header:
        by_key.setdefault(key_of(column), []).append(column)
    taken, found = {key_of(column) for column in renamed.values()}, {}
    for name in names:
        columns = by_key.get(key_of(renamed[name]), []) if name in renamed else []
        if not columns and key_of(name) not in taken:
            columns = by_key.get(key_of(name), [])
        if len(columns) > 1:
            raise DataError(f"{file.path} has {len(columns)} columns for `{name}`. Keep one.")
        if columns:
            found[name] = columns[0]
    return found


def _require(
    file: File, expected: Sequence[str], found: Mapping[str, str], renamed: Mapping[str, str]
) -> None:
    if not (absent := [name for name in expected if name not in found]):
        return
    listed = ", ".join(f"`{renamed.get(name, name)}`" for name in absent[:12])
    spare = [column for column in file.header if column not in found.values()]
    hint = did_you_mean(renamed.get(absent[0], absent[0]), spare)
    if not found:
        hint += " Its first line should name the columns."
    raise DataError(
        f"{file.path} has no column {listed}{', ...' if absent[12:] else ''}.{hint} If yours has "
        f'another name, add {absent[0]} = "your name" under [data.columns] in the task file.'
    )
