"""The audit trail: look-up, query, export, replay and feedback."""

import asyncio
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from msgspec import Meta, Struct
from msgspec.structs import astuple

from titra_service import review
from titra_service.messages import STORABLE, Decision
from titra_service.openapi import described
from titra_service.review import AuditRecord, ExportFormat, Replay
from titra_service.store import audit
from titra_service.store.audit import Feedback, Filter, NewFeedback, moment
from titra_service.web import JSON, AnyKey, Auditor, Running, Scorer, message_of, reply

EXPORTS = {"ndjson": "application/x-ndjson", "csv": "text/csv"}
_TIME = {"examples": ["2026-01-31T06:00:00Z"], "max_length": 40}

Text = Annotated[str | None, Query(max_length=256, pattern=STORABLE)]
Since = Annotated[str | None, Query(description="A date or an RFC 3339 time.", **_TIME)]
Until = Annotated[str | None, Query(description="The first time to leave out.", **_TIME)]

router = APIRouter(prefix="/v1/decisions", tags=["audit"])


class AuditPage(Struct):
    records: list[AuditRecord]
    next: Annotated[str | None, Meta(description="Send it as `before` for the next page.")]


async def _filter(
    _: Auditor,
    model: Text = None,
    version: Text = None,
    stay_id: Text = None,
    caller: Text = None,
    since: Since = None,
    until: Until = None,
) -> Filter:
    span = {"since": moment(since, "since"), "until": moment(until, "until")}
    return Filter(model=model, version=version, stay_id=stay_id, caller=caller, **span)


Chosen = Annotated[Filter, Depends(_filter)]


@router.get("", **described("list_decisions", AuditPage))
async def list_decisions(
    service: Running,
    chosen: Chosen,
    limit: Annotated[int, Query(ge=1, le=audit.PAGE)] = 100,
    before: Text = None,
) -> Response:
    """Records, newest first and without their inputs. Needs the `audit` scope."""
    records = await service.database.reading(audit.newest, chosen, limit, before)
    given = await service.database.reading(audit.feedback_on, records)
    views = [review.audit_record(record, given[record.id]) for record in records]
    return reply(AuditPage(views, records[-1].id if len(records) == limit else None))


@router.get("/export", **described("export_decisions", gives=EXPORTS.values()))
async def export(service: Running, chosen: Chosen, format: ExportFormat = "ndjson") -> Response:
    """Every matching record: whole as NDJSON, or in brief as CSV. Needs the `audit` scope."""
    parts = review.export(service.database, chosen, format, service.catalog)
    first = await asyncio.to_thread(next, parts)
    return StreamingResponse(chain([first], parts), media_type=EXPORTS[format])


@router.get("/{decision_id}", **described("get_decision", Decision))
async def get_decision(service: Running, caller: AnyKey, decision_id: str) -> Response:
    """What was answered. Without the `audit` scope, a key finds only its own decisions."""
    record = await service.database.reading(audit.find, decision_id, caller.only_own())
    return Response(record.answer, media_type=JSON)


@router.get("/{decision_id}/record", **described("get_record", AuditRecord))
async def get_record(service: Running, _: Auditor, decision_id: str) -> Response:
    """A decision's whole record, with its inputs and feedback. Needs the `audit` scope."""
    record = await service.database.reading(audit.find, decision_id)
    given = await service.database.reading(audit.feedback_on, [record])
    model = await asyncio.to_thread(review.model_of, record, service.catalog)
    return reply(review.audit_record(record, given[record.id], model))


@router.get("/{decision_id}/replay", **described("replay_decision", Replay, errors=[409]))
async def replay(service: Running, _: Auditor, decision_id: str) -> Response:
    """Recompute a decision from its recorded inputs and version. Needs the `audit` scope."""
    record = await service.database.reading(audit.find, decision_id)
    return reply(await asyncio.to_thread(review.replay, record, service.catalog))


@router.post(
    "/{decision_id}/feedback",
    **described(
        "add_feedback",
        Feedback,
        NewFeedback,
        status=201,
        examples={"overridden": {"outcome": "overridden", "reason": "fluid_overload"}},
    ),
)
async def add_feedback(
    service: Running, caller: Scorer, decision_id: str, request: Request
) -> Response:
    """Say whether a decision was followed, or overridden and why. The newest word counts."""
    given = astuple(await message_of(request, NewFeedback))
    anyone = caller.only_own() is None
    return reply(
        await service.add_feedback(decision_id, caller.name, *given, any_caller=anyone), 201
    )
