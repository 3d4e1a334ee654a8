"""A model's decision after every window of a data folder, written as it goes."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from titra import parallel
from titra.actions import NONE
from titra.arrays import Ints
from titra.bundle import Bundle
from titra.cohort import Cohort
from titra.data.folder import find_tables, open_parts
from titra.data.parts import Part, Parts
from titra.decision import Decisions, reason_names
from titra.errors import DataError
from titra.ledger import Ledger

FEW_PARTS = 8
"""Up to this many, starting other processes costs more than it saves."""
_ENDINGS = (".csv", ".csv.gz", ".parquet")
_VALUES = ("value", "value_low", "value_high", "value_clinicians")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass
class Tally:
    stays: int = 0
    windows: int = 0
    advised: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    ledger: Ledger = field(default_factory=Ledger)

    def add(self, other: Tally) -> None:
        self.stays += other.stays
        self.windows += other.windows
        self.advised += other.advised
        self.reasons += other.reasons
        self.ledger.add_notes(other.ledger)


def score(
    bundle: Bundle,
    data: Path,
    out: Path,
    cluster: str | None = None,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> Tally:
    """Write `out`, whole or not at all. Stays keep the order in which the data first has them."""
    tally, is_csv = Tally(), _check_target(out, data) != ".parquet"
    with parallel.cluster(cluster), _replacing(out) as draft:
        progress("Reading the data", 0, 1)
        with open_parts(bundle.task, data, tally.ledger, learning=False) as parts:
            progress("Reading the data", 1, 1)
            scorer = partial(_score_part, bundle, is_csv, _ids_are_numbers(parts))
            run = parallel.run_jobs if cluster or parts.count > FEW_PARTS else map

            def tables() -> Iterator[Any]:
                for done, (table, counted) in enumerate(run(scorer, parts.jobs), 1):
                    tally.add(counted)
                    yield table
                    progress("Scoring", done, parts.count)

            _write(tables(), draft, is_csv)
    return tally


def as_plain_text(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _score_part(bundle: Bundle, is_csv: bool, numbered: bool, part: Part) -> tuple[Any, Tally]:
    cohort = part()
    decisions = bundle.decide(cohort.windows, np.arange(len(cohort.windows)))
    advised = int((~decisions.defer).sum())
    tally = Tally(len(cohort), len(decisions), advised, ledger=cohort.ledger)
    for flags, count in enumerate(np.bincount(decisions.reasons).tolist()):
        tally.reasons.update(dict.fromkeys(reason_names(flags), count) if count else {})
    return _table(bundle, cohort, decisions, is_csv, numbered), tally


def _table(
    bundle: Bundle, cohort: Cohort, decisions: Decisions, is_csv: bool, numbered: bool
) -> Any:
    def texts(options: Sequence[str], chosen: Ints) -> Any:
        written = [as_plain_text(text) for text in options] if is_csv else options
        return pa.array(written, pa.string()).take(_indices(chosen))

    windows, actions, ids = cohort.windows, bundle.policy.actions, cohort.stay_ids
    labels = [actions.describe(action)["label"] for action in range(len(actions))]
    reasons = [" ".join(reason_names(flags)) for flags in range(decisions.reasons.max() + 1)]
    stays = ids.astype(np.int64)[windows.stay] if numbered else texts(ids.tolist(), windows.stay)
    columns = {
        "stay_id": stays,
        "window": windows.position + bundle.task.data.first_window,
        "defer": decisions.defer,
        "action": _indices(decisions.action),
        "label": texts(labels, decisions.action),
        "defer_reasons": texts(reasons, np.where(decisions.defer, decisions.reasons, NONE)),
        "candidate": _indices(decisions.candidate),
        "state": _indices(decisions.state),
    }
    for name, values in zip(_VALUES, decisions.value.T, strict=True):
        columns[name] = pa.array(values, from_pandas=True)
    model = texts([f"{bundle.name}@{bundle.version}"], np.zeros(len(windows), np.int32))
    return pa.table(columns | {"model": model})


def _indices(values: Ints) -> Any:
    return pa.array(values.astype(np.int32), mask=values == NONE)


def _ids_are_numbers(parts: Parts) -> bool:
    return not parts.ids_are_text and all(map(_WHOLE.fullmatch, parts.ids))


def _write(tables: Iterator[Any], path: Path, is_csv: bool) -> None:
    first, writer = next(tables), pa.csv.CSVWriter if is_csv else pa.parquet.ParquetWriter
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    with pa.output_stream(path, compression) as stream, writer(stream, first.schema) as file:
        file.write_table(first)
        for table in tables:
            file.write_table(table)


def _check_target(out: Path, data: Path) -> str:
    """The ending of `out`, once it is clear that it can be written and replaces no input."""
    ending = next((ending for ending in _ENDINGS if out.name.lower().endswith(ending)), None)
    if ending is None or out.is_dir():
        raise DataError(f"--out must name a file that ends in {', '.join(_ENDINGS)}.")
    inputs = (path for table in find_tables(data).values() for path in table.paths)
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise DataError(f"{out} is part of the data. Write the scores to another file.")
    return ending


@contextmanager
def _replacing(out: Path) -> Iterator[Path]:
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".unfinished-") as scratch:
        yield Path(scratch) / out.name
        (Path(scratch) / out.name).replace(out)
