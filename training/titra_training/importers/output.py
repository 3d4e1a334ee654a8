"""From the tables `cohort`, `facts` and `unmapped` to the files of a data folder."""

from collections.abc import Collection
from pathlib import Path

from titra.data.provenance import Provenance
from titra.events.codebook import Codebook
from titra.schema import hours
from titra.task import Measure, Task
from titra_training.importers.workspace import Workspace, identifier, literal

UNMAPPED = "unmapped.csv"
NAMED_IN_LEDGER = 5
_FOR_EVER = 1e6


def put_wanted(work: Workspace, task: Task) -> None:
    """The table `wanted`: the task's features and their components."""
    rows = [(name, _reach(measure)) for name, measure in Codebook.of(task).measures]
    work.put("wanted", "code VARCHAR, reach DOUBLE", rows)


def write_folder(
    work: Workspace,
    task: Task,
    folder: Path,
    source: str,
    columns: Collection[str],
    in_utc: bool = False,
) -> None:
    """`columns` are those of `cohort` that the stays keep, besides their ids, span and outcome."""
    work.run("events")
    _account(work, task, columns)
    clock = "TIMESTAMPTZ" if in_utc else "TIMESTAMP"
    has_text = work.count("events WHERE text IS NOT NULL")
    tables = {
        "stays.parquet": f"""
            SELECT stay_id, patient_id, start::{clock} AS start, finish::{clock} AS "end",
                adverse AS {identifier(task.outcome.adverse)}, {", ".join(map(identifier, columns))}
            FROM cohort ORDER BY stay_id""",
        "events.parquet": f"""
            SELECT stay_id, time::{clock} AS time, code,
                {"coalesce(text, value::VARCHAR)" if has_text else "value"} AS value, unit,
                end_time::{clock} AS end_time, available_time::{clock} AS available_time
            FROM events WHERE kept ORDER BY ALL""",
        UNMAPPED: """
            SELECT as_text(code) AS code, as_text(label) AS label, rows
            FROM unmapped ORDER BY rows DESC, code""",
    }
    for name, query in tables.items():
        work.db.execute(f"COPY ({query}) TO {literal((folder / name).absolute())}")
    Provenance(source=source, ledger=work.ledger).write(folder)


def _reach(measure: Measure) -> float:
    """For how many hours a value from before the stay still describes the patient."""
    if measure.per_window in ("total", "any"):
        return 0
    return hours(measure.hold) if measure.hold else _FOR_EVER


def _account(work: Workspace, task: Task, columns: Collection[str]) -> None:
    note = work.ledger.note
    remarks = "SELECT remark, count(*) FROM events WHERE remark IS NOT NULL GROUP BY 1 ORDER BY 1"
    for remark, count in work.rows(remarks):
        note(remark, count)
    found = {code for (code,) in work.rows("SELECT DISTINCT code FROM events WHERE kept")}
    for name, feature in task.features.items():
        if not {name, *feature.components} & {*found, *columns}:
            note(
                f"Stays without a feature, as the source has none of it: {name}",
                work.count("cohort"),
            )
    unmapped = work.rows(
        "SELECT concat_ws(' ', code, label), rows FROM unmapped ORDER BY 2 DESC, 1"
    )
    for name, count in unmapped[:NAMED_IN_LEDGER]:
        note(f"Not used by the task: {' '.join(name.split())[:60]}", count)
    rest = unmapped[NAMED_IN_LEDGER:]
    note(f"Not used by the task: {len(rest):,} more codes, in {UNMAPPED}", sum(n for _, n in rest))
