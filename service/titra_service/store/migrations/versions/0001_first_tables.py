"""Format 1. A released migration is never edited: add the next number."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0001", None

TEXT, INTEGER, REAL, BYTES = sa.Text(), sa.Integer(), sa.Double(), sa.LargeBinary()
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _decisions()
    _table(
        "feedback",
        ["id"],
        dict(id=TEXT, decision_id=TEXT, time=TIME, caller=TEXT, outcome=TEXT),
        dict(reason=TEXT, comment=TEXT, occurred=TIME),
    )
    op.create_index("feedback_by_decision", "feedback", ["decision_id"])
    _table(
        "purges",
        ["id"],
        dict(
            id=TEXT, time=TIME, caller=TEXT, before=TIME, before_id=TEXT, decisions=sa.BigInteger()
        ),
    )
    _table(
        "api_keys",
        ["name"],
        dict(name=TEXT, sha256=TEXT, scopes=TEXT, created=TIME),
        dict(rate_limit=REAL, revoked=TIME),
    )
    _table(
        "jobs",
        ["id"],
        dict(id=TEXT, time=TIME, caller=TEXT, model=TEXT, version=TEXT, media_type=TEXT)
        | dict(status=TEXT, done=INTEGER, errors=INTEGER, held_until=REAL),
        dict(problem=TEXT),
    )
    _table(
        "job_parts",
        ["job_id", "kind", "number"],
        dict(job_id=TEXT, kind=TEXT, number=INTEGER, data=BYTES),
    )
    _table(
        "cards",
        ["decision_id"],
        dict(
            decision_id=TEXT, model=TEXT, stay_id=TEXT, window=INTEGER, action=INTEGER, created=TIME
        ),
        dict(withheld=TEXT),
    )
    op.create_index("cards_by_window", "cards", ["model", "stay_id", "window"])
    _table("tokens_seen", ["digest"], dict(digest=TEXT, expires=REAL))
    op.create_index("tokens_by_expiry", "tokens_seen", ["expires"])
    _append_only()


def _decisions() -> None:
    who: dict[str, Any] = dict(id=TEXT, time=TIME, caller=TEXT, channel=TEXT, request_id=TEXT)
    what = dict(model=TEXT, version=TEXT, digest=TEXT, stay_id=TEXT, silent=sa.Boolean())
    counts = ("windows", "first_eligible", "action", "candidate", "state", "reasons")
    _table(
        "decisions",
        ["id"],
        who | what | dict.fromkeys(counts, INTEGER) | dict(answer=TEXT, inputs=BYTES),
        dict(clinician=TEXT, patient=TEXT, idempotency_key=TEXT, value=REAL, shadow_value=REAL)
        | dict(shadow_version=TEXT, shadow_action=INTEGER)
        | dict(shadow_candidate=INTEGER, shadow_reasons=INTEGER),
    )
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


def _table(
    name: str, key: list[str], required: dict[str, Any], optional: dict[str, Any] | None = None
) -> None:
    types = required | (optional or {})
    # SQLite reads a row from its start, so the bulky columns go last.
    order = sorted(types, key=lambda column: column in ("answer", "inputs", "data"))
    columns = [
        sa.Column(column, types[column], nullable=column not in required) for column in order
    ]
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key))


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
