"""The database in which an import runs. What does not fit in memory goes to scratch files."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from titra.errors import DataError
from titra.ledger import Ledger

MEMORY = "2GB"
MOST_THREADS = 8
"""Each holds buffers of its own, so more would not fit in `MEMORY`."""


class Workspace:
    """The table `cohort` holds the stays that no rule has excluded so far."""

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self.db, self.ledger = db, Ledger()

    def run(self, *scripts: str, **variables: object) -> None:
        """Run scripts of the `sql` folder. They read the variables with `getvariable`."""
        for name, value in variables.items():
            self.db.execute(f"SET VARIABLE {name} = ?", [value])
        for script in scripts:
            self.db.execute((files(__package__) / f"sql/{script}.sql").read_text(encoding="utf-8"))

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.db.execute(query).fetchall()

    def count(self, source: str) -> int:
        return self.rows(f"SELECT count(*) FROM {source}")[0][0]

    def put(self, name: str, columns: str, rows: Sequence[Sequence[object]]) -> None:
        """Make a table of these rows."""
        self.db.execute(f"CREATE TABLE {name} ({columns})")
        if rows:
            given = {f"c{n}": list(column) for n, column in enumerate(zip(*rows, strict=True))}
            self.db.from_arrow(pa.table(given)).insert_into(name)

    def begin(self, what: str) -> None:
        self.ledger.exclude(what, 0, self.count("cohort"))

    def exclude(self, rule: str, condition: str) -> None:
        [(removed,)] = self.rows(f"DELETE FROM cohort WHERE {condition}")
        self.ledger.exclude(rule, removed, self.count("cohort"))
        if not self.ledger.attrition[-1].remaining:
            steps = "".join(f"\n  {e.rule}: {e.remaining:,} left" for e in self.ledger.attrition)
            raise DataError(f"No stay is left, so nothing was written.{steps}")


@contextmanager
def open_workspace(scratch: Path) -> Iterator[Workspace]:
    settings: dict[str, Any] = {
        "memory_limit": MEMORY,
        "threads": min(os.cpu_count() or 1, MOST_THREADS),
        "temp_directory": str(scratch / "spill"),
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
    }
    with duckdb.connect(config=settings) as db:
        db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        try:
            work = Workspace(db)
            work.run("shared")
            yield work
        except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
            raise DataError(
                f"The import needs more room than it has, in memory or on the disk of "
                f"{scratch.parent}. {str(error).splitlines()[0]}"
            ) from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Say where a file is faulty. DuckDB's own message quotes the row, so it is not passed on."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise
    except (duckdb.Error, UnicodeDecodeError) as error:
        if column := re.search(r"source column \"?(\w+)\"?\s*(\n|$)", str(error)):
            fault = f"the column `{column[1]}` holds a value of the wrong kind"
        elif line := re.search(r"CSV Error on Line: (\d+)", str(error)):
            fault = f"line {int(line[1]):,} is cut short, malformed or not UTF-8"
        else:
            fault = "it is damaged, cut short or not in its published form"
        raise DataError(f"Cannot read {path}: {fault}. Use the files as published.") from None


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def exactly(path: Path) -> str:
    """A file's name for DuckDB's readers, which would take `[`, `*` and `?` for a pattern."""
    return literal(glob.escape(str(path.absolute())))
