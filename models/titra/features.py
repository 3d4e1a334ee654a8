"""Windows to the matrix that an encoder reads. A row depends only on its own stay's past."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from titra.actions import NONE, ActionSpace
from titra.arrays import Bools, Floats, Ints
from titra.fiddle import quantile_bins, rare_columns
from titra.ledger import SMALLEST_COUNT
from titra.schema import hours
from titra.task import Task
from titra.windows import Windows

CLIP = 6.0
"""Scaled values enter the matrix within this many standard deviations."""
FIT_ROWS = 50_000


@dataclass(frozen=True)
class Chart:
    """What is known after some windows, one row each."""

    values: Floats
    """The newest value of each column that is still within its hold; else NaN."""
    age: Ints
    """How many windows ago that value was measured; 0 for static features."""
    levels: Ints
    """The level of each treatment in the window itself; NONE if unknown."""
    position: Ints

    def take(self, rows: Ints | slice) -> Chart:
        return Chart(self.values[rows], self.age[rows], self.levels[rows], self.position[rows])


class Charting:
    """Carries values forward for as long as the task's hold times allow."""

    def __init__(self, task: Task) -> None:
        self.actions = ActionSpace(task)
        columns = task.columns.values()
        self._holds = np.array([hours(f.hold) if f.hold else np.inf for f in columns])
        self._holds = self._holds / task.step_hours + 1e-9
        self._dynamic = np.array([not f.static for f in columns])
        self._columns = np.arange(len(columns))

    def __call__(self, windows: Windows, rows: Ints | slice = slice(None)) -> Chart:
        numbers = np.arange(len(windows), dtype=np.int32)[:, None]
        measured = np.where(np.isnan(windows.values), np.int32(NONE), numbers)
        source = np.maximum.accumulate(measured, axis=0)[rows]
        position, since = windows.position[rows], numbers[rows] - source
        age = since * self._dynamic
        held = (since <= position[:, None]) & (age <= self._holds)
        values = windows.values.take(source * np.intp(len(self._columns)) + self._columns)
        values[~held] = np.nan
        return Chart(values, age, self.actions.levels_of(windows.doses[rows]), position)


