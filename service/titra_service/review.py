"""Audit records as people and programs read them, and their replay."""

import csv
import io
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType

from titra.actions import NONE
from titra.decision import reason_names
from titra.errors import TitraError
from titra.task import Feature, Task
from titra_service.answers import Asker, Question, answer
from titra_service.catalog import Catalog, Served
from titra_service.messages import Decision, RecommendRequest, Time, Window
from titra_service.problems import Refusal
from titra_service.stays import FLOAT, Stay
from titra_service.store import audit
from titra_service.store.audit import Feedback
from titra_service.store.database import Database
from titra_service.store.decisions import Record

ExportFormat = Literal["ndjson", "csv"]
_COLUMNS = (
    *("decision_id", "time", "caller", "channel", "request_id", "clinician", "patient", "stay_id"),
    *("model", "version", "digest", "window", "silent", "action", "candidate", "defer_reasons"),
    *("state", "value", "shadow_version", "shadow_action", "feedback", "feedback_reason"),
)


class Conclusion(Struct):
    """What a version decided, whether or not it was shown."""

    version: str
    action: int | None
    candidate: int | None
    defer_reasons: tuple[str, ...]
    value: float | None
    state: int | UnsetType | None = UNSET


class AuditRecord(Struct):
    decision_id: str
    time: Time
    caller: str
    channel: str
    request_id: str
    clinician: str | None
    patient: str | None
    stay_id: str
    model: str
    digest: Annotated[str, Meta(description="The SHA-256 that covers the model's files.")]
    silent: bool
    decided: Conclusion
    shadow: Conclusion | None
    answer: Decision
    feedback: list[Feedback]
    inputs: (
        Annotated[RecommendRequest, Meta(description="The windows that were scored.")] | UnsetType
    ) = UNSET


class Replay(Struct):
    same: bool
    recorded: Conclusion
    recomputed: Conclusion


def audit_record(record: Record, given: list[Feedback], model: Served | None = None) -> AuditRecord:
    """The inputs can be named only with the `model` that read them."""
    who = (record.caller, record.channel, record.request_id, record.clinician, record.patient)
    return AuditRecord(
        record.id,
        record.time,
        *who,
        record.stay_id,
        record.model,
        record.digest,
        record.silent,
        _decided(record),
        _shadow(record),
        msgspec.json.decode(record.answer, type=Decision),
        given,
        _request(record, model.bundle.task) if model else UNSET,
    )


def model_of(record: Record, catalog: Catalog) -> Served | None:
    """The very model that decided, if the registry still has it."""
    try:
        model = catalog.version(record.model, record.version)
    except TitraError:
        return None
    return model if model.bundle.digest == record.digest else None


def replay(record: Record, catalog: Catalog) -> Replay:
    """Decide again from the recorded inputs. Nothing is recorded."""
    if not (model := model_of(record, catalog)):
        name = f"{record.model}@{record.version}"
        raise Refusal(409, f"The registry no longer has {name} with the recorded digest.")
    stay = Stay(record.stay_id, record.windows, record.inputs, record.first_eligible)
    (again,) = answer(model, [Question(stay, Asker(record.caller, "replay", ""))])
    return Replay(_decided(record) == _decided(again), _decided(record), _decided(again))


def export(
    database: Database, chosen: audit.Filter, form: ExportFormat, catalog: Catalog
) -> Iterator[bytes]:
    """Every matching record, newest first."""
    heading = csv_lines([_COLUMNS]) if form == "csv" else b""
    for records, given in audit.pages(database, chosen):
        if form == "csv":
            yield heading + csv_lines([_row(record, given[record.id]) for record in records])
        else:
            models = {
                key: model_of(r, catalog) for key, r in {r.digest: r for r in records}.items()
            }
            views = [audit_record(r, given[r.id], models[r.digest]) for r in records]
            yield msgspec.json.Encoder().encode_lines(views)
        heading = b""
    yield heading


def _as_text(cell: object) -> object:
    """A cell that a spreadsheet will not take for a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def _index(index: int | None) -> int | None:
    return None if index == NONE else index


def _decided(r: Record) -> Conclusion:
    chosen = _index(r.action), _index(r.candidate)
    return Conclusion(r.version, *chosen, reason_names(r.reasons), r.value, _index(r.state))


def _shadow(r: Record) -> Conclusion | None:
    if r.shadow_version is None:
        return None
    chosen = _index(r.shadow_action), _index(r.shadow_candidate)
    return Conclusion(
        r.shadow_version, *chosen, reason_names(r.shadow_reasons or 0), r.shadow_value
    )


def _request(record: Record, task: Task) -> RecommendRequest:
    """The recorded windows as a request that could be sent again."""
    rows = np.frombuffer(record.inputs, FLOAT).reshape(record.windows, -1)
    rows = rows.clip(-1e30, 1e30)
    columns, static, windows = task.columns, dict[str, Any](), []
    for row in rows.astype(str).astype(float).tolist():
        features: dict[str, Any] = {}
        for (name, feature), value in zip(columns.items(), row, strict=False):
            if value == value:
                (static if feature.static else features)[name] = _shown(value, feature)
        doses = [dose if dose == dose else None for dose in row[len(columns) :]]
        windows.append(Window(features, dict(zip(task.treatments, doses, strict=True))))
    return RecommendRequest(record.stay_id, task.step, static, windows, record.first_eligible)


def _shown(value: float, feature: Feature) -> float | str:
    return feature.categories[int(value)] if feature.categories else value


def _row(r: Record, given: list[Feedback]) -> tuple[object, ...]:
    who = (r.id, r.time.isoformat(), r.caller, r.channel, r.request_id, r.clinician, r.patient)
    asked = (r.stay_id, r.model, r.version, r.digest, r.windows - 1, r.silent)
    made = (_index(r.action), _index(r.candidate), " ".join(reason_names(r.reasons)))
    said = (given[-1].outcome, given[-1].reason) if given else (None, None)
    shadow = (r.shadow_version, _index(r.shadow_action))
    return (*who, *asked, *made, _index(r.state), r.value, *shadow, *said)


def csv_lines(rows: list[tuple[object, ...]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode()
