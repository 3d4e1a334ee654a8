"""Format 1. A released migration is never edited: add the next number."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0001", None

TYPES: dict[str, Any] = {
    # On PostgreSQL, ids sort by time only under the C collation, which is also the fastest.
    "text": sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
    "int": sa.Integer(),
    "bigint": sa.BigInteger(),
    "real": sa.Double(),
    "bool": sa.Boolean(),
    "bytes": sa.LargeBinary(),
    "time": sa.DateTime(timezone=True),
}

# Each column is name:type, text if no type is given. `*` marks the primary key and `?` allows null.
# SQLite reads a row from its start, so the bulky columns go last.
TABLES = {
    "decisions": """id* time:time caller channel request_id clinician? patient? idempotency_key?
        model version digest stay_id windows:int first_eligible:int action:int candidate:int
        state:int reasons:int value?:real silent:bool shadow_version? shadow_action?:int
        shadow_candidate?:int shadow_reasons?:int shadow_value?:real answer inputs:bytes""",
    "feedback": "id* decision_id time:time caller outcome reason? comment? occurred?:time",
    "purges": "id* time:time caller before:time before_id decisions:bigint",
    "api_keys": "name* sha256 scopes rate_limit?:real created:time revoked?:time",
    "jobs": """id* time:time caller model version media_type status done:int errors:int tries:int
        idempotency_key? problem? held_until:real""",
    "job_parts": "job_id* kind* number*:int data:bytes",
    "cards": "decision_id* model stay_id window:int action:int withheld? created:time",
    "tokens_seen": "digest* expires:real",
}


def upgrade() -> None:
    for name, columns in TABLES.items():
        op.create_table(name, *map(_column, columns.split()))
    op.create_index("decisions_by_stay", "decisions", ["stay_id"])
    keyed = sa.text("idempotency_key IS NOT NULL")
    op.create_index(
        "decisions_by_key",
        "decisions",
        ["caller", "idempotency_key"],
        unique=True,
        sqlite_where=keyed,
        postgresql_where=keyed,
    )
    op.create_index("feedback_by_decision", "feedback", ["decision_id"])
    op.create_index("cards_by_window", "cards", ["model", "stay_id", "window"])
    op.create_index("tokens_by_expiry", "tokens_seen", ["expires"])
    _append_only()


def _column(written: str) -> sa.Column[Any]:
    name, _, kind = written.partition(":")
    key, optional = "*" in name, "?" in name
    return sa.Column(name.rstrip("*?"), TYPES[kind or "text"], primary_key=key, nullable=optional)


def _append_only() -> None:
    """No record can be changed, and only one that a recorded purge covers can be deleted."""
    kept = "NOT EXISTS (SELECT 1 FROM purges WHERE before_id > OLD.{})"
    rules = {
        "decisions": kept.format("id"),
        "feedback": kept.format("decision_id"),
        "purges": "true",
    }
    message = "'the audit store is append-only'"
    for table, rule in rules.items():
        if op.get_bind().dialect.name == "sqlite":
            refuse = f"BEGIN SELECT RAISE(ABORT, {message}); END"
            op.execute(f"CREATE TRIGGER {table}_update BEFORE UPDATE ON {table} {refuse}")
            op.execute(
                f"CREATE TRIGGER {table}_delete BEFORE DELETE ON {table} WHEN {rule} {refuse}"
            )
        else:
            op.execute(
                f"CREATE FUNCTION keep_{table}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                f"IF TG_OP <> 'DELETE' OR {rule} THEN RAISE integrity_constraint_violation "
                f"USING MESSAGE = {message}; END IF; RETURN OLD; END $$"
            )
            keep = f"EXECUTE FUNCTION keep_{table}()"
            op.execute(
                f"CREATE TRIGGER rows BEFORE UPDATE OR DELETE ON {table} FOR EACH ROW {keep}"
            )
            op.execute(f"CREATE TRIGGER whole BEFORE TRUNCATE ON {table} {keep}")