@dataclass(frozen=True)
class Featuriser:
    """Constants fitted on training data, one per column, and the transform that uses them.

    The matrix holds, in this order: the scaled values (0 where unknown); one indicator per
    category; a staleness flag (0 fresh, 0.5 carried, 1 unknown) for each column that training did
    not always have fresh; with the task's `fiddle` section, an indicator per quantile bin and the
    time since each flagged column was measured; one indicator per treatment level above none; and
    the time since the stay began.
    """

    task: Task
    log_offset: Floats
    """Skewed columns become log(value + offset); NaN for the others."""
    mean: Floats
    scale: Floats
    """Infinite for a column that training rarely saw or that never varied: it scales to 0."""
    missing_rate: Floats
    carried_rate: Floats = field(default_factory=lambda: np.zeros(1, np.float32))
    rare: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """The columns that the `fiddle` section leaves out."""
    bins: Floats = field(default_factory=lambda: np.zeros((0, 3), np.float32))
    """For each quantile bin: its column, its lowest value and the value that it stays under."""

    @classmethod
    def fit(cls, task: Task, windows: Windows, rows: Ints) -> Featuriser:
        rows = rows[:: len(rows) // FIT_ROWS + 1]
        chart, stays = Charting(task)(windows, rows), windows.stay[rows]
        values, known = chart.values.astype(np.float64), ~np.isnan(chart.values)
        fitted = [_fit_column(v[k], stays[k]) for v, k in zip(values.T, known.T, strict=True)]
        log_offset, mean, scale = np.array(fitted, np.float32).T.copy()
        rare = rare_columns(task, chart.values, stays)
        scale[[bool(f.categories) for f in task.columns.values()]] = scale[rare] = np.inf
        missing, carried = (~known).mean(0), (known & (chart.age > 0)).mean(0)
        rates = missing.astype(np.float32), carried.astype(np.float32)
        bins = quantile_bins(task, chart.values, np.flatnonzero(np.isfinite(scale)))
        return cls(task, log_offset, mean, scale, *rates, rare, bins)

    @cached_property
    def chart(self) -> Charting:
        return Charting(self.task)

    def scaled(self, values: Floats) -> Floats:
        """Values in standard deviations from the training mean; NaN stays NaN."""
        logged = self._logged
        values = values.astype(np.float64)
        offset = self.log_offset[logged]
        shifted, floor = values[:, logged] + offset, offset * 1e-3
        positive = np.maximum(shifted, floor)
        values[:, logged] = np.log(positive)
        return (values - self.mean) / self.scale

    def unscaled(self, scaled: Floats) -> Floats:
        """The inverse of `scaled`; NaN for the columns that scale to 0."""
        values = scaled * np.where(np.isinf(self.scale), np.nan, self.scale) + self.mean
        values[..., self._logged] = (
            np.exp(values[..., self._logged]) - self.log_offset[self._logged]
        )
        return values

    def matrix(self, chart: Chart, scaled: Floats | None = None) -> Floats:
        scaled = self.scaled(chart.values) if scaled is None else scaled
        missing, flagged = np.isnan(scaled), self._flagged
        category_columns, categories = self._categories
        level_columns, levels = self._levels
        blocks: list[np.ndarray] = [
            np.where(missing, 0, scaled.clip(-CLIP, CLIP)),
            chart.values[:, category_columns] == categories,
            np.maximum(missing[:, flagged], (chart.age[:, flagged] > 0) * np.float32(0.5)),
            *(self._fiddle_blocks(chart) if self.task.fiddle else ()),
            chart.levels[:, level_columns] == levels,
            np.log1p(chart.position)[:, None] - 1,
        ]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    @cached_property
    def names(self) -> list[str]:
        """What each column of the matrix holds."""
        columns, actions = list(self.task.columns.items()), self.chart.actions
        return [
            *self.task.columns,
            *(
                f"{columns[c][0]} is {columns[c][1].categories[k]}"
                for c, k in zip(*self._categories, strict=True)
            ),
            *(f"{columns[c][0]} stale or missing" for c in self._flagged),
            *(f"{columns[int(c)][0]} from {low:g} to under {high:g}" for c, low, high in self.bins),
            *(f"time since {columns[c][0]}" for c in self._timed),
            *(f"last window: {actions.level_label(*p)}" for p in zip(*self._levels, strict=True)),
            "time in stay",
        ]

    @cached_property
    def flag_columns(self) -> Ints:
        """Per task column, the column of the matrix that holds its flag; NONE if it has none."""
        columns = np.full(len(self.mean), NONE)
        first = len(self.mean) + self._categories.shape[1]
        columns[self._flagged] = first + np.arange(len(self._flagged))
        return columns

    def _fiddle_blocks(self, chart: Chart) -> list[Floats | Bools]:
        columns, low, high = self.bins.T
        values = chart.values[:, columns.astype(np.int64)]
        since = np.minimum(chart.age[:, self._timed], chart.position[:, None] + 1)
        return [(values >= low) & (values < high), np.log1p(since)]

    @cached_property
    def _logged(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.log_offset))

    @cached_property
    def _flagged(self) -> Ints:
        varies = (self.missing_rate + self.carried_rate > 0) & (self.missing_rate < 1)
        return np.setdiff1d(np.flatnonzero(varies), self.rare)

    @cached_property
    def _timed(self) -> Ints:
        """The columns whose time since measurement enters the matrix."""
        wanted = self.task.fiddle is not None and self.task.fiddle.recency
        changing = np.array([wanted and not f.static for f in self.task.columns.values()])
        return self._flagged[changing[self._flagged]]

    @cached_property
    def _categories(self) -> Ints:
        pairs = _pairs([range(len(f.categories)) for f in self.task.columns.values()])
        return pairs[:, ~np.isin(pairs[0], self.rare)]

    @cached_property
    def _levels(self) -> Ints:
        return _pairs([range(1, size) for size in self.chart.actions.shape])


def _pairs(options: list[range]) -> Ints:
    """(columns, values) for one indicator per option of each column."""
    pairs = [(column, value) for column, values in enumerate(options) for value in values]
    return np.array(pairs, np.int64).reshape(-1, 2).T


def _fit_column(values: Floats, stays: Ints) -> tuple[float, float, float]:
    """The log offset, mean and scale of one column, unmoved by its most extreme values."""
    if len(np.unique(stays)) < SMALLEST_COUNT or values.min() == values.max():
        return np.nan, 0.0, np.inf
    low, high = np.quantile(values, [0.001, 0.999])
    if low < high:
        values = values.clip(low, high)
    offset = np.nan
    if values.min() >= 0 and _skew(values) > 0.5:
        shift = 0.05 * float(np.median(values[values > 0]))
        if abs(_skew(np.log(values + shift))) < _skew(values) / 2:
            offset, values = shift, np.log(values + shift)
    return offset, float(values.mean()), float(values.std())


def _skew(values: Floats) -> float:
    standard = (values - values.mean()) / values.std()
    return float(np.mean(standard * standard * standard))
