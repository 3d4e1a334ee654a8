"""NDJSON in and out at once.

Receiving, scoring and sending each run on their own. Scoring never waits for the caller to read,
because many clients read nothing until they have sent everything.
"""

import asyncio
from codecs import BOM_UTF8
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, suppress

from fastapi import Response
from starlette.types import Receive, Scope, Send

from titra.errors import TitraError
from titra_service.batch.formats import NDJSON, too_many
from titra_service.batch.scoring import BatchScorer, error_line
from titra_service.store.database import Unavailable

_CHUNKS_AHEAD = 32


class Streamed(Response):
    """A line out for each line in. A fault of the whole stream is its last line, or its status if
    nothing has been answered yet."""

    def __init__(
        self,
        scorer: BatchScorer,
        chunks: AsyncIterator[bytes],
        most: int,
        seat: AbstractContextManager[object],
    ) -> None:
        super().__init__()
        self._scorer, self._chunks, self._most, self._seat = scorer, chunks, most, seat
        self._received: asyncio.Queue[list[bytes] | Exception | None] = asyncio.Queue(_CHUNKS_AHEAD)
        self._scored: asyncio.Queue[bytes | Exception | None] = asyncio.Queue()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._seat:
            working = asyncio.gather(self._receive(), self._score())
            try:
                await self._send(send)
            finally:
                working.cancel()
                with suppress(asyncio.CancelledError):
                    await working

    async def _receive(self) -> None:
        try:
            count = 0
            async for lines in _lines_of(self._chunks):
                if lines := lines[: self._most + 1 - count]:
                    count += len(lines)
                    await self._received.put(lines if count <= self._most else lines[:-1])
                if count > self._most:
                    raise too_many(self._most)
            await self._received.put(None)
        except Exception as error:
            await self._received.put(error)

    async def _score(self) -> None:
        done = 0
        try:
            while True:
                parts = [await self._received.get()]
                parts += [self._received.get_nowait() for _ in range(self._received.qsize())]
                if items := [line for part in parts if isinstance(part, list) for line in part]:
                    self._scored.put_nowait(b"".join(await self._lines(items, done)))
                    done += len(items)
                if not isinstance(parts[-1], list):
                    return self._scored.put_nowait(parts[-1])
        except Exception as error:
            self._scored.put_nowait(error)

    async def _lines(self, items: list[bytes], done: int) -> list[bytes]:
        try:
            return await self._scorer.lines(items, done)
        except Unavailable as error:
            if not done:
                raise
            return [error_line(error)] * len(items)

    async def _send(self, send: Send) -> None:
        if isinstance(part := await self._scored.get(), Exception):
            raise part
        headers = [(b"content-type", NDJSON.encode())]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        while isinstance(part, bytes):
            await send({"type": "http.response.body", "body": part, "more_body": True})
            part = await self._scored.get()
        if part is not None and not isinstance(part, TitraError):
            raise part
        await send({"type": "http.response.body", "body": error_line(part) if part else b""})


async def _lines_of(chunks: AsyncIterator[bytes]) -> AsyncIterator[list[bytes]]:
    """The lines that each chunk completes, less the blank ones."""
    begun: list[bytes] = []
    async for chunk in chunks:
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0], begun = b"".join([*begun, whole[0]]), []
            yield _filled(whole)
        begun.append(rest)
    yield _filled([b"".join(begun)])


def _filled(lines: list[bytes]) -> list[bytes]:
    return [line for raw in lines if (line := raw.removeprefix(BOM_UTF8)) and not line.isspace()]
