"""Advice for one stay, or for many."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from titra_service import batches
from titra_service.answers import Question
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
    idempotency_key,
)

SINGLE = "/v1/models/{name}/recommend"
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


async def recommend_directly(request: Request, name: str) -> Response:
    return await recommend(request, admit(request, "score"), name)


@router.post(
    f"{SINGLE}/batch",
    **described(
        "recommend_batch",
        BatchResponse,
        BatchRequest,
        errors=[409],
        examples={"two stays": {"items": [WINDOWS, EVENTS]}},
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
    """Advise on many stays, with a decision or an error for each. Needs the `score` scope."""
    model = await service.model(name, version)
    body = await body_of(request, service.settings.max_batch_bytes)
    return Response(
        await batches.run(service, model, body, asker_of(request, caller, "batch"), explain),
        media_type=JSON,
    )
