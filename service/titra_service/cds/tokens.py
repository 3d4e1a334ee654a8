"""The signed JWTs by which an EHR proves who it is."""

import asyncio
import hashlib
import json
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import httpx
import sqlalchemy as sa

from titra_service.cds.fetching import Budget, FetchError
from titra_service.cds.settings import CdsSettings, is_url
from titra_service.problems import Refusal, SetupError
from titra_service.settings import MIB
from titra_service.store.database import Database
from titra_service.store.tables import tokens_seen

ALGORITHMS = [f"{family}{bits}" for family in ("ES", "RS", "PS") for bits in (256, 384, 512)]
SKEW_SECONDS = 60
"""How far an issuer's clock may be ahead, and one replica's behind another's."""
LONGEST_SECONDS = 3600
KEYS_FRESH_SECONDS = 300
KEYS_STALE_SECONDS = 3600
KEYS_RETRY_SECONDS = 10

log = logging.getLogger("titra")


class KeySet:
    """An issuer's public keys. They are read again as they age, or if a token names a new one."""

    def __init__(self, source: str, transport: httpx.AsyncBaseTransport, seconds: float) -> None:
        self.source, self._transport, self._seconds = source, transport, seconds
        self._keys: dict[str, dict[str, Any]] = {}
        self._read = self._tried = -float("inf")
        self._reading = asyncio.Lock()
        if not is_url(source):
            try:
                _keys_in(Path(source).read_bytes())
            except (OSError, FetchError) as error:
                raise SetupError(f"The key set {source} cannot be read: {error}") from None

    async def key(self, name: str) -> dict[str, Any] | None:
        if name not in self._keys or time.monotonic() - self._read > KEYS_FRESH_SECONDS:
            async with self._reading:
                if time.monotonic() - self._tried > KEYS_RETRY_SECONDS:
                    await self._refresh()
        if time.monotonic() - self._read > KEYS_STALE_SECONDS:
            raise Refusal(503, "The issuer's keys cannot be read at present.")
        return self._keys.get(name)

    async def _refresh(self) -> None:
        try:
            if is_url(self.source):
                budget, headers = Budget(self._seconds, MIB), {"accept-encoding": "identity"}
                text = await budget.get(self._transport, httpx.URL(self.source), headers)
            else:
                text = Path(self.source).read_bytes()
            self._keys, self._read = _keys_in(text), time.monotonic()
        except (OSError, FetchError) as error:
            log.error("The key set %s cannot be read: %s", self.source, error)
        self._tried = time.monotonic()


class Tokens:
    def __init__(
        self, settings: CdsSettings, database: Database, transport: httpx.AsyncBaseTransport
    ) -> None:
        self._urls, self._database = settings.urls, database
        self._issuers = {
            issuer: KeySet(source, transport, settings.fetch_seconds)
            for issuer, source in settings.issuers.items()
        }

    async def issuer_of(self, token: str, paths: Sequence[str]) -> str:
        """The trusted issuer of a token that was made for one of these paths and is used once."""
        import jwt

        try:
            claims = await self._verified(token, [u + path for u in self._urls for path in paths])
            digest = hashlib.sha256(json.dumps([claims["iss"], claims["jti"]]).encode()).hexdigest()
            await self._database.writing(_spend, digest, claims["exp"] + SKEW_SECONDS)
        except (jwt.PyJWTError, sa.exc.IntegrityError, TypeError, ValueError) as error:
            reason = error if isinstance(error, _Refused) else type(error).__name__
            log.warning("A CDS Hooks token was refused: %s", reason)
            raise Refusal(401, "The token is not accepted.") from None
        return claims["iss"]

    async def _verified(self, token: str, audiences: list[str]) -> dict[str, Any]:
        import jwt

        unverified = jwt.decode_complete(token, options={"verify_signature": False})
        header, keys = unverified["header"], self._issuers.get(unverified["payload"].get("iss"))
        if keys is None:
            raise _Refused("its issuer is not in TITRA_CDS_ISSUERS")
        if header.get("alg") not in ALGORITHMS or str(header.get("typ")).upper() != "JWT":
            raise _Refused("its header lacks an asymmetric `alg`, or `typ`")
        if is_url(keys.source) and header.get("jku", keys.source) != keys.source:
            raise _Refused("its `jku` is not the issuer's key set")
        key = await keys.key(header.get("kid"))
        if key is None or key.get("alg", header["alg"]) != header["alg"]:
            raise _Refused("the issuer has no key for its `kid` and `alg`")
        claims = jwt.decode(
            token,
            jwt.PyJWK(key, header["alg"]),
            ALGORITHMS,
            {"require": ["iss", "aud", "exp", "iat", "jti"], "enforce_minimum_key_length": True},
            audience=audiences,
            leeway=SKEW_SECONDS,
        )
        if not 0 < claims["exp"] - time.time() <= LONGEST_SECONDS + SKEW_SECONDS:
            raise _Refused("it has expired, or would last over an hour")
        return claims


class _Refused(ValueError):
    """Its message is Titra's own, so it may be logged."""


def _spend(connection: sa.Connection, digest: str, expires: float) -> None:
    """The primary key refuses a second use, whichever replica sees it."""
    connection.execute(tokens_seen.insert().values(digest=digest, expires=expires))
    old = sa.select(tokens_seen.c.digest).where(tokens_seen.c.expires < time.time())
    expired = old.limit(100).with_for_update(skip_locked=True)
    connection.execute(tokens_seen.delete().where(tokens_seen.c.digest.in_(expired)))


def _keys_in(text: bytes) -> dict[str, dict[str, Any]]:
    try:
        keys = json.loads(text)["keys"]
        return {key["kid"]: key for key in keys if "kid" in key and key.get("use", "sig") == "sig"}
    except ValueError, LookupError, TypeError, AttributeError:
        raise FetchError("it is not a JWK set") from None
