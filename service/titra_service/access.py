"""Who is calling, what they may do, and how fast."""

import time
from dataclasses import dataclass

from titra_service.problems import Refusal
from titra_service.settings import Settings
from titra_service.store.database import Database
from titra_service.store.keys import SCOPES, Scope, fingerprint, list_keys

ROOT = "(TITRA_API_KEY)"
"""The audit store's name for the key in the settings. No stored key can have it."""


@dataclass
class Caller:
    name: str
    scopes: frozenset[str]
    rate_limit: float | None = None
    _due: float = 0.0

    def only_own(self) -> str | None:
        """Whose decisions and jobs this caller may see; None for everyone's."""
        return None if "audit" in self.scopes else self.name

    def spend(self) -> None:
        """Count a request against the rate limit, which allows a burst of one second's worth."""
        if self.rate_limit:
            now, cost = time.monotonic(), 1 / self.rate_limit
            due = max(self._due, now) + cost
            if due > now + max(1, cost) + 1e-6:
                raise Refusal(429, f"This key may make {self.rate_limit:g} requests a second.")
            self._due = due


class Keyring:
    """The active keys, held in memory so that checking one costs no query."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._rate_limit = database, settings.rate_limit
        self._given: dict[str, Caller] = {}
        self._stored: dict[str, Caller] = {}
        if settings.api_key:
            self.add_root(settings.api_key.get_secret_value())
        self.refresh()

    @property
    def configured(self) -> bool:
        """Whether there is any key, even a revoked one: revoking the last must not open a door."""
        return bool(self._given) or self._ever_stored

    def add_root(self, secret: str) -> None:
        self._given[fingerprint(secret.strip())] = Caller(ROOT, SCOPES, self._rate_limit)

    def refresh(self) -> None:
        with self._database.read() as connection:
            keys = list_keys(connection)
        self._ever_stored = bool(keys)
        self._stored = {
            key.sha256: self._stored.get(key.sha256)
            or Caller(key.name, frozenset(key.scopes.split()), key.rate_limit or self._rate_limit)
            for key in keys
            if not key.revoked
        }

    def admit(self, authorization: str | None, scope: Scope | None = None) -> Caller:
        """The caller behind an Authorization header, if they may make this request now."""
        scheme, _, secret = (authorization or "").partition(" ")
        hashed = fingerprint(secret.strip())
        caller = self._given.get(hashed) or self._stored.get(hashed)
        if caller is None or not secret.strip() or scheme.lower() != "bearer":
            raise Refusal(401, "Send a valid key, as `Authorization: Bearer KEY`.")
        if scope and scope not in caller.scopes:
            raise Refusal(403, f"This key lacks the `{scope}` scope.")
        caller.spend()
        return caller
