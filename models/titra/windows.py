"""Stays as arrays: the one form in which patients reach training and decisions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from titra.arrays import Bools, Floats, Ints, positions_in, ranges, starts_of
from titra.ledger import Ledger
from titra.task import Feature, Measure, Task

MOST_WINDOWS = 10_000
"""The limit on the length of one stay."""
IMPLAUSIBLE = "Set aside, outside the plausible range"
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Windows:
    """Every stay's consecutive windows from its start, stay after stay. A stay has at least one."""

    lengths: Ints
    """Windows per stay."""
    values: Floats
    """float32 (windows, task.columns) in the task's units: what was measured in that window, else
    NaN. A static feature needs a value only in the stay's first window."""
    doses: Floats
    """float32 (windows, task.treatments): what was given in that window; NaN is unknown."""
    first_eligible: Ints
    """Per stay, the first window after which a decision may be made."""

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def starts(self) -> Ints:
        """Each stay's first row."""
        return starts_of(self.lengths)

    @cached_property
    def latest(self) -> Ints:
        """Each stay's last row."""
        return self.starts + self.lengths - 1

    @cached_property
    def stay(self) -> Ints:
        """Each row's stay."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def position(self) -> Ints:
        """Each row's window number within its stay."""
        return positions_in(self.lengths)

    def rows_of(self, stays: Ints) -> Ints:
        return ranges(self.starts[stays], self.lengths[stays])

    def take(self, stays: Ints) -> Windows:
        rows = self.rows_of(stays)
        return Windows(
            self.lengths[stays], self.values[rows], self.doses[rows], self.first_eligible[stays]
        )

    @staticmethod
    def join(parts: Sequence[Windows]) -> Windows:
        return Windows(
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.doses for part in parts]),
            np.concatenate([part.first_eligible for part in parts]),
        )


def bounds_of(measures: Iterable[Measure]) -> Floats:
    """The lowest and the highest plausible value of each."""
    bounds = [
        (0, len(m.categories) - 1)
        if isinstance(m, Feature) and m.categories
        else m.range or (-_LARGEST, _LARGEST)
        for m in measures
    ]
    return np.clip(bounds, -_LARGEST, _LARGEST).astype(np.float32).T


class Plausible:
    """The task's limits on values and doses. What lies beyond them is set aside as unknown."""

    def __init__(self, task: Task) -> None:
        self.names = [*task.columns, *task.treatments]
        self.low, self.high = bounds_of(task.columns.values())
        limits = [min(t.limit_at(task.step_hours), _LARGEST) for t in task.treatments.values()]
        self.most = np.array(limits, np.float32)

    def faults(self, windows: Windows) -> tuple[Bools, Bools]:
        """Which values and which doses are implausible."""
        values, doses = windows.values, windows.doses
        return (values < self.low) | (values > self.high), (doses < 0) | (doses > self.most)

    def screen(self, windows: Windows, ledger: Ledger | None = None) -> Windows:
        """The windows without their faults; the same object if they have none."""
        values, doses = self.faults(windows)
        if not (values.any() or doses.any()):
            return windows
        if ledger is not None:
            for name, count in zip(self.names, np.r_[values.sum(0), doses.sum(0)], strict=True):
                ledger.note(f"{IMPLAUSIBLE}: {name}", count)
        return replace(
            windows,
            values=np.where(values, np.nan, windows.values),
            doses=np.where(doses, np.nan, windows.doses),
        )
