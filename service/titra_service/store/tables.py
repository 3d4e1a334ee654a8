"""The tables as they are today. A change here needs a migration, and a test compares the two."""

import os
import time
from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)


class Moment(TypeDecorator[datetime]):
    """A time in UTC, on a database with or without time zones."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


def new_ids(count: int) -> list[str]:
    """Version 7 UUIDs, which sort by the time they were made and then by their place here."""
    milliseconds, rest = divmod(time.time_ns(), 1_000_000)
    stem, noise = (
        f"{_stem(milliseconds)}-7{rest * 4096 // 1_000_000:03x}",
        os.urandom(6 * count).hex(),
    )
    return [f"{stem}-{0x8000 | i % 0x4000:x}-{noise[12 * i : 12 * i + 12]}" for i in range(count)]


def first_id_at(moment: datetime) -> str:
    """Text that sorts before every id made from this time on, and after every earlier one."""
    return _stem(max(0, int(moment.timestamp() * 1000)))


def _stem(milliseconds: int) -> str:
    return f"{milliseconds >> 16:08x}-{milliseconds & 0xFFFF:04x}"


metadata = MetaData()

decisions = Table(
    "decisions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("time", Moment, nullable=False),
    Column("caller", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("request_id", Text, nullable=False),
    Column("clinician", Text),
    Column("patient", Text),
    Column("idempotency_key", Text),
    Column("model", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("stay_id", Text, nullable=False),
    Column("windows", Integer, nullable=False),
    Column("first_eligible", Integer, nullable=False),
    # What the model decided, shown or not; -1 stands for no action or state.
    Column("action", Integer, nullable=False),
    Column("candidate", Integer, nullable=False),
    Column("state", Integer, nullable=False),
    Column("reasons", Integer, nullable=False),
    Column("value", Double),
    Column("silent", Boolean, nullable=False),
    Column("shadow_version", Text),
    Column("shadow_action", Integer),
    Column("shadow_candidate", Integer),
    Column("shadow_reasons", Integer),
    Column("shadow_value", Double),
    Column("answer", Text, nullable=False),
    # Little-endian float32, a row per window: the task's columns, then its treatments.
    Column("inputs", LargeBinary, nullable=False),
    Index("decisions_by_stay", "stay_id"),
    Index(
        "decisions_by_key",
        "caller",
        "idempotency_key",
        unique=True,
        sqlite_where=text("idempotency_key IS NOT NULL"),
        postgresql_where=text("idempotency_key IS NOT NULL"),
    ),
)

feedback = Table(
    "feedback",
    metadata,
    Column("id", Text, primary_key=True),
    Column("decision_id", Text, nullable=False),
    Column("time", Moment, nullable=False),
    Column("caller", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("reason", Text),
    Column("comment", Text),
    Column("occurred", Moment),
    Index("feedback_by_decision", "decision_id"),
)

purges = Table(
    "purges",
    metadata,
    Column("id", Text, primary_key=True),
    Column("time", Moment, nullable=False),
    Column("caller", Text, nullable=False),
    Column("before", Moment, nullable=False),
    Column("before_id", Text, nullable=False),
    Column("decisions", BigInteger, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("sha256", Text, nullable=False),
    Column("scopes", Text, nullable=False),
    Column("rate_limit", Double),
    Column("created", Moment, nullable=False),
    Column("revoked", Moment),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("time", Moment, nullable=False),
    Column("caller", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("done", Integer, nullable=False),
    Column("errors", Integer, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("idempotency_key", Text),
    Column("problem", Text),
    Column("held_until", Double, nullable=False),
)

job_parts = Table(
    "job_parts",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

cards = Table(
    "cards",
    metadata,
    Column("decision_id", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("stay_id", Text, nullable=False),
    Column("window", Integer, nullable=False),
    Column("action", Integer, nullable=False),
    Column("withheld", Text),
    Column("created", Moment, nullable=False),
    Index("cards_by_window", "model", "stay_id", "window"),
)

tokens_seen = Table(
    "tokens_seen",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("expires", Double, nullable=False),
    Index("tokens_by_expiry", "expires"),
)
