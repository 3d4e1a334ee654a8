"""Stays and their events to windows. A window depends only on what was known when it closed."""

import numpy as np

from titra.arrays import Bools, Floats
from titra.events.codebook import Codebook
from titra.events.doses import window_doses
from titra.events.grid import Grid
from titra.events.measures import carried, window_values
from titra.events.table import Events, Stays
from titra.ledger import Ledger
from titra.task import Task
from titra.windows import Windows


def window_events(
    book: Codebook, stays: Stays, events: Events, ledger: Ledger
) -> tuple[Windows, Bools]:
    """The screened windows, and whether each stay ended inside its last one."""
    grid = Grid.covering(book.task, stays.start, stays.end)
    distinct = events.distinct()
    ledger.note("Repeated events, counted once", len(events) - len(distinct))
    is_dose = distinct.slot >= len(book.measures)
    values = window_values(book, grid, stays, distinct.where(~is_dose), ledger)
    weights = _weights(book, grid, values)
    doses = window_doses(book, grid, stays, distinct.where(is_dose), weights, ledger)
    cut_short = stays.end < grid.closes[grid.last_row]
    doses[grid.last_row[cut_short]] = np.nan
    windows = Windows(grid.lengths, values, doses, grid.first_closing_from(stays.eligible_from))
    return book.plausible.screen(windows, ledger), cut_short


def _weights(book: Codebook, grid: Grid, values: Floats) -> Floats:
    """The newest plausible weight in each window, in kg."""
    task: Task = book.task
    name = task.weight or "weight"
    if name not in task.features or task.features[name].unit not in ("kg", None):
        return np.full(len(grid), np.nan, np.float32)
    column = book.names.index(name)
    weights = values[:, column]
    plausible = (weights >= book.low[column]) & (weights <= book.high[column])
    return carried(grid, np.where(plausible, weights, np.nan))
