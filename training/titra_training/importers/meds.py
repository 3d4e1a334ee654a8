"""A MEDS 0.4 dataset to stays and events, as the task's `[meds]` section directs."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from titra.data.staging import new_folder
from titra.errors import DataError, TaskError
from titra.events.codebook import Codebook
from titra.ledger import Ledger
from titra.meds import MedsSection, Reading
from titra.schema import did_you_mean, hours
from titra.task import Task
from titra_training.importers.output import put_wanted, write_folder
from titra_training.importers.workspace import Workspace, exactly, open_workspace, reading

BIRTH = "MEDS_BIRTH"
_REQUIRED = ("subject_id", "time", "code")
_OPTIONAL = {"numeric_value": "DOUBLE", "text_value": "VARCHAR", "unit": "VARCHAR"}


def import_meds(source: Path, out: Path, task: Task) -> Ledger:
    section = _section(task)
    with new_folder(out) as folder, open_workspace(folder.parent) as work:
        with reading(source):
            _open(work, source)
            _put_meanings(work, task, section)
            follow = hours(section.follow_for) if section.follow_for else 0
            work.run("meds/stays", follow_for=follow, follows=section.follow_until is not None)
            work.begin(f"Stays that begin with {' or '.join(section.start)}")
            work.exclude("No end is recorded", "finish IS NULL")
            work.exclude("Begins inside an earlier stay", "nested")
            if (least := section.min_age) is not None:
                work.exclude(f"Under {least:g}, or no birth", f"coalesce(age < {least}, true)")
            work.run("meds/facts")
        columns = ["age"] if "age" in task.features else []
        write_folder(work, task, folder, "MEDS", columns, section.times_in_utc)
        return work.ledger


def _section(task: Task) -> MedsSection:
    if task.meds is None:
        raise TaskError(
            f"The task `{task.name}` does not say where a stay begins and ends. Add a [meds] "
            'section, such as start = "ICU_ADMISSION//*" and end = "ICU_DISCHARGE//*".'
        )
    names = Codebook.of(task).names
    if unknown := [event.name for event in task.meds.events.values() if event.name not in names]:
        raise TaskError(
            f"meds.events: the task has no feature or treatment `{unknown[0]}`."
            + did_you_mean(unknown[0], names)
        )
    return task.meds


def _open(work: Workspace, source: Path) -> None:
    """The view `meds`, over every shard, and the table of its `codes`."""
    if not (shards := sorted((source / "data").rglob("*.parquet"))):
        raise DataError(f"{source} is not a MEDS dataset: it has no Parquet files under data/.")
    files = f"read_parquet([{', '.join(map(exactly, shards))}], union_by_name = true)"
    present = {row[0] for row in work.rows(f"DESCRIBE FROM {files}")}
    if missing := [name for name in _REQUIRED if name not in present]:
        raise DataError(f"{source} is not MEDS 0.4: its data has no column `{missing[0]}`.")
    if not present & {"numeric_value", "text_value"}:
        raise DataError(f"{source} has neither `numeric_value` nor `text_value`, so no values.")
    optional = (f"{n if n in present else 'NULL'}::{kind} AS {n}" for n, kind in _OPTIONAL.items())
    work.db.execute(
        "CREATE VIEW meds AS SELECT subject_id::BIGINT AS patient_id, time::TIMESTAMP AS time, "
        f"code::VARCHAR AS code, {', '.join(optional)} FROM {files}"
    )
    work.db.execute("CREATE TABLE codes AS SELECT code, count(*) AS rows FROM meds GROUP BY 1")


def _put_meanings(work: Workspace, task: Task, section: MedsSection) -> None:
    """The tables `markers`, `readings` and `closers`: what each of the dataset's codes means."""
    book = Codebook.of(task)
    codes = [code for (code,) in work.rows("SELECT code FROM codes WHERE code IS NOT NULL")]
    markers = [(BIRTH, "birth")]
    for role in ("start", "end", "adverse", "follow_until"):
        patterns = getattr(section, role) or ()
        markers += [(code, role) for code in _matching(patterns, codes, f"meds.{role}")]
    events = {code: [Reading(name=name) for name in book.names_of(code)] for code in codes}
    for pattern, event in reversed(section.events.items()):
        events |= {code: [event] for code in _matching([pattern], codes, "meds.events")}
    untils = {event.until for event in section.events.values() if event.until}
    closers = [(code, until) for until in untils for code in _matching([until], codes, "until")]
    put_wanted(work, task)
    work.put("markers", "code VARCHAR, role VARCHAR", markers)
    work.put("closers", "code VARCHAR, until VARCHAR", closers)
    work.put(
        "readings",
        "code VARCHAR, name VARCHAR, treatment VARCHAR, unit VARCHAR, until VARCHAR, "
        "value DOUBLE, text VARCHAR",
        list(_readings(events, book)),
    )


def _readings(events: dict[str, list[Reading]], book: Codebook) -> Iterator[tuple[object, ...]]:
    treatments = {drug.name: list(book.task.treatments)[drug.column] for drug in book.drugs}
    for code, readings in events.items():
        for r in readings:
            value = (None, r.value) if isinstance(r.value, str) else (r.value, None)
            yield code, r.name, treatments.get(r.name), r.unit, r.until, *value


def _matching(patterns: Iterable[str], codes: list[str], place: str) -> list[str]:
    """A pattern that matches nothing is a slip that would pass for "never happened"."""
    found: dict[str, None] = {}
    for pattern in patterns:
        matches = re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern)))).fullmatch
        if not (matched := [code for code in codes if matches(code)]):
            raise TaskError(
                f"{place}: no code in the dataset matches `{pattern}`."
                + did_you_mean(pattern, codes)
            )
        found |= dict.fromkeys(matched)
    return list(found)
