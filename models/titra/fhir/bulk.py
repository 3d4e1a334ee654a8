"""A FHIR bulk export to a data folder of stays and events, by the reader that serves the hooks."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from titra.data.provenance import Provenance
from titra.data.staging import new_folder
from titra.errors import DataError
from titra.events import Event
from titra.fhir.codes import Vocabulary, listed, load_site_map
from titra.fhir.export import records
from titra.fhir.record import Record
from titra.fhir.resources import Encounter, Hospitalization, Period
from titra.fhir.section import CodeMap
from titra.fhir.stays import (
    RULES,
    Outside,
    admission_of,
    encounters_of,
    events_of,
    given_in,
    patient_of,
    stay_of,
)
from titra.fhir.times import days, instant
from titra.ledger import Ledger
from titra.task import Task

OUTCOME = "died"
ROW_GROUP = 100_000
_RULES = {"unfinished": "Not discharged, or with an unknown outcome", **RULES}
_DIED = ("exp", "expired", "died", "20", "371828006")  # HL7, plain words, UB-04, SNOMED CT
_TIME = pa.timestamp("us", "UTC")
_Stay = tuple[dict[str, Any], list[Event]]


def import_fhir(source: Path, out: Path, task: Task, code_map: Path | None = None) -> Ledger:
    """Write the task's cohort to `out`. The outcome is death in hospital."""
    vocabulary, ledger = Vocabulary(task, _site_map(code_map, task)), Ledger()
    with new_folder(out) as folder:
        stays = _cohort(records(source, folder.parent, ledger), vocabulary, ledger)
        if not _write(stays, folder, task):
            losses = "".join(f"\n  {e.rule}: {e.removed:,}" for e in ledger.attrition if e.removed)
            raise DataError(
                f"No encounter in {source} is in the cohort of `{task.name}`. See the task's "
                f"[fhir] section, and give your site's codes in a code map.{losses}"
            )
        if task.outcome.adverse != OUTCOME:
            ledger.note(
                f"The outcome is in `{OUTCOME}`; the task wants `{task.outcome.adverse}`", 1
            )
        ledger.notes = dict(Counter(ledger.notes).most_common())
        Provenance(source="FHIR R4 bulk export", ledger=ledger).write(folder)
    return ledger


def _site_map(path: Path | None, task: Task) -> CodeMap | None:
    if path is None:
        return None
    maps = load_site_map(path)
    if task.name not in maps:
        raise DataError(f"The code map {path} has no [{task.name}] section.")
    return maps[task.name]


def _cohort(
    patients: Iterable[tuple[str, Record]], vocabulary: Vocabulary, ledger: Ledger
) -> Iterator[_Stay]:
    lost, encounters, remaining = Counter[str](), 0, 0
    for patient, record in patients:
        encounters += len(record.all(Encounter))
        for encounter in encounters_of(record, vocabulary):
            remaining += 1
            try:
                yield _stay(patient, encounter, record, vocabulary, ledger)
            except Outside as outside:
                lost[outside.rule] += 1
    ledger.exclude("Encounters in the export", 0, encounters)
    ledger.exclude("Of another class, or part of another stay", encounters - remaining, remaining)
    for rule, words in _RULES.items():
        if lost[rule]:
            remaining -= lost[rule]
            ledger.exclude(words, lost[rule], remaining)


def _stay(
    patient: str, encounter: Encounter, record: Record, vocabulary: Vocabulary, ledger: Ledger
) -> _Stay:
    end, died = _ending(encounter, record, vocabulary)
    stay, notes = stay_of(encounter, record, vocabulary, end, live=False), Ledger()
    if end <= stay.start:
        raise Outside("untimed")
    given = given_in(stay, record, end)
    events, recorded = events_of(stay, record, given, vocabulary, end, notes), bool(given)
    notes.note(
        "stays with no medication administration at all, whose doses are unknown", not recorded
    )
    for reason, count in notes.notes.items():
        ledger.note(reason, count)
    row = {
        "stay_id": stay.id,
        "patient_id": patient,
        "start": stay.start,
        "end": end,
        "eligible_from": stay.eligible_from,
        "treatments_recorded": recorded,
        OUTCOME: died,
    }
    return row | stay.static, events


def _ending(encounter: Encounter, record: Record, vocabulary: Vocabulary) -> tuple[datetime, bool]:
    """When the stay ended, and whether the patient died before leaving hospital."""
    admission, patient = admission_of(encounter, record), patient_of(record)
    end, discharge = (instant((e.period or Period()).end) for e in (encounter, admission))
    if end is None or discharge is None:
        raise Outside("unfinished")
    disposition = (admission.hospitalization or Hospitalization()).discharge_disposition
    death, dated = instant(patient.deceased_date_time), days(patient.deceased_date_time)
    if death and death <= discharge:
        return min(end, death), True
    if disposition and disposition.codes():
        return end, listed(disposition, (*_DIED, *vocabulary.section.died))
    if dated and not death and dated[1] <= discharge.date():
        return end, True
    if patient.deceased_boolean or (dated and not death and dated[0] <= discharge.date()):
        raise Outside("unfinished")
    return end, False


def _write(stays: Iterable[_Stay], folder: Path, task: Task) -> int:
    """Write both tables, and count the stays."""
    labelled = any(f.categories and not f.static for f in task.features.values())
    kinds = (
        _TIME,
        pa.string(),
        pa.string() if labelled else pa.float64(),
        pa.string(),
        _TIME,
        _TIME,
    )
    schema = pa.schema([("stay_id", pa.string()), *zip(Event._fields, kinds, strict=True)])
    rows, waiting = [], list[tuple[Any, ...]]()

    def flush() -> None:
        columns: list[Any] = list(zip(*waiting, strict=True))
        if columns:
            values = [value if value == value else None for value in columns[3]]
            columns[3] = [v if v is None else str(v) for v in values] if labelled else values
            writer.write_table(pa.table(columns, schema=schema))
        waiting.clear()

    with pq.ParquetWriter(folder / "events.parquet", schema) as writer:
        for row, events in stays:
            rows.append(row)
            waiting += [(row["stay_id"], *event) for event in events]
            if len(waiting) >= ROW_GROUP:
                flush()
        flush()
    pq.write_table(pa.Table.from_pylist(rows, _stays_schema(task)), folder / "stays.parquet")
    return len(rows)


def _stays_schema(task: Task) -> pa.Schema:
    return pa.schema(
        dict.fromkeys(("stay_id", "patient_id"), pa.string())
        | dict.fromkeys(("start", "end", "eligible_from"), _TIME)
        | dict.fromkeys(("treatments_recorded", OUTCOME), pa.bool_())
        | {
            name: pa.string() if feature.categories else pa.float64()
            for name, feature in task.features.items()
            if feature.static
        }
    )
