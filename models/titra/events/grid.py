"""Where each stay's windows open and close. Windows are half-open."""

from dataclasses import dataclass

import numpy as np

from titra.arrays import Ints, positions_in, ranges, starts_of
from titra.clock import DAY, HOUR, MINUTE, SECOND, from_wall
from titra.task import Task

FIRST_WINDOW_SHARE = 4
"""Under an anchor, the first window lasts at least a step divided by this: 6 h of 24."""


def step_of(task: Task) -> int:
    return round(task.step_hours * HOUR)


@dataclass(frozen=True)
class Grid:
    """The windows that cover each stay from `start` to `end`, one row each, stay after stay."""

    start: Ints
    end: Ints
    lengths: Ints
    first_row: Ints
    opens: Ints
    closes: Ints
    """The stay's end may come before its last window closes."""
    step: int
    marks: Ints | None
    """Under an anchor, the instants at which windows close."""
    first_mark: Ints

    @classmethod
    def covering(cls, task: Task, start: Ints, end: Ints) -> Grid:
        step = step_of(task)
        closes: Ints
        if task.anchor is None:
            marks, first, lengths = None, start, (end - 1 - start) // step + 1
            closes = np.repeat(start, lengths) + step * (positions_in(lengths) + 1)
        else:
            marks = _marks(task, start, end)
            first = marks.searchsorted(start + step // FIRST_WINDOW_SHARE)
            lengths = np.maximum(marks.searchsorted(end) - first, 0) + 1
            closes = marks[ranges(first, lengths)]
        first_row, opens = starts_of(lengths), np.roll(closes, 1)
        opens[first_row] = start
        return cls(start, end, lengths, first_row, opens, closes, step, marks, first)

    def __len__(self) -> int:
        return len(self.opens)

    @property
    def last_row(self) -> Ints:
        return self.first_row + self.lengths - 1

    def window(self, stay: Ints, time: Ints) -> Ints:
        """The number of the window that holds each time, which must lie inside its stay."""
        if self.marks is None:
            return (time - self.start[stay]) // self.step
        passed = self.marks.searchsorted(time, side="right") - self.first_mark[stay]
        return np.maximum(passed, 0)

    def row(self, stay: Ints, time: Ints) -> Ints:
        return self.first_row[stay] + self.window(stay, time)

    def first_closing_from(self, time: Ints) -> Ints:
        """Per stay, the first window that does not end before `time`; its length if all do."""
        inside = np.clip(time, self.start + 1, self.end) - 1
        return np.where(time > self.end, self.lengths, self.window(np.arange(len(time)), inside))


def _marks(task: Task, start: Ints, end: Ints) -> Ints:
    """The anchor and each step after it on the local clock, around these stays."""
    assert task.anchor is not None
    step = step_of(task)
    anchor = task.anchor.hour * HOUR + task.anchor.minute * MINUTE + task.anchor.second * SECOND
    low, high = (start - DAY - anchor) // step, (end + 3 * DAY - anchor) // step
    wall = anchor + step * np.unique(ranges(low, high - low))
    return np.unique(from_wall(wall, task.timezone))
