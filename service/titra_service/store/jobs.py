"""Jobs, with their input and results, so that any replica can finish what another began."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa

from titra_service.problems import Refusal
from titra_service.store.database import Database
from titra_service.store.tables import job_parts, jobs, new_ids

Row = sa.Row[Any]
Kind = Literal["input", "result"]

LEASE_SECONDS = 10.0
"""A running job that has not been heard of for this long is taken over."""
ABANDONED_SECONDS = 600
_UNFINISHED = jobs.c.status.in_(["queued", "running"])


def create(connection: sa.Connection, most: int, **about: str | None) -> str:
    """A job that is still receiving its input."""
    waiting = sa.select(sa.func.count()).where(_UNFINISHED | (jobs.c.status == "receiving"))
    if connection.execute(waiting).scalar_one() >= most:
        raise Refusal(503, f"{most} jobs are waiting already. Try again later.")
    (job_id,) = new_ids(1)
    begun = {"time": datetime.now(UTC), "status": "receiving", "held_until": time.time()}
    connection.execute(jobs.insert().values(id=job_id, done=0, errors=0, tries=0, **begun, **about))
    return job_id


def add_input(connection: sa.Connection, job_id: str, number: int, data: bytes, last: bool) -> None:
    if not change(
        connection, job_id, status="queued" if last else "receiving", held_until=time.time()
    ):
        raise Refusal(409, "The job was deleted before its input was complete.")
    _add_part(connection, job_id, "input", number, data)


def add_results(connection: sa.Connection, job_id: str, first: int, lines: list[bytes]) -> bool:
    """Whether these were the next results. If not, the job was deleted or is another's by now."""
    progress = {
        "done": first + len(lines),
        "errors": jobs.c.errors + sum(line.startswith(b'{"error"') for line in lines),
        "held_until": time.time() + LEASE_SECONDS,
    }
    if ours := change(connection, job_id, jobs.c.done == first, _UNFINISHED, tries=0, **progress):
        _add_part(connection, job_id, "result", first, b"".join(lines))
    return ours


def find(connection: sa.Connection, job_id: str, caller: str | None = None) -> Row:
    """A job; with `caller`, only one of theirs."""
    query = jobs.select().where(jobs.c.id == job_id, *([jobs.c.caller == caller] if caller else []))
    if "\0" in job_id or not (job := connection.execute(query).first()):
        raise Refusal(404, "There is no such job.", "job_id")
    return job


def unheld(connection: sa.Connection) -> Row | None:
    query = jobs.select().where(_UNFINISHED, jobs.c.held_until <= time.time())
    return connection.execute(query.order_by(jobs.c.id).limit(1)).first()


def claim(connection: sa.Connection, job: Row) -> bool:
    held = {"status": "running", "held_until": time.time() + LEASE_SECONDS, "tries": job.tries + 1}
    return change(connection, job.id, _UNFINISHED, jobs.c.held_until == job.held_until, **held)


def release(connection: sa.Connection, job_id: str) -> None:
    """Put a job down for a cause that is not its own, so that it is taken up again at once."""
    change(connection, job_id, _UNFINISHED, held_until=0.0, tries=0)


def finish(connection: sa.Connection, job_id: str, problem: str | None = None) -> None:
    change(connection, job_id, _UNFINISHED, status="failed" if problem else "done", problem=problem)
    connection.execute(job_parts.delete().filter_by(job_id=job_id, kind="input"))


def change(connection: sa.Connection, job_id: str, *only_if: Any, **values: Any) -> bool:
    update = jobs.update().where(jobs.c.id == job_id, *only_if).values(values)
    return connection.execute(update).rowcount == 1


def parts(database: Database, job_id: str, kind: Kind) -> Iterator[bytes]:
    """In order, holding no connection in between."""
    its = sa.select(job_parts.c.number).filter_by(job_id=job_id, kind=kind)
    with database.read() as connection:
        numbers = connection.scalars(its.order_by(job_parts.c.number)).all()
    for number in numbers:
        with database.read() as connection:
            data = connection.scalar(
                its.with_only_columns(job_parts.c.data).filter_by(number=number)
            )
        if data is None:
            raise Refusal(404, "The job has been deleted.", "job_id")
        yield data


def delete(connection: sa.Connection, job_id: str) -> None:
    connection.execute(jobs.delete().where(jobs.c.id == job_id))
    connection.execute(job_parts.delete().where(job_parts.c.job_id == job_id))


def sweep(database: Database, before: datetime) -> None:
    """Delete the jobs submitted before a time, and uploads that were never finished."""
    silent = jobs.c.held_until < time.time() - ABANDONED_SECONDS
    stale = (jobs.c.time < before) | ((jobs.c.status == "receiving") & silent)
    with database.read() as connection:
        found = connection.scalars(sa.select(jobs.c.id).where(stale)).all()
    for job_id in found:
        with database.write() as connection:
            delete(connection, job_id)


def _add_part(connection: sa.Connection, job_id: str, kind: Kind, number: int, data: bytes) -> None:
    connection.execute(
        job_parts.insert().values(job_id=job_id, kind=kind, number=number, data=data)
    )
