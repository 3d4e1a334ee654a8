"""Taking a large batch in, and working through it in the background.

Each item has an idempotency key, so work that is done again after a crash is recorded only once.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from itertools import islice

from titra.errors import TitraError
from titra.task import Task
from titra_service.answers import Asker
from titra_service.batch.formats import Item, Limits, items_of
from titra_service.batch.scoring import BatchScorer
from titra_service.service import Service
from titra_service.settings import MIB
from titra_service.store import jobs
from titra_service.store.database import Unavailable

INPUT_PART = MIB
RESULT_PART = 1_000
MOST_TRIES = 5
"""A job that is cut short this often with no progress in between may itself be the cause."""

log = logging.getLogger("titra")


async def submit(service: Service, chunks: AsyncIterator[bytes], **about: str | None) -> str:
    """Store a job's input, and give its id once all of it is on disk."""
    database, held, number = service.database, bytearray(), 0
    job_id = await database.writing(lambda c: jobs.create(c, service.settings.max_batches, **about))
    try:
        async for chunk in chunks:
            held += chunk
            if len(held) >= INPUT_PART:
                await database.writing(jobs.add_input, job_id, number, bytes(held), False)
                held, number = bytearray(), number + 1
        await database.writing(jobs.add_input, job_id, number, bytes(held), True)
    except TitraError:
        with suppress(Unavailable):
            await database.writing(jobs.delete, job_id)
        raise
    return job_id


async def work_off(service: Service) -> None:
    """Run the jobs that nobody holds, oldest first."""
    database = service.database
    while job := await database.reading(jobs.unheld):
        if not await database.writing(jobs.claim, job):
            continue
        try:
            await _run(service, job)
        except Unavailable, asyncio.CancelledError:
            with suppress(Unavailable):
                await database.writing(jobs.release, job.id)
            raise
        except TitraError as error:
            await database.writing(jobs.finish, job.id, str(error).replace("\0", ""))


async def _run(service: Service, job: jobs.Row) -> None:
    if job.tries >= MOST_TRIES:
        raise TitraError(f"The job was cut short {MOST_TRIES} times in a row. Try smaller ones.")
    if job.model not in service.catalog.entries:
        await asyncio.to_thread(service.catalog.refresh)
    task = (await service.version(job.model, job.version)).bundle.task
    items, done = await asyncio.to_thread(_remaining, service, job, task), job.done
    asker, key = Asker(job.caller, "job", job.id), job.idempotency_key or f"\n{job.id}"
    while part := await asyncio.to_thread(lambda: list(islice(items, RESULT_PART))):
        # Looked up each time, so that a trial that goes silent does so in mid-job too.
        model = await service.version(job.model, job.version)
        lines = await BatchScorer(service.desk, model, asker, key=key).lines(part, done)
        if not await service.database.writing(jobs.add_results, job.id, done, lines):
            return
        done += len(part)
    await service.database.writing(jobs.finish, job.id)
    log.info("A job of %d items is done", done, extra={"request_id": job.id})


def _remaining(service: Service, job: jobs.Row, task: Task) -> Iterator[Item]:
    body, given = bytearray(), service.settings
    for part in jobs.parts(service.database, job.id, "input"):
        body += part
    limits = Limits(given.max_job_items, given.max_items, given.max_job_bytes, given.max_windows)
    return islice(items_of(body, job.media_type, task, limits), job.done, None)
