"""Scores and records. No answer leaves before its record is committed.

Whatever single questions are waiting are scored together, and one thread commits them as a group,
with no timer. Batches come in short slices, which take turns on that thread while single questions
are arriving and use more threads while none are.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from sqlalchemy.exc import IntegrityError

from titra.errors import TitraError
from titra_service.answers import Question, answer
from titra_service.catalog import Served
from titra_service.metrics import Metrics
from titra_service.problems import Refusal
from titra_service.store.database import Database, Unavailable
from titra_service.store.decisions import Record, store

Outcome = Record | TitraError
_Waiting = tuple[Served, Question, "asyncio.Future[Outcome]"]

BULK_THREADS = 2
QUIET_SECONDS = 0.25
GROUP = 256
FEW_WINDOWS = 1000
"""Up to this many are scored on the event loop: a thread would lose more time over the GIL."""

log = logging.getLogger("titra")


class Desk:
    def __init__(self, database: Database, metrics: Metrics, max_queue: int) -> None:
        self._database, self._metrics, self._max_queue = database, metrics, max_queue
        self._thread = ThreadPoolExecutor(1, "desk")
        self._pool = ThreadPoolExecutor(BULK_THREADS, "bulk")
        self._turns, self._slots = asyncio.Lock(), asyncio.Semaphore(BULK_THREADS)
        self._waiting: list[_Waiting] = []
        self._draining: asyncio.Task[None] | None = None
        self._last_single = 0.0
        metrics.queue.set_function(lambda: len(self._waiting))

    @property
    def quiet(self) -> bool:
        """Whether no single question has come lately."""
        return time.monotonic() - self._last_single > QUIET_SECONDS

    async def ask(self, model: Served, question: Question) -> Record:
        if len(self._waiting) >= self._max_queue:
            raise Refusal(503, "Too many requests are waiting. Try again.")
        future: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._waiting.append((model, question, future))
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        outcome = await future
        if isinstance(outcome, TitraError):
            raise outcome
        return outcome

    async def bulk[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run one short slice of a large piece of work without holding up single questions."""
        loop = asyncio.get_running_loop()
        async with self._slots:
            if self.quiet:
                return await loop.run_in_executor(self._pool, work, *arguments)
            async with self._turns:
                return await loop.run_in_executor(self._thread, work, *arguments)

    def settle(
        self, model: Served, questions: Sequence[Question], records: list[Record] | None = None
    ) -> list[Outcome]:
        """Score, unless the `records` are given, and commit. A question that fails takes no other
        with it; only an unavailable store fails them all."""
        try:
            records = records or answer(model, questions)
            outcomes = self._commit(records)
        except Unavailable:
            raise
        except Exception:
            if len(questions) > 1:
                return [self.settle(model, [question])[0] for question in questions]
            log.exception("A request could not be answered")
            return [Refusal(500, "This request could not be answered.")]
        self._metrics.count(
            [new for new, kept in zip(records, outcomes, strict=True) if new is kept]
        )
        return list(outcomes)

    def close(self) -> None:
        self._thread.shutdown()
        self._pool.shutdown()

    def _commit(self, records: list[Record]) -> list[Record | Refusal]:
        try:
            with self._database.write() as connection:
                return store(connection, records)
        except IntegrityError:  # another replica has just used one of the idempotency keys
            with self._database.write() as connection:
                return store(connection, records)

    async def _drain(self) -> None:
        try:
            while self._waiting:
                group, self._waiting = self._waiting[:GROUP], self._waiting[GROUP:]
                self._last_single = time.monotonic()
                by_model: dict[Served, list[_Waiting]] = {}
                for waiting in group:
                    by_model.setdefault(waiting[0], []).append(waiting)
                for model, asked in by_model.items():
                    _, questions, futures = zip(*asked, strict=True)
                    outcomes = await self._round(model, questions)
                    for future, outcome in zip(futures, outcomes, strict=True):
                        if not future.cancelled():
                            future.set_result(outcome)
        finally:
            self._draining = None

    async def _round(self, model: Served, questions: Sequence[Question]) -> list[Outcome]:
        records = None
        if sum(question.stay.windows for question in questions) <= FEW_WINDOWS:
            with suppress(Exception):  # `settle` meets it again, and finds the question at fault
                records = answer(model, questions)
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._thread, self.settle, model, questions, records)
        except Unavailable as error:
            return [Unavailable(error.cause) for _ in questions]
