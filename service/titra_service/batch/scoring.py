"""Items to results, in slices short enough for single requests to pass between them."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
from msgspec import UNSET

from titra.errors import TitraError
from titra_service.answers import Asker, Question
from titra_service.batch.formats import Body, Faulty, Item, Limits, items_of
from titra_service.batch.results import rendered
from titra_service.catalog import Served
from titra_service.desk import BULK_THREADS, Desk
from titra_service.messages import Result
from titra_service.problems import Refusal, problem_of
from titra_service.settings import Settings
from titra_service.stays import Stay

BUSY_SLICE, QUIET_SLICE = (0.002, 500), (0.02, 6_000)
"""The seconds of reading and the windows at which a slice ends."""
_PART = 500
_EXPLAINED_WINDOWS = 30
"""What an explanation costs, in windows."""


def error_line(error: TitraError, stay_id: str | None = None) -> bytes:
    return msgspec.json.encode(Result(error=problem_of(error), stay_id=stay_id or UNSET)) + b"\n"


@dataclass
class BatchScorer:
    desk: Desk
    model: Served
    asker: Asker
    explain: bool = False
    key: str | None = None
    """An item's idempotency key is this with its place, so a retry must keep the order."""

    async def answer(self, body: Body, sent: str, wanted: str, limits: Limits) -> bytes:
        """A whole batch, from one format to another."""
        task = self.model.bundle.task
        items = await asyncio.to_thread(lambda: list(items_of(body, sent, task, limits)))
        lines = await self.lines(items)
        parts = (b"".join(lines[start : start + _PART]) for start in range(0, len(lines), _PART))
        return await asyncio.to_thread(b"".join, rendered(parts, wanted))

    async def lines(self, items: Sequence[Item], first: int = 0) -> list[bytes]:
        """A line of JSON for each item. `first` is the place of the first within its batch."""
        waiting, found = enumerate(items, first), dict[int, bytes]()

        async def work() -> None:
            while await self.desk.bulk(self._slice, waiting, found):
                pass

        workers = [work() for _ in range(BULK_THREADS if len(items) > 64 else 1)]
        for failure in await asyncio.gather(*workers, return_exceptions=True):
            if failure:
                raise failure
        return [found[place] for place in range(first, first + len(items))]

    def _slice(self, waiting: Iterator[tuple[int, Item]], found: dict[int, bytes]) -> bool:
        """Score the next items. Whether there may be more."""
        seconds, room = QUIET_SLICE if self.desk.quiet else BUSY_SLICE
        due, questions, more = time.perf_counter() + seconds, {}, False
        for place, item in waiting:
            if isinstance(stay := self._read(item), bytes):
                found[place] = stay
            else:
                key = self.key and f"{self.key}\n{place}"
                questions[place] = Question(stay, self.asker, self.explain, key)
                room -= stay.windows + 2 + self.explain * _EXPLAINED_WINDOWS
            if more := room <= 0 or time.perf_counter() > due:
                break
        outcomes = self.desk.settle(self.model, list(questions.values())) if questions else []
        for (place, question), outcome in zip(questions.items(), outcomes, strict=True):
            if isinstance(outcome, TitraError):
                found[place] = error_line(outcome, question.stay.stay_id)
            else:
                found[place] = b'{"decision":%b}\n' % outcome.answer.encode()
        return more

    def _read(self, item: Item) -> Stay | bytes:
        if isinstance(item, Stay):
            return item
        if isinstance(item, Faulty):
            return error_line(item.error, item.stay_id)
        try:
            return self.model.reader.read(item)
        except TitraError as error:
            return error_line(error)


class Room:
    """Limits the batches in hand, and the bytes of those that are held in memory."""

    def __init__(self, settings: Settings) -> None:
        self._batches, self._bytes = settings.max_batches, 2 * settings.max_batch_bytes

    @contextmanager
    def seat(self) -> Iterator[bytearray]:
        """An empty body to `fill`."""
        if not self._batches:
            raise _full()
        body = bytearray()
        self._batches -= 1
        try:
            yield body
        finally:
            self._batches += 1
            self._bytes += len(body)

    async def fill(self, body: bytearray, chunks: AsyncIterator[bytes]) -> None:
        async for chunk in chunks:
            if len(chunk) > self._bytes:
                raise _full()
            body += chunk
            self._bytes -= len(chunk)


def _full() -> Refusal:
    return Refusal(503, "Too many batches are running. Try again, or submit a job.")
