"""Writing decisions, once each."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from itertools import chain

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import asdict, astuple

from titra_service.problems import Refusal
from titra_service.store.tables import decisions


class Record(Struct, gc=False):
    """A row of `decisions`."""

    id: str
    time: datetime
    caller: str
    channel: str
    request_id: str
    clinician: str | None
    patient: str | None
    idempotency_key: str | None
    model: str
    version: str
    digest: str
    stay_id: str
    windows: int
    first_eligible: int
    action: int
    candidate: int
    state: int
    reasons: int
    value: float | None
    silent: bool
    answer: str
    inputs: bytes
    shadow_version: str | None = None
    shadow_action: int | None = None
    shadow_candidate: int | None = None
    shadow_reasons: int | None = None
    shadow_value: float | None = None


FIELDS = Record.__struct_fields__
RECORDS = sa.select(*(decisions.c[name] for name in FIELDS))
_ROWS_AT_ONCE = 32


def store(connection: sa.Connection, records: Sequence[Record]) -> list[Record | Refusal]:
    """Insert records. Where the idempotency key was used before, give the earlier record."""
    first = _by_key(connection, records)
    kept = [
        first.setdefault((record.caller, record.idempotency_key), record)
        if record.idempotency_key
        else record
        for record in records
    ]
    if new := [record for record, old in zip(records, kept, strict=True) if record is old]:
        _insert(connection, new)
    return [
        old if old is record or _same_question(old, record) else _reused()
        for record, old in zip(records, kept, strict=True)
    ]


def _insert(connection: sa.Connection, records: list[Record]) -> None:
    """SQLite's driver gives up the GIL for every statement, so each holds many rows."""
    if connection.dialect.name != "sqlite":
        connection.execute(decisions.insert(), list(map(asdict, records)))
        return
    stamps = {time: f"{time:%Y-%m-%d %H:%M:%S.%f}" for time in {r.time for r in records}}
    for start in range(0, len(records), _ROWS_AT_ONCE):
        some = records[start : start + _ROWS_AT_ONCE]
        cells = list(chain.from_iterable(map(astuple, some)))
        cells[FIELDS.index("time") :: len(FIELDS)] = [stamps[record.time] for record in some]
        connection.exec_driver_sql(_statement(len(some)), tuple(cells))


@cache
def _statement(rows: int) -> str:
    row = f"({', '.join('?' * len(FIELDS))})"
    return f"INSERT INTO decisions ({', '.join(FIELDS)}) VALUES {', '.join([row] * rows)}"


def _by_key(connection: sa.Connection, records: Sequence[Record]) -> dict[tuple[str, str], Record]:
    keys: dict[str, list[str]] = {}
    for record in records:
        if record.idempotency_key:
            keys.setdefault(record.caller, []).append(record.idempotency_key)
    return {
        (caller, row.idempotency_key): Record(*row)
        for caller, used in keys.items()
        for row in connection.execute(
            RECORDS.where(decisions.c.caller == caller, decisions.c.idempotency_key.in_(used))
        )
    }


def _same_question(old: Record, new: Record) -> bool:
    if (old.model, old.stay_id, old.windows) != (new.model, new.stay_id, new.windows):
        return False
    # A version with other features packs the same request differently.
    return old.inputs == new.inputs or len(old.inputs) != len(new.inputs)


def _reused() -> Refusal:
    return Refusal(422, "This key was already used for another request.", "Idempotency-Key")
