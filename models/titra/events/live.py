"""One running stay's events to the windows that have finished by a decision's time."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from math import nan
from typing import NamedTuple, Protocol

import numpy as np

from titra import cells
from titra.arrays import Floats, Ints
from titra.clock import DAY, as_datetime, instant
from titra.errors import DataError
from titra.events.codebook import Codebook, Kind
from titra.events.grid import Grid, step_of
from titra.events.table import Events, Stays
from titra.events.windowing import window_events
from titra.ledger import Ledger
from titra.schema import did_you_mean
from titra.task import Source, Task
from titra.windows import MOST_WINDOWS, Windows

Value = float | str | None


class Event(NamedTuple):
    time: datetime
    code: str
    value: Value
    unit: str | None = None
    end_time: datetime | None = None
    available_time: datetime | None = None


class EventLike(Protocol):
    """Anything with the attributes of an `Event`."""

    @property
    def time(self) -> datetime: ...
    @property
    def code(self) -> str: ...
    @property
    def value(self) -> Value: ...
    @property
    def unit(self) -> str | None: ...
    @property
    def end_time(self) -> datetime | None: ...
    @property
    def available_time(self) -> datetime | None: ...


def window_stay(
    task: Task,
    start: datetime,
    decision_time: datetime,
    events: Sequence[EventLike],
    static: Mapping[str, Value],
    treatments_recorded: bool,
    eligible_from: datetime | None = None,
) -> tuple[Windows, Ledger]:
    """The finished windows, and an account of what was set aside, which holds no values.

    Before the first window has finished there is one, cut short, on which a policy defers.
    """
    book, ledger, zone = Codebook.of(task), Ledger(), task.timezone
    begun, now = instant(start, zone), instant(decision_time, zone)
    if now < begun:
        raise DataError("The decision time comes before the stay's start.")
    if now - begun > MOST_WINDOWS * step_of(task):
        raise DataError(f"The stay's start is over {MOST_WINDOWS:,} windows before the decision.")
    end = int(Grid.covering(task, np.array([begun]), np.array([now + 1])).opens[-1])
    if end == begun:
        end = begun + 1
        ledger.note("No window has finished yet", 1)
    stays = Stays(
        np.array([begun]),
        np.array([end]),
        np.array([instant(eligible_from, zone)]),
        np.array([treatments_recorded]),
        _static(task, static, ledger),
    )
    return window_events(book, stays, _known_by(end, book, events, ledger), ledger)[0], ledger


def edges_of(task: Task, start: datetime, count: int) -> list[datetime]:
    """The edges of a stay's first `count` windows: window k is from edge k up to edge k + 1."""
    begun = np.array([instant(start, task.timezone)])
    grid = Grid.covering(task, begun, begun + 2 * count * step_of(task) + DAY)
    return [as_datetime(edge, task.timezone) for edge in grid.opens[: count + 1].tolist()]


def _known_by(end: int, book: Codebook, events: Sequence[EventLike], ledger: Ledger) -> Events:
    task, zone = book.task, book.task.timezone
    categorical = {code for code in {e.code for e in events} if book.is_categorical(code)}
    kinds: dict[tuple[str, str, str], int] = {}
    rows, values = [], []
    for event in events:
        time, available = instant(event.time, zone), instant(event.available_time, zone)
        if time < end and available < end:
            code, value, category = event.code, event.value, ""
            if code in categorical:
                value, category = None, cells.label(value)
            elif isinstance(value, str):
                value = _number(task, value, code, None, ledger) if book.maps(code) else None
            kind = kinds.setdefault((code, event.unit or "", category), len(kinds))
            rows.append((kind, time, instant(event.end_time, zone), available))
            values.append(nan if value is None else value)
    columns: Ints = np.array(rows, np.int64).reshape(-1, 4).T
    return book.route(
        [Kind(*kind) for kind in kinds],
        columns[0],
        np.array(values, np.float64),
        ledger,
        stay=np.zeros(len(rows), np.int64),
        time=columns[1],
        end_time=columns[2],
        available_time=columns[3],
    )


def _static(task: Task, static: Mapping[str, Value], ledger: Ledger) -> Floats:
    names, values = list(task.features), np.full((1, len(task.features)), nan)
    for name, value in static.items():
        if not (feature := task.features.get(name)):
            raise DataError(f"`static` names no feature of the task.{did_you_mean(name, names)}")
        if feature.categories:
            value, remark = cells.category(value, feature.categories)
            ledger.note(f"{cells.Remark.CATEGORY.value}: {name}", remark is not None)
        elif isinstance(value, str):
            value = _number(task, value, name, feature, ledger)
        values[0, names.index(name)] = nan if value is None else value
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _number(task: Task, cell: str, name: str, source: Source | None, ledger: Ledger) -> float:
    value, remark = cells.number(cell, cells.marks_of(task.data.decimal), source)
    if remark:
        ledger.note(f"{remark.value}: {name}", 1)
    return value
