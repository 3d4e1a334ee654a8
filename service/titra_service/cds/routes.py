"""The routes under `/cds-services`."""

import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

import httpx
import msgspec
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import APIRoute

from titra.errors import TitraError
from titra_service.answers import Asker
from titra_service.cds.consult import Consultation, NoCard
from titra_service.cds.discovery import Vocabularies, services
from titra_service.cds.fetching import FhirServer, LazyTransport
from titra_service.cds.history import take_feedback
from titra_service.cds.messages import FeedbackCall, HookCall
from titra_service.cds.prefetch import Gathering
from titra_service.cds.settings import read_cds_settings
from titra_service.cds.tokens import Tokens
from titra_service.decoding import decode
from titra_service.problems import Refusal
from titra_service.service import Service
from titra_service.web import admit, body_of, refuse, reply

ROOT = "/cds-services"
OUTCOME = "titra-outcome"
"""The header that tells an integrator what a reply's body, by the specification, cannot."""
BYTES_PER_OBJECT = 16
_PREFLIGHT = {
    "access-control-allow-methods": "GET, POST",
    "access-control-allow-headers": "authorization, content-type",
    "access-control-max-age": "600",
}

log = logging.getLogger("titra")


class Hooks:
    """What the routes share while the service runs."""

    def __init__(self, service: Service, transport: httpx.AsyncBaseTransport) -> None:
        self.service, self.transport, self.settings = service, transport, read_cds_settings()
        self.tokens = Tokens(self.settings, service.database, transport)
        self.vocabulary = Vocabularies(self.settings)
        for model in service.catalog.serving().values():
            self.vocabulary(model.bundle)

    async def caller(self, request: Request, *paths: str) -> str:
        """The name of the API key, or the issuer of a JWT that was made for one of these paths."""
        try:
            return admit(request, "score").name
        except Refusal as refusal:
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            if refusal.status != 401 or scheme.lower() != "bearer" or token.count(".") != 2:
                raise
        name = request.scope["caller"] = f"jwt:{await self.tokens.issuer_of(token.strip(), paths)}"
        return name

    async def message[Message](self, request: Request, kind: type[Message]) -> Message:
        body = await body_of(request, self.settings.max_bytes)
        # Parsed, an empty object takes many times its bytes.
        if body.count(b"{") > (most := self.settings.max_bytes // BYTES_PER_OBJECT):
            raise Refusal(413, f"The limit for this body is {most:,} JSON objects.")
        return decode(msgspec.json.Decoder(kind), body)


@asynccontextmanager
async def running(app: FastAPI) -> AsyncIterator[None]:
    async with LazyTransport() as transport:
        app.state.hooks = Hooks(app.state.service, transport)
        yield


class _CorsRoute(APIRoute):
    """Lets pages of the listed origins read every reply, refusals included."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def with_cors(request: Request) -> Response:
            try:
                response = await handle(request)
            except TitraError as error:
                response = refuse(error)
            response.headers["vary"] = "origin"
            if (origin := request.headers.get("origin")) in _hooks(request).settings.origins:
                allowed = {"access-control-allow-origin": str(origin)}
                response.headers.update(allowed | {"access-control-expose-headers": OUTCOME})
                response.headers.update(_PREFLIGHT if request.method == "OPTIONS" else {})
            return response

        return with_cors


router = APIRouter(prefix=ROOT, route_class=_CorsRoute, include_in_schema=False)


@router.get("")
async def discover(request: Request) -> Response:
    hooks, entries = _hooks(request), []
    await hooks.caller(request, ROOT)
    for model in hooks.service.catalog.serving().values():
        try:
            if (vocabulary := hooks.vocabulary(model.bundle)).has_codes:
                entries += services(model.bundle, vocabulary, hooks.settings)
        except Refusal as refusal:
            log.error("%s is left out of discovery: %s", model.bundle.name, refusal)
    return reply({"services": entries})


@router.post("/{id}")
async def call_hook(request: Request, id: str) -> Response:
    hooks = _hooks(request)
    caller = await hooks.caller(request, f"{ROOT}/{id}")
    service, model = hooks.service, hooks.service.catalog.live(id)
    vocabulary, call = hooks.vocabulary.coded(model.bundle), await hooks.message(request, HookCall)
    if call.fhir_authorization and not call.fhir_server:
        raise Refusal(422, "fhirServer: `fhirAuthorization` needs this.", "fhirServer")
    token = call.fhir_authorization.access_token if call.fhir_authorization else None
    server = FhirServer(call.fhir_server, token, hooks.settings, hooks.transport)
    data = Gathering(call, vocabulary, hooks.settings, server, service.desk.bulk)
    who = call.context.user_id, f"Patient/{call.context.patient_id}"
    asker = Asker(caller, f"cds:{call.hook}", request.scope["request_id"], *who)
    try:
        consultation = Consultation(
            service, model, vocabulary, call, data, asker, datetime.now(UTC)
        )
        return _told(reply({"cards": [await consultation.card()]}), "card")
    except NoCard as why:
        return _told(reply({"cards": []}), str(why))


@router.post("/{id}/feedback")
async def give_feedback(request: Request, id: str) -> Response:
    """Epic's audience is typed in once per service, so the service's own address is accepted."""
    hooks = _hooks(request)
    caller = await hooks.caller(request, f"{ROOT}/{id}/feedback", f"{ROOT}/{id}")
    hooks.service.catalog.entry(id)
    items = (await hooks.message(request, FeedbackCall)).feedback
    if unknown := await take_feedback(hooks.service, id, caller, items):
        log.warning("%d feedback items named no card of %s that went to %s", unknown, id, caller)
    return _told(Response(), f"recorded {len(items) - unknown} of {len(items)}")


@router.options("")
@router.options("/{id}")
@router.options("/{id}/feedback")
async def preflight() -> Response:
    return Response(status_code=204)


def _hooks(request: Request) -> Hooks:
    return request.app.state.hooks


def _told(response: Response, outcome: str) -> Response:
    response.headers[OUTCOME] = outcome
    return response
