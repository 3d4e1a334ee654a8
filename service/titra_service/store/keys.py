"""Named API keys. Only a key's hash is stored."""

import hashlib
import re
import secrets
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, get_args

import sqlalchemy as sa

from titra.task import NAME
from titra_service.problems import Refusal
from titra_service.store.tables import api_keys

Scope = Literal["score", "audit", "admin"]
SCOPES = frozenset(get_args(Scope))


def new_secret() -> str:
    return f"titra_{secrets.token_urlsafe(32)}"


def fingerprint(secret: str) -> str:
    """Stored keys are 256 random bits, so a fast hash protects them."""
    return hashlib.sha256(secret.encode()).hexdigest()


def create_key(
    connection: sa.Connection, name: str, scopes: Iterable[str], rate_limit: float | None = None
) -> str:
    """Store a new key and return its secret."""
    if not re.fullmatch(NAME, name):
        raise Refusal(422, "A key's name has up to 64 letters, digits, '-' and '_'.")
    if set(scopes) - SCOPES:
        raise Refusal(422, f"The scopes are {', '.join(sorted(SCOPES))}.")
    if rate_limit is not None and not 0 < rate_limit < float("inf"):
        raise Refusal(422, "A rate limit is a number of requests a second above 0.")
    if connection.scalar(sa.select(api_keys.c.name).where(api_keys.c.name == name)):
        raise Refusal(409, f"The name `{name}` is taken. Audit records hold it, so it stays taken.")
    secret = new_secret()
    row = {"name": name, "sha256": fingerprint(secret), "scopes": " ".join(sorted(set(scopes)))}
    connection.execute(
        api_keys.insert().values(**row, rate_limit=rate_limit, created=datetime.now(UTC))
    )
    return secret


def revoke_key(connection: sa.Connection, name: str) -> None:
    active = api_keys.update().where(api_keys.c.name == name, api_keys.c.revoked.is_(None))
    if not connection.execute(active.values(revoked=datetime.now(UTC))).rowcount:
        raise Refusal(404, f"There is no active key named `{name}`.")


def list_keys(connection: sa.Connection) -> Sequence[sa.Row[Any]]:
    return connection.execute(api_keys.select().order_by(api_keys.c.name)).all()
