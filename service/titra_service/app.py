"""The application: the service, with its routes in front."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import cache, partial
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from titra.errors import TitraError
from titra_service import openapi
from titra_service.cds import routes as cds
from titra_service.console import routes as console
from titra_service.decoding import fault
from titra_service.gate import Gate
from titra_service.problems import Refusal
from titra_service.routes import decisions, jobs, models, operations, scoring
from titra_service.service import Service
from titra_service.settings import Settings
from titra_service.upkeep import upkeep
from titra_service.web import refuse

DESCRIPTION = (
    "Treatment advice from policies learned on hospital records. Every answer is recorded before "
    "it is given. Titra is a research and silent-trial tool, not a cleared medical device."
)
# FastAPI would otherwise export paths and exceptions' messages wherever OTEL_* variables point.
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


class _App(FastAPI):
    """A plain single request skips the router and middleware, which cost more than its scoring."""

    _directly = Gate(scoring.recommend_directly)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        app = self._directly if scoring.is_plain_single(scope) else super().__call__
        await app(scope, receive, send)


def create_app(settings: Settings) -> FastAPI:
    """Open the audit store and load the models. The app's lifespan closes them."""
    app = routed_app()
    app.state.service = Service(settings)
    return app


def routed_app() -> FastAPI:
    """The routes alone, which is enough for the OpenAPI document."""
    app = _App(
        title="Titra",
        version="1",
        description=DESCRIPTION,
        lifespan=_lifespan,
        redirect_slashes=False,
        docs_url=None,
        redoc_url=None,
        telemetry=_NO_TELEMETRY,
        exception_handlers=dict.fromkeys(
            (TitraError, HTTPException, RequestValidationError), _refused
        ),
    )
    for part in (scoring, jobs, models, decisions, operations, cds, console):
        app.include_router(part.router)
    app.add_middleware(Gate)
    app.openapi = cache(partial(openapi.document, app))  # type: ignore[method-assign]
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with closing(app.state.service) as service:
        async with upkeep(service), cds.running(app):
            yield
        # A chore that was cancelled may still be using the store on its thread.
        await asyncio.get_running_loop().shutdown_default_executor()


async def _refused(_: Request, error: Any) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refuse(fault(str(first["loc"][-1]), first["msg"]))
    if isinstance(error, HTTPException):
        response = refuse(Refusal(error.status_code, f"{HTTPStatus(error.status_code).phrase}."))
        response.headers.update(error.headers or {})
        return response
    return refuse(error)
