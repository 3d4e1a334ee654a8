"""Connections, transactions and migrations."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc

from titra_service.problems import Refusal, SetupError

_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x7469747261
_UNWELL_SECONDS = 2.0
_SQLITE = ("page_size=16384", "journal_mode=WAL", "synchronous=FULL", "secure_delete=FAST")
_POSTGRESQL = {
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "options": "-c synchronous_commit=on -c timezone=UTC -c lock_timeout=10s",
}

log = logging.getLogger("titra")


class Unavailable(Refusal):
    def __init__(self, cause: str) -> None:
        super().__init__(503, "The audit store is unavailable, so nothing was answered. Try again.")
        self.cause = cause


class Database:
    def __init__(self, url: str, *, create: bool = True) -> None:
        """Open the store and bring it up to this release's format."""
        self.engine = _engine(url, create)
        self.sqlite = self.engine.dialect.name == "sqlite"
        # SQLite has one writer, and a lock hands over sooner than its own sleep-and-retry.
        self._writer: AbstractContextManager[Any] = (
            threading.Lock() if self.sqlite else nullcontext()
        )
        self._failed = -_UNWELL_SECONDS
        try:
            self._migrate()
        except Unavailable as error:
            self.close()
            raise SetupError(f"The audit store cannot be opened: {error.cause}") from None

    @property
    def well(self) -> bool:
        return time.monotonic() - self._failed > _UNWELL_SECONDS

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._watched(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, which is on disk once the block ends."""
        with self._writer, self._watched(), self.engine.begin() as connection:
            yield connection

    async def reading[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """`work(connection, *arguments)`, off the event loop."""
        return await asyncio.to_thread(_within, self.read, work, arguments)

    async def writing[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """`work(connection, *arguments)` in one transaction, off the event loop."""
        return await asyncio.to_thread(_within, self.write, work, arguments)

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except exc.IntegrityError, exc.DataError:
            raise
        except (exc.DBAPIError, exc.TimeoutError) as error:
            # Later lines of a driver's message can quote the row.
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            if self.well:
                log.error("The audit store failed: %s", cause)
            self._failed = time.monotonic()
            raise Unavailable(cause) from None

    def _migrate(self) -> None:
        known = sorted(path.name[:4] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))
        with self.read() as connection:
            found = None
            if sa.inspect(connection).has_table("alembic_version"):
                found = connection.exec_driver_sql(
                    "SELECT version_num FROM alembic_version"
                ).scalar()
        if found == known[-1]:
            return
        if found and found not in known:
            raise Unavailable("its format is not one that this release knows. Upgrade Titra.")
        from alembic import command, config

        with self.write() as connection:
            # Replicas that start together take turns.
            lock = f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.sqlite else lock)
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(settings, "head")


def _within[Result](
    scope: Callable[[], AbstractContextManager[sa.Connection]],
    work: Callable[..., Result],
    arguments: tuple[Any, ...],
) -> Result:
    with scope() as connection:
        return work(connection, *arguments)


def _engine(address: str, create: bool) -> sa.Engine:
    forms = "sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE"
    try:
        url = sa.make_url(address)
    except exc.ArgumentError, ValueError:
        raise SetupError(f"Write TITRA_DATABASE_URL as {forms}.") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        options = {name: value for name, value in _POSTGRESQL.items() if name not in url.query}
        url = url.set(drivername="postgresql+psycopg")
        return sa.create_engine(url, connect_args=options, hide_parameters=True, pool_timeout=5)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:") or url.query:
        raise SetupError(f"TITRA_DATABASE_URL must name a lasting database: {forms}.")
    path = Path(str(url.database))
    if not path.exists():
        if not create:
            raise SetupError(f"There is no audit store at {path}. Set TITRA_DATABASE_URL.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    engine = sa.create_engine(url.set(drivername="sqlite"), hide_parameters=True)
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: Any, _: object) -> None:
    for pragma in _SQLITE:
        connection.execute(f"PRAGMA {pragma}")
