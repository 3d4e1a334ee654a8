"""Probes, metrics and the interactive docs."""

from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse
from msgspec import Struct
from prometheus_client import CONTENT_TYPE_LATEST

from titra_service.openapi import described
from titra_service.problems import Refusal
from titra_service.web import AnyKey, Running, reply

router = APIRouter(tags=["operations"])


class Health(Struct):
    status: str


@router.get("/health/live", **described("check_live", Health, keyed=False))
async def live() -> Response:
    """Whether the process answers at all."""
    return reply(Health("live"))


@router.get("/health/ready", **described("check_ready", Health, keyed=False, errors=[503]))
async def ready(service: Running) -> Response:
    """Whether a sound model is loaded and the audit store works."""
    if not service.catalog.serving():
        raise Refusal(503, "There is no sound model to serve.")
    await service.database.reading(sa.Connection.scalar, sa.select(1))
    if not service.database.well:
        raise Refusal(503, "The audit store has just failed.")
    return reply(Health("ready"))


@router.get("/metrics", **described("read_metrics", gives=["text/plain"]))
async def metrics(service: Running, _: AnyKey) -> Response:
    """This replica's metrics, for Prometheus. Any key may read them."""
    text = service.metrics.render(service.catalog.entries, service.database.well)
    return Response(text, media_type=CONTENT_TYPE_LATEST)


@router.get("/docs", include_in_schema=False)
async def docs() -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="Titra API",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.get("/docs/{file}", include_in_schema=False)
async def docs_file(file: Literal["swagger-ui-bundle.js", "swagger-ui.css"]) -> Response:
    """Swagger UI as the fastapi-offline package ships it, so that the page needs no internet."""
    package = find_spec("fastapi_offline")
    if not (package and package.origin):
        raise Refusal(404, "The interactive docs need the fastapi-offline package.")
    return FileResponse(Path(package.origin).with_name("static") / file)
