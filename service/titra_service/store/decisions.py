"""Writing decisions, once each."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import astuple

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
_INTO = f"decisions ({', '.join(FIELDS)})"
_INSERT = f"INSERT INTO {_INTO} VALUES ({', '.join('?' * len(FIELDS))})"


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
    """Each driver's bulk path: several times as fast as binding a dict per row."""
    rows: list[tuple[Any, ...]] = list(map(astuple, records))
    if connection.dialect.name == "sqlite":
        stamps = {time: f"{time:%Y-%m-%d %H:%M:%S.%f}" for time in {row[1] for row in rows}}
        connection.exec_driver_sql(_INSERT, [(row[0], stamps[row[1]], *row[2:]) for row in rows])
    else:
        connection.execute(
            decisions.insert(), [dict(zip(FIELDS, row, strict=True)) for row in rows]
        )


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
