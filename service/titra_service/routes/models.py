"""Describing, watching and changing what is served."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from msgspec import Struct

from titra.bundle import REPORT
from titra.registry import Registry
from titra_service import monitoring
from titra_service.access import Caller
from titra_service.descriptions import ModelInfo, ModelList, UnservedModel, describe
from titra_service.messages import Label
from titra_service.openapi import described
from titra_service.problems import Refusal
from titra_service.routes.decisions import Since, Until
from titra_service.service import Service
from titra_service.store.audit import Filter, moment
from titra_service.web import (
    Administrator,
    AnyKey,
    Auditor,
    Name,
    Running,
    Version,
    message_of,
    reply,
)

USUAL_SPAN = timedelta(days=30)

router = APIRouter(prefix="/v1/models", tags=["models"])


class Promotion(Struct, forbid_unknown_fields=True):
    version: Label


class Shadowing(Struct, forbid_unknown_fields=True):
    """A null version ends the shadowing."""

    version: Label | None


class Silence(Struct, forbid_unknown_fields=True):
    silent: bool


@router.get("", **described("list_models", ModelList))
async def list_models(service: Running, _: AnyKey) -> Response:
    """Each model's live version, with the inputs that it reads."""
    entries = service.catalog.entries
    served = [describe(entry.live, entry) for entry in entries.values() if entry.live]
    broken = [UnservedModel(name, e.problem) for name, e in entries.items() if not e.live]
    return reply(ModelList(served, broken))


@router.get("/{name}", **described("get_model", ModelInfo, errors=[409]))
async def get_model(service: Running, _: AnyKey, name: Name, version: Version = None) -> Response:
    """One version of one model."""
    model = await service.version(name, version)
    return reply(describe(model, service.catalog.entry(model.bundle.name)))


@router.get("/{name}/report", **described("get_report", gives=["text/html"], errors=[409]))
async def get_report(service: Running, _: AnyKey, name: Name, version: Version = None) -> Response:
    """The evidence report that training wrote."""
    path = (await service.version(name, version)).bundle.path / REPORT
    if not path.is_file():
        raise Refusal(404, "This version has no report.")
    policy = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    page = await asyncio.to_thread(path.read_bytes)
    return HTMLResponse(page, headers={"content-security-policy": policy})


@router.get("/{name}/monitoring", **described("monitor_model", monitoring.Monitoring, errors=[409]))
async def monitor_model(
    service: Running,
    _: Auditor,
    name: Name,
    version: Version = None,
    since: Since = None,
    until: Until = None,
) -> Response:
    """A version's alerts, deferrals, overrides and drift from training, and how its shadows
    compare. The span is the last 30 days unless given. Needs the `audit` scope."""
    bundle = (await service.version(name, version)).bundle
    start = moment(since, "since") or datetime.now(UTC) - USUAL_SPAN
    span = Filter(
        model=bundle.name, version=bundle.version, since=start, until=moment(until, "until")
    )
    return reply(await service.database.reading(monitoring.monitor, bundle, span))


@router.post(
    "/{name}/promote",
    **described(
        "promote_model", ModelInfo, Promotion, errors=[409], examples={"2": {"version": "2"}}
    ),
)
async def promote(
    service: Running, caller: Administrator, name: Name, request: Request
) -> Response:
    """Verify a version and make it live. Needs the `admin` scope."""
    version = (await message_of(request, Promotion)).version
    return await _changed(service, caller, name, lambda at: at.promote(f"{name}@{version}"))


@router.post("/{name}/rollback", **described("roll_back_model", ModelInfo, errors=[409]))
async def rollback(service: Running, caller: Administrator, name: Name) -> Response:
    """Make the version that was live before this one live again. Needs the `admin` scope."""
    return await _changed(service, caller, name, lambda at: at.rollback(name))


@router.put("/{name}/shadow", **described("set_shadow", ModelInfo, Shadowing, errors=[409]))
async def shadow(service: Running, caller: Administrator, name: Name, request: Request) -> Response:
    """Score and record a version beside the live one, unseen. Needs the `admin` scope."""
    version = (await message_of(request, Shadowing)).version
    return await _changed(service, caller, name, lambda at: at.set_shadow(name, version))


@router.put("/{name}/silent", **described("set_silent", ModelInfo, Silence, errors=[409]))
async def silence(
    service: Running, caller: Administrator, name: Name, request: Request
) -> Response:
    """Record the model's advice but answer `silent_trial`. Needs the `admin` scope."""
    silent = (await message_of(request, Silence)).silent
    return await _changed(service, caller, name, lambda at: at.set_silent(name, silent))


async def _changed(
    service: Service, caller: Caller, name: str, change: Callable[[Registry], object]
) -> Response:
    catalog = service.catalog
    catalog.entry(name)
    try:
        await asyncio.to_thread(change, Registry(service.settings.registry, f"key {caller.name}"))
    except OSError as error:
        raise Refusal(409, f"The service cannot write to the registry: {error.strerror}.") from None
    await asyncio.to_thread(catalog.refresh)
    return reply(describe(catalog.live(name), catalog.entry(name)))
