"""Questions to answers and their audit records. The deciding itself is the core's."""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from msgspec import UNSET, Struct

from titra.actions import NONE
from titra.decision import reason_names
from titra.explain import explain, set_aside
from titra.windows import Windows
from titra_service.catalog import Served
from titra_service.messages import Decision, ModelVersion, Value
from titra_service.stays import Stay, unpack
from titra_service.store.decisions import Record
from titra_service.store.tables import new_ids

SILENT = ("silent_trial",)

_encode = msgspec.json.Encoder().encode


class Asker(Struct, gc=False):
    """Who asked and by which way, as the audit store keeps it."""

    caller: str
    channel: str
    request_id: str
    clinician: str | None = None
    patient: str | None = None


class Question(Struct, gc=False):
    stay: Stay
    asker: Asker
    explain: bool = False
    idempotency_key: str | None = None


def decide(model: Served, questions: Sequence[Question]) -> list[Decision]:
    """What the model decides for each question, before anything is withheld or recorded."""
    windows = unpack([question.stay for question in questions], model.bundle.task)
    return _decisions(model, questions, windows)[0]


def answer(model: Served, questions: Sequence[Question]) -> list[Record]:
    """The record of each question, with its answer inside, ready to be committed."""
    bundle, now = model.bundle, datetime.now(UTC)
    windows = unpack([question.stay for question in questions], bundle.task)
    decisions, columns = _decisions(model, questions, windows)
    identity = (bundle.name, bundle.version, bundle.digest)
    records = [
        Record(
            decision.decision_id,
            now,
            question.asker.caller,
            question.asker.channel,
            question.asker.request_id,
            question.asker.clinician,
            question.asker.patient,
            question.idempotency_key,
            *identity,
            question.stay.stay_id,
            question.stay.windows,
            question.stay.first_eligible,
            action,
            candidate,
            state,
            reasons,
            decision.value and decision.value.estimate,
            model.silent,
            _encode(_withheld(decision) if model.silent else decision).decode(),
            question.stay.inputs,
        )
        for question, decision, action, candidate, state, reasons in zip(
            questions, decisions, *columns, strict=True
        )
    ]
    if model.shadow:
        _add_shadow(model, windows, records)
    return records


def _decisions(
    model: Served, questions: Sequence[Question], windows: Windows
) -> tuple[list[Decision], list[list[int]]]:
    bundle, actions = model.bundle, model.actions
    made, warnings = bundle.decide(windows, windows.latest), set_aside(bundle.policy, windows)
    source, simulated = ModelVersion(bundle.name, bundle.version), bundle.manifest.simulated
    columns = [
        column.tolist() for column in (made.action, made.candidate, made.state, made.reasons)
    ]
    decisions = [
        Decision(
            decision_id,
            question.stay.stay_id,
            source,
            action == NONE,
            reason_names(reasons),
            actions[action],
            actions[candidate],
            None if state == NONE else Value(*value),
            None if state == NONE else state,
            question.stay.warnings,
            question.stay.windows - 1,
            simulated,
        )
        for decision_id, question, value, action, candidate, state, reasons in zip(
            new_ids(len(questions)), questions, made.value.tolist(), *columns, strict=True
        )
    ]
    for place, found in warnings.items():
        decisions[place].warnings += tuple(found)
    if asked := [place for place, question in enumerate(questions) if question.explain]:
        chosen = unpack([questions[place].stay for place in asked], bundle.task)
        for place, explanation in zip(asked, explain(bundle.policy, chosen), strict=True):
            decisions[place].explanation = explanation
    return decisions, columns


def _withheld(decision: Decision) -> Decision:
    hidden = dict.fromkeys(("action", "candidate", "value", "state"))
    return msgspec.structs.replace(
        decision, defer=True, defer_reasons=SILENT, explanation=UNSET, **hidden
    )


def _add_shadow(model: Served, windows: Windows, records: list[Record]) -> None:
    assert model.shadow
    made = model.shadow.decide(windows, windows.latest)
    columns = (made.action, made.candidate, made.reasons, made.state, made.value[:, 0])
    for record, action, candidate, reasons, state, value in zip(
        records, *(column.tolist() for column in columns), strict=True
    ):
        record.shadow_version, record.shadow_reasons = model.shadow.version, reasons
        record.shadow_action, record.shadow_candidate = action, candidate
        record.shadow_value = None if state == NONE else value
