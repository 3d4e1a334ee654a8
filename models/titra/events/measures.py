"""Measurements to one value per window and column."""

import numpy as np

from titra.arrays import Floats, Ints, positions_in
from titra.clock import NEVER
from titra.events.codebook import Codebook
from titra.events.grid import Grid
from titra.events.pieces import cut, note_each
from titra.events.table import Events, Stays
from titra.ledger import Ledger
from titra.schema import hours
from titra.task import Component
from titra.windows import IMPLAUSIBLE


def window_values(
    book: Codebook, grid: Grid, stays: Stays, events: Events, ledger: Ledger
) -> Floats:
    """`Windows.values`. Each event is screened before it is pooled with the others."""
    events = _timed(events, ledger)
    totals, flags = book.kinds == "total", book.kinds == "any"
    lingers = (events.available_time >= grid.start[events.stay]) & ~totals[events.slot]
    pieces = cut(grid, events, ledger, lingers | book.static[events.slot])
    slot, value, row = events.slot[pieces.event], events.value[pieces.event], pieces.row
    if totals.any():
        value = np.where(totals[slot], value * pieces.share(events), value).astype(np.float32)
    if flags.any():
        value = np.where(flags[slot], value != 0, value)
    values = np.tile(book.absent, (len(grid), 1))
    cell, flat = row * values.shape[1] + slot, values.reshape(-1)
    flat[cell] = np.nan
    faulty = (value < book.low[slot]) | (value > book.high[slot])
    note_each(ledger, IMPLAUSIBLE, book.names, events, pieces.event[faulty])
    sound = np.flatnonzero(~(faulty | np.isnan(value)))
    slot, value, cell, event = slot[sound], value[sound], cell[sound], pieces.event[sound]
    for kind in set(book.kinds.tolist()):
        mine = np.flatnonzero((book.kinds == kind)[slot])
        _pool(kind, flat, cell[mine], value[mine], events, event[mine])
    summaries = _summaries(book, values, cell, value, events, event)
    features = len(book.task.features)
    opening = values[grid.first_row, :features]
    values[grid.first_row, :features] = np.where(np.isnan(opening), stays.static, opening)
    _derive(book, grid, values)
    return np.hstack([values[:, :features], summaries])


def carried(grid: Grid, values: Floats, windows: float = np.inf) -> Floats:
    """One column's newest value in each row, if it is no more than `windows` old."""
    rows = np.arange(len(values))
    source = np.maximum.accumulate(np.where(np.isnan(values), -1, rows))
    reach = np.minimum(positions_in(grid.lengths), windows + 1e-9)
    return np.where(rows - source <= reach, values[source], np.nan)


def _timed(events: Events, ledger: Ledger) -> Events:
    backwards = (events.end_time != NEVER) & (events.end_time < events.time)
    timed = events.where((events.time != NEVER) & ~backwards)
    ledger.note("Set aside, no time or an end before it", len(events) - len(timed))
    return timed


def _pool(kind: str, out: Floats, cell: Ints, value: Floats, events: Events, event: Ints) -> None:
    """Write each cell's summary of its values over the NaN in `out`."""
    if kind in ("mean", "total"):
        sums = np.bincount(cell, value)[cell]
        with np.errstate(over="ignore"):
            out[cell] = sums / np.bincount(cell)[cell] if kind == "mean" else sums
        return
    if kind == "last":
        time, newest = events.time[event], np.full(len(out), NEVER)
        np.maximum.at(newest, cell, time)
        cell, value = (column[time == newest[cell]] for column in (cell, value))
    out[cell] = value
    (np.minimum if kind == "min" else np.maximum).at(out, cell, value)


def _summaries(
    book: Codebook, values: Floats, cell: Ints, value: Floats, events: Events, event: Ints
) -> Floats:
    """The columns that the task's `fiddle` section adds."""
    wanted, slots = list(book.task.summaries.values()), book.names
    summaries = np.empty((len(values), len(wanted)), np.float32)
    for kind in {kind for _, kind in wanted}:
        pooled = np.full(values.shape, np.nan, np.float32)
        _pool(kind, pooled.reshape(-1), cell, value, events, event)
        columns = [column for column, (_, its) in enumerate(wanted) if its == kind]
        summaries[:, columns] = pooled[:, [slots.index(wanted[c][0]) for c in columns]]
    return summaries


def _derive(book: Codebook, grid: Grid, values: Floats) -> None:
    """Fill derived features where a component is new and all the others are still held."""
    for column, parts in book.parts.items():
        terms = [
            part.factor * carried(grid, values[:, slot].astype(np.float64), _hold(book, slot, part))
            for slot, part in parts
        ]
        is_ratio = book.task.features[book.names[column]].combine == "ratio"
        news = ~np.isnan(values[:, [slot for slot, _ in parts]]).all(1)
        with np.errstate(all="ignore"):
            derived = terms[0] / terms[1] if is_ratio else np.sum(terms, axis=0)
            np.copyto(values[:, column], derived, where=news & np.isnan(values[:, column]))


def _hold(book: Codebook, slot: int, part: Component) -> float:
    hold = part.hold or book.measures[slot][1].hold
    if hold:
        return hours(hold) / book.task.step_hours
    return np.inf if book.static[slot] else 0
