"""Results, which are kept as lines of JSON, in the format that the caller wants."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from titra_service.batch.formats import ARROW, CSV, JSON, NDJSON
from titra_service.messages import Result
from titra_service.review import csv_lines

COLUMNS = {
    "stay_id": "string",
    "error": "string",
    "decision_id": "string",
    "version": "string",
    "simulated": "bool",
    "window": "int32",
    "defer": "bool",
    "defer_reasons": "string",
    "action": "int32",
    "action_label": "string",
    "candidate": "int32",
    "state": "int32",
    "warnings": "string",
    **dict.fromkeys(("value", "value_low", "value_high", "value_clinicians"), "double"),
}

_results = msgspec.json.Decoder(Result)


def rendered(parts: Iterable[bytes], form: str) -> Iterator[bytes]:
    """Each part is one or more whole lines."""
    if form == NDJSON:
        yield from parts
    elif form == JSON:
        yield b'{"results":['
        for place, part in enumerate(parts):
            yield b"," * (place > 0) + part[:-1].replace(b"\n", b",")
        yield b"]}"
    elif form == CSV:
        yield csv_lines([tuple(COLUMNS)])
        yield from (csv_lines(_rows(part)) for part in parts)
    else:
        yield from _binary(parts, form)


def _binary(parts: Iterable[bytes], form: str) -> Iterator[bytes]:
    import pyarrow as pa
    import pyarrow.parquet

    schema, sink = pa.schema(COLUMNS.items()), io.BytesIO()
    with (pa.ipc.new_stream if form == ARROW else pa.parquet.ParquetWriter)(sink, schema) as writer:
        for part in parts:
            writer.write_batch(pa.record_batch(list(zip(*_rows(part), strict=True)), schema=schema))
            yield sink.getvalue()
            sink.truncate(sink.seek(0))
    yield sink.getvalue()


def _rows(part: bytes) -> list[tuple[Any, ...]]:
    return list(map(_row, _results.decode_lines(part)))


def _row(result: Result) -> tuple[Any, ...]:
    if not (d := result.decision):
        detail = result.error.detail if result.error else None
        return (result.stay_id or None, detail, *[None] * (len(COLUMNS) - 2))
    return (
        d.stay_id,
        None,
        d.decision_id,
        d.model.version,
        d.simulated,
        d.window,
        d.defer,
        " ".join(d.defer_reasons),
        d.action and d.action["index"],
        d.action and d.action["label"],
        d.candidate and d.candidate["index"],
        d.state,
        "; ".join(d.warnings),
        *(msgspec.structs.astuple(d.value) if d.value else [None] * 4),
    )
