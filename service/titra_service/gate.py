"""What every request passes through: its id, its metrics and log line, and the last resort."""

import itertools
import logging
import os
import re
import time
from datetime import UTC, datetime
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from titra.errors import TitraError
from titra_service.logs import RequestLine, request_lines
from titra_service.problems import Refusal
from titra_service.web import refuse

_GIVEN_ID = re.compile(rb"[\w.:-]{1,64}")
_METHODS = frozenset(HTTPMethod)
_HEADERS = [(b"x-content-type-options", b"nosniff")]

log = logging.getLogger("titra")


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._stem, self._numbers = os.urandom(6).hex(), itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        begun, status = time.perf_counter(), 0
        request_id = scope["request_id"] = self._id_of(scope)
        scope.setdefault("state", {})["request_id"] = request_id

        async def marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = _with_ours(message.get("headers", []), request_id)
            await send(message)

        try:
            await self._app(scope, receive, marked)
        except Exception as error:
            if not isinstance(error, TitraError):
                log.exception("A request failed", extra={"request_id": request_id})
                error = Refusal(500, "This request could not be answered.")
            # Once an answer has begun, leaving it unfinished is how the caller learns of a failure.
            if not status:
                await refuse(error)(scope, receive, marked)
        finally:
            _account(scope, status, time.perf_counter() - begun)

    def _id_of(self, scope: Scope) -> str:
        for name, value in scope["headers"]:
            if name == b"x-request-id" and _GIVEN_ID.fullmatch(value):
                return value.decode()
        return f"{self._stem}-{next(self._numbers)}"


def _with_ours(headers: list[tuple[bytes, bytes]], request_id: str) -> list[tuple[bytes, bytes]]:
    added = [*headers, *_HEADERS, (b"x-request-id", request_id.encode())]
    if all(name != b"cache-control" for name, _ in headers):
        added.append((b"cache-control", b"no-store"))
    return added


def _account(scope: Scope, status: int, seconds: float) -> None:
    """The route's template stands for the path, which could hold anything."""
    service = scope["app"].state.service
    route = scope.get("template") or getattr(scope.get("route"), "path", "(unknown)")
    method = scope["method"] if scope["method"] in _METHODS else "(unknown)"
    service.metrics.requests(method, route, status).observe(seconds)
    if service.settings.request_log and not (status == 200 and route.startswith("/health/")):
        who = scope["request_id"], scope.get("caller")
        request_lines.append(
            RequestLine(datetime.now(UTC), *who, method, route, status, round(1000 * seconds, 2))
        )
