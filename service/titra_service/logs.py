"""JSON lines on standard error, written by a thread so that a slow reader stalls no request."""

import logging
import sys
import threading
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import msgspec

BACKLOG = 20_000
FLUSH_SECONDS = 0.1


class RequestLine(msgspec.Struct, gc=False):
    time: datetime
    request_id: str
    caller: str | None
    method: str
    route: str
    status: int
    milliseconds: float
    level: str = "info"
    message: str = "request"


request_lines: deque[object] = deque(maxlen=BACKLOG)
"""These bypass `logging`, whose records cost a tenth of a whole request."""


@contextmanager
def json_logs() -> Iterator[None]:
    handler, root = _JsonLog(), logging.getLogger()
    root.addHandler(handler)
    logging.getLogger("titra").setLevel(logging.INFO)
    try:
        yield
    finally:
        root.removeHandler(handler)
        handler.close()


class _JsonLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[object] = deque(maxlen=BACKLOG)
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._write, name="log", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
        }
        if request_id := getattr(record, "request_id", None):
            line["request_id"] = request_id
        if record.exc_info and record.exc_info[0]:
            # An exception's own message can quote a patient's values, so it is left out.
            frames = traceback.extract_tb(record.exc_info[2])
            line["error"] = record.exc_info[0].__name__
            line["trace"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
        self._lines.append(line)

    def close(self) -> None:
        self._closing.set()
        self._writer.join(2)
        super().close()

    def _write(self) -> None:
        encoder, queues = msgspec.json.Encoder(), (self._lines, request_lines)
        while not self._closing.wait(FLUSH_SECONDS) or any(queues):
            if lines := [queue.popleft() for queue in queues for _ in range(len(queue))]:
                with suppress(OSError, ValueError):
                    sys.stderr.write(encoder.encode_lines(lines).decode())
                    sys.stderr.flush()
