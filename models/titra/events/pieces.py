"""Events cut at the edges of windows, so that no piece depends on anything after its window."""

from dataclasses import dataclass

import numpy as np

from titra.arrays import Bools, Floats, Ints, ranges
from titra.clock import NEVER
from titra.errors import DataError
from titra.events.grid import Grid
from titra.events.table import Events
from titra.ledger import Ledger

OUTSIDE = "Events outside the stay"
MOST_PIECES = 1_000_000
"""The limit on a stay's events, each counted once for every window that it spans."""


@dataclass(frozen=True)
class Pieces:
    event: Ints
    row: Ints
    """The window that the piece counts in: its own, or a later one if it was recorded late."""
    opens: Ints
    closes: Ints
    """An event without a duration lasts one microsecond."""

    def share(self, events: Events) -> Floats:
        """Each piece's part of its event's duration."""
        time, end = events.time[self.event], events.end_time[self.event]
        return (self.closes - self.opens) / (np.maximum(end, time + 1) - time)


def cut(grid: Grid, events: Events, ledger: Ledger, lingers: Bools | None = None) -> Pieces:
    """The parts of timed events that lie inside their stays.

    An event from before the start that `lingers` counts as if it came at the start.
    """
    start, end = grid.start[events.stay], grid.end[events.stay]
    opens = np.maximum(events.time, start)
    just_after = events.time + 1
    closes = np.maximum(events.end_time, just_after)
    closes = np.minimum(closes, end)
    if lingers is not None:
        closes = np.where(lingers & (closes <= start), start + 1, closes)
    event = np.flatnonzero((opens < closes) & (events.available_time < end))
    ledger.note(OUTSIDE, len(events) - len(event))
    stay, opens, closes = events.stay[event], opens[event], closes[event]
    row = grid.row(stay, opens)
    if len(long := np.flatnonzero(closes > grid.closes[row])):
        more = grid.row(stay[long], closes[long] - 1) - row[long]
        if more.sum() > MOST_PIECES and np.bincount(stay[long], more).max() > MOST_PIECES:
            raise DataError(
                f"A stay's events span over {MOST_PIECES:,} windows in all. Check `end_time`."
            )
        source, later = np.repeat(long, more), ranges(row[long] + 1, more)
        event, row = np.concatenate([event, event[source]]), np.concatenate([row, later])
        opens = np.concatenate([opens, grid.opens[later]])
        closes = np.minimum(np.concatenate([closes, closes[source]]), grid.closes[row])
    if (events.available_time != NEVER).any():
        available = events.available_time[event]
        late = np.flatnonzero(available >= grid.closes[row])
        row[late] = grid.row(events.stay[event[late]], available[late])
        ledger.note("Late events, moved to the window of `available_time`", count(event[late]))
    return Pieces(event, row, opens, closes)


def count(event: Ints) -> int:
    """How many events these pieces come from."""
    return len(np.unique(event)) if len(event) else 0


def note_each(ledger: Ledger, reason: str, names: list[str], events: Events, event: Ints) -> None:
    """Count the events that these pieces come from, by their slot's name."""
    if len(event):
        for slot, number in enumerate(np.bincount(events.slot[np.unique(event)]).tolist()):
            ledger.note(f"{reason}: {names[slot]}", number)
