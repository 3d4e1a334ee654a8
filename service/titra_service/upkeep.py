"""What the service does unasked: follow the registry and the keys, run jobs, and purge."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from titra_service.batch.jobs import work_off
from titra_service.service import Service
from titra_service.store import audit, jobs
from titra_service.store.database import Unavailable

TIDY_SECONDS = 600
JOB_DAYS = 7
RETENTION = "(TITRA_RETENTION_DAYS)"

log = logging.getLogger("titra")


@asynccontextmanager
async def upkeep(service: Service) -> AsyncIterator[None]:
    """Each chore has its own loop, so that one that hangs holds up no other."""
    poll = service.settings.poll_seconds
    chores = [
        _repeat(partial(asyncio.to_thread, service.catalog.refresh), poll),
        _repeat(partial(asyncio.to_thread, service.keyring.refresh), poll),
        _repeat(partial(work_off, service), poll),
        _repeat(partial(_tidy, service), TIDY_SECONDS),
    ]
    running = asyncio.gather(*chores, return_exceptions=True)
    try:
        yield
    finally:
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            with suppress(Unavailable):
                await chore()
        except Exception:
            log.exception("A background task failed, and will run again")
        await asyncio.sleep(seconds)


async def _tidy(service: Service) -> None:
    database, days, now = service.database, service.settings.retention_days, datetime.now(UTC)
    await asyncio.to_thread(jobs.sweep, database, now - timedelta(min(JOB_DAYS, days or JOB_DAYS)))
    if days:
        # Whole days, so that the record of purges grows by a row a day.
        before = (now - timedelta(days)).replace(hour=0, minute=0, second=0, microsecond=0)
        await asyncio.to_thread(audit.record_purge, database, before, RETENTION)
        while await database.writing(audit.purge_some):
            pass
