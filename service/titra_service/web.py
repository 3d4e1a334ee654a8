"""What routes share: the service, the caller, bodies in and out."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import AsyncIterator
from typing import Annotated, Any

import msgspec
from fastapi import Depends, Path, Query, Request, Response

from titra.errors import TitraError
from titra_service.access import Caller
from titra_service.answers import Asker
from titra_service.decoding import decode
from titra_service.problems import MEDIA_TYPE, Refusal, headers_of, problem_of
from titra_service.service import Service
from titra_service.store.keys import Scope

JSON = "application/json"
IDLE_SECONDS = 30
"""How long a sender may pause in the middle of a body."""
SMALL_BODY = 64_000
LONGEST_KEY = 255


def admit(request: Request, scope: Scope | None) -> Caller:
    caller = request.app.state.service.keyring.admit(request.headers.get("authorization"), scope)
    request.scope["caller"] = caller.name
    return caller


def _needs(scope: Scope | None) -> Any:
    async def check(request: Request) -> Caller:
        return admit(request, scope)

    return Depends(check)


async def _service(request: Request) -> Service:
    return request.app.state.service


Running = Annotated[Service, Depends(_service)]
AnyKey = Annotated[Caller, _needs(None)]
Scorer = Annotated[Caller, _needs("score")]
Auditor = Annotated[Caller, _needs("audit")]
Administrator = Annotated[Caller, _needs("admin")]
Name = Annotated[str, Path(description="The model's name.", examples=["sepsis"])]
Version = Annotated[str | None, Query(description="A version other than the live one.")]


def asker_of(request: Request, caller: Caller, channel: str) -> Asker:
    return Asker(caller.name, channel, request.scope["request_id"])


def idempotency_key(request: Request) -> str | None:
    key = request.headers.get("idempotency-key")
    if key and len(key) > LONGEST_KEY:
        raise Refusal(422, f"This has at most {LONGEST_KEY} characters.", "Idempotency-Key")
    return key or None


async def chunks_of(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The body as it arrives. One that says it is too long is refused unread."""
    _check_headers(request, limit)
    size, more = 0, True
    while more:
        chunk, more = await _next_chunk(request)
        if (size := size + len(chunk)) > limit:
            raise _too_long(limit)
        yield chunk


async def body_of(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in chunks_of(request, limit)]).removeprefix(BOM_UTF8)


async def message_of[Decoded](request: Request, kind: type[Decoded]) -> Decoded:
    """A short JSON body."""
    return decode(msgspec.json.Decoder(kind), await body_of(request, SMALL_BODY))


def reply(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type=JSON)


def refuse(error: TitraError) -> Response:
    problem = problem_of(error)
    return Response(msgspec.json.encode(problem), problem.status, headers_of(problem), MEDIA_TYPE)


def _check_headers(request: Request, limit: int) -> None:
    for name, value in request.scope["headers"]:
        if name == b"content-length" and int(value) > limit:
            raise _too_long(limit)
        if name == b"content-encoding" and value.lower() != b"identity":
            raise Refusal(415, "Send the body uncompressed.", "Content-Encoding")


async def _next_chunk(request: Request) -> tuple[bytes, bool]:
    try:
        async with asyncio.timeout(IDLE_SECONDS):
            message = await request.receive()
    except TimeoutError:
        raise Refusal(408, f"No more of the body came for {IDLE_SECONDS} seconds.") from None
    if message["type"] != "http.request":
        raise Refusal(400, "The connection closed before the body was complete.")
    return message.get("body", b""), message.get("more_body", False)


def _too_long(limit: int) -> Refusal:
    return Refusal(413, f"The limit for this body is {limit:,} bytes.")
