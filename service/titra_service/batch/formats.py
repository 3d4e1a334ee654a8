"""The formats that a batch may come in, and its items in each."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from titra.task import Task
from titra_service.decoding import decode, fault
from titra_service.problems import Refusal
from titra_service.stays import Stay

JSON, NDJSON, CSV = "application/json", "application/x-ndjson", "text/csv"
ARROW, PARQUET = "application/vnd.apache.arrow.stream", "application/vnd.apache.parquet"
TABLES = (ARROW, PARQUET, CSV)
OTHERS = (NDJSON, *TABLES)
_NAMES = {name: name for name in (JSON, *OTHERS)} | {
    "": JSON,
    "application/x-www-form-urlencoded": JSON,  # what curl says unless it is told otherwise
    "application/ndjson": NDJSON,
    "application/jsonl": NDJSON,
    "application/vnd.apache.arrow.file": ARROW,
    "application/x-parquet": PARQUET,
}
_LINE = re.compile(rb"\S.*")

Body = bytes | bytearray


class Faulty(NamedTuple):
    """A table's stay that cannot be read."""

    stay_id: str
    error: Refusal


Item = bytes | msgspec.Raw | Stay | Faulty
"""A request's JSON, or a stay of a table."""


class Limits(NamedTuple):
    items: int
    json_items: int
    bytes: int
    windows: int


def format_sent(content_type: str | None) -> str:
    if not (found := _NAMES.get(_bare(content_type or ""))):
        raise fault("Content-Type", f"Send one of {', '.join((JSON, *OTHERS))}", 415)
    return found


def format_wanted(accept: str | None, otherwise: str) -> str:
    """The first format that an Accept header names."""
    named = [_bare(part) for part in (accept or "").split(",")]
    return next((name for name in named if name == JSON or name in OTHERS), otherwise)


def items_of(body: Body, form: str, task: Task, limits: Limits) -> Iterator[Item]:
    """Whatever is wrong with the body as a whole is raised before the first item."""
    if form in TABLES:
        from titra_service.batch.tables import stays_of

        return stays_of(body, form, task, limits)
    text = memoryview(body)[len(BOM_UTF8) if body.startswith(BOM_UTF8) else 0 :]
    if form == JSON:
        return _listed(text, limits.json_items)
    if any(place >= limits.items for place, _ in enumerate(_LINE.finditer(text))):
        raise too_many(limits.items)
    return (bytes(line[0]) for line in _LINE.finditer(text))


def too_many(limit: int) -> Refusal:
    advice = "Split the batch, or submit NDJSON or a table as a job"
    return fault("items", f"The limit is {limit:,} items. {advice}", 413)


def _bare(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def _listed(text: memoryview, limit: int) -> Iterator[Item]:
    try:
        slots = decode(_decoder(limit), text).items
    except Refusal as error:
        raise too_many(limit) if "at most length" in str(error) else error from None
    return filter(None, astuple(slots))


@cache
def _decoder(limit: int) -> msgspec.json.Decoder[Any]:
    """A list would be built whole before its length was checked. Slots run out at the limit."""
    fields = [(f"item{place}", msgspec.Raw, None) for place in range(limit)]
    slots = msgspec.defstruct("Items", fields, array_like=True, forbid_unknown_fields=True)
    batch = msgspec.defstruct("Batch", [("items", slots)], forbid_unknown_fields=True)
    return msgspec.json.Decoder(batch)
