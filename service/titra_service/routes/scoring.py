"""Advice for one stay, or for many."""

import re
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from starlette.types import Receive, Scope, Send

from titra_service.answers import Question
from titra_service.batch import formats
from titra_service.batch.formats import Limits
from titra_service.batch.scoring import BatchScorer
from titra_service.batch.streaming import Streamed
from titra_service.decoding import fault
from titra_service.messages import BatchRequest, BatchResponse, Decision, RecommendRequest
from titra_service.openapi import described
from titra_service.service import Service
from titra_service.web import (
    JSON,
    LONGEST_KEY,
    Name,
    Running,
    Scorer,
    Version,
    admit,
    asker_of,
    body_of,
    chunks_of,
    idempotency_key,
)

SINGLE = "/v1/models/{name}/recommend"
_SINGLE = re.compile(SINGLE.format(name="[^/]+"))
WINDOWS = {
    "stay_id": "A17",
    "static": {"age": 71},
    "windows": [
        {
            "features": {"heart_rate": 112, "lactate": None},
            "treatments": {"fluids": 500, "vasopressor": 0},
        }
    ],
}
EVENTS = {
    "stay_id": "A17",
    "static": {"age": 71},
    "start": "2026-01-31T08:00:00Z",
    "decision_time": "2026-01-31T12:05:00Z",
    "treatments_recorded": True,
    "events": [
        {"time": "2026-01-31T09:10:00Z", "code": "heart_rate", "value": 112},
        {"time": "2026-01-31T10:00:00Z", "code": "fluids", "value": 0.5, "unit": "L"},
    ],
}
BATCH_EXAMPLES = {"two stays": {"items": [WINDOWS, EVENTS]}}

Explain = Annotated[bool, Query(description="Add the basis of each decision.")]
Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=LONGEST_KEY,
        description="A retry with the same key gets the first answer and makes no second record.",
    ),
]

router = APIRouter(tags=["scoring"])


@router.post(
    SINGLE,
    **described(
        "recommend",
        Decision,
        RecommendRequest,
        errors=[409],
        examples={"windows": WINDOWS, "events": EVENTS},
    ),
)
async def recommend(
    request: Request,
    caller: Scorer,
    name: Name,
    version: Version = None,
    explain: Explain = False,
    _: Key = None,
) -> Response:
    """Advise on a stay's next window, or defer and say why. Needs the `score` scope."""
    service: Service = request.app.state.service
    key = idempotency_key(request)
    body = await body_of(request, service.settings.max_request_bytes)
    model = await service.model(name, version)
    stay = await service.read(model, body)
    question = Question(stay, asker_of(request, caller, "single"), explain, key)
    return Response((await service.desk.ask(model, question)).answer, media_type=JSON)


def is_plain_single(scope: Scope) -> bool:
    plain = scope.get("method") == "POST" and not scope["query_string"]
    return plain and _SINGLE.fullmatch(scope["path"]) is not None


async def recommend_directly(scope: Scope, receive: Receive, send: Send) -> None:
    """`recommend` as an application of its own, for a request that `is_plain_single`."""
    request, scope["template"] = Request(scope, receive), SINGLE
    response = await recommend(request, admit(request, "score"), scope["path"].split("/")[3])
    await response(scope, receive, send)


@router.post(
    f"{SINGLE}/batch",
    **described(
        "recommend_batch",
        BatchResponse,
        BatchRequest,
        errors=[409],
        examples=BATCH_EXAMPLES,
        takes=formats.OTHERS,
        gives=formats.OTHERS,
    ),
)
async def recommend_batch(
    request: Request,
    service: Running,
    caller: Scorer,
    name: Name,
    version: Version = None,
    explain: Explain = False,
    key: Key = None,
) -> Response:
    """Advise on many stays, with a decision or an error for each, in order. The body is JSON,
    NDJSON with a request on each line, or the windows table as Arrow, Parquet or CSV. The answer
    has the same format unless `Accept` names another. Needs the `score` scope."""
    model, given = await service.model(name, version), service.settings
    sent = formats.format_sent(request.headers.get("content-type"))
    wanted = formats.format_wanted(request.headers.get("accept"), sent)
    if explain and wanted in formats.TABLES:
        raise fault("explain", "A table has no room for explanations. Accept JSON or NDJSON")
    asker, chunks = asker_of(request, caller, "batch"), chunks_of(request, given.max_batch_bytes)
    scorer = BatchScorer(service.desk, model, asker, explain, key or None)
    if sent == wanted == formats.NDJSON:
        return Streamed(scorer, chunks, given.max_items, service.room.seat())
    limits = Limits(given.max_items, given.max_items, given.max_batch_bytes, given.max_windows)
    with service.room.seat() as body:
        await service.room.fill(body, chunks)
        return Response(await scorer.answer(body, sent, wanted, limits), media_type=wanted)
