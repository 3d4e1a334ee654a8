"""Administrations to one dose per window and treatment. What cannot be worked out is unknown."""

from dataclasses import replace
from math import nan

import numpy as np

from titra.arrays import Bools, Floats, Ints
from titra.clock import HOUR, NEVER
from titra.events.codebook import Codebook
from titra.events.grid import Grid
from titra.events.pieces import Pieces, cut, note_each
from titra.events.table import Events, Stays
from titra.ledger import Ledger
from titra.schema import hours as hours_in
from titra.task import Task

_GRAIN = 2.0**-30
"""Rates are summed as whole multiples of this, so that stopping a drug leaves exactly nothing."""
_LARGEST_RATE = 2.0**24


def window_doses(
    book: Codebook, grid: Grid, stays: Stays, events: Events, weights: Floats, ledger: Ledger
) -> Floats:
    """`Windows.doses`. `weights` holds the patient's weight as known in each window."""
    drugs = events.slot - len(book.measures)
    column = np.array([drug.column for drug in book.drugs])[drugs]
    untimed = np.flatnonzero(events.time == NEVER)
    note_each(
        ledger, "Unknown throughout the stay, a dose has no time", book.names, events, untimed
    )
    doses = np.zeros((len(stays.start), len(book.task.treatments)), np.float32)
    doses[~stays.treatments_recorded] = np.nan
    hidden = np.zeros(doses.shape, bool)
    hidden[events.stay[untimed], column[untimed]] = True
    doses = np.repeat(doses, grid.lengths, axis=0)

    timed = events.time != NEVER
    events, column = events.where(timed), column[timed]
    peak = np.array([t.per_window == "peak" for t in book.task.treatments.values()])[column]
    events = _held(book, grid, events, column, np.where(peak, events.hours == 0, events.hours == 1))
    pieces = cut(grid, events, ledger)
    amount = _amounts(book, events, pieces, peak[pieces.event], weights[pieces.row], ledger)
    cell, flat = pieces.row * doses.shape[1] + column[pieces.event], doses.reshape(-1)
    known, peak = ~np.isnan(amount), peak[pieces.event]
    totals, rates = np.flatnonzero(known & ~peak), np.flatnonzero(known & peak)
    flat[cell] = 0
    with np.errstate(over="ignore"):
        flat[cell[totals]] = np.bincount(cell[totals], amount[totals])[cell[totals]]
    _peaks(flat, cell[rates], pieces.opens[rates], pieces.closes[rates], amount[rates])
    flat[cell[~known]] = np.nan
    doses[np.repeat(hidden, grid.lengths, axis=0)] = np.nan
    return doses


def dose_of(
    task: Task,
    treatment: str,
    agent: str,
    value: float,
    unit: str | None,
    weight: float | None = None,
    hours: float | None = None,
) -> float:
    """One order, lasting `hours`, in its treatment's unit; NaN if that cannot be worked out."""
    column = list(task.treatments).index(treatment)
    drug = next(d for d in Codebook.of(task).drugs if (d.column, d.name) == (column, agent))
    rule = drug.conversion(unit)
    return value * rule.factor * (hours or nan) ** rule.hours * (weight or nan) ** rule.kilos


def _held(book: Codebook, grid: Grid, events: Events, column: Ints, is_rate: Bools) -> Events:
    """Give an open-ended rate an end: after the hold, or once a newer rate of its code is known."""
    holds = [round(hours_in(t.hold) * HOUR) if t.hold else 0 for t in book.task.treatments.values()]
    if not any(holds):
        return events
    hold, rates = np.array(holds)[column], np.flatnonzero(is_rate)
    stay, available = events.stay[rates], events.available_time[rates]
    seen = grid.opens[grid.row(stay, available.clip(grid.start[stay], grid.end[stay] - 1))]
    seen = np.where(available >= grid.end[stay], available, np.minimum(seen, available))
    keys = np.array([stay, events.slot[rates], events.code[rates], events.time[rates]])
    before_stay = available < grid.start[stay]
    charted = np.where(before_stay, NEVER, seen)
    keys[3] = np.maximum(keys[3], charted)
    changes, change = np.unique(keys, axis=1, return_inverse=True)
    same_drug = (changes[:3, 1:] == changes[:3, :-1]).all(0)
    replaced = np.append(np.where(same_drug, changes[3, 1:], -(NEVER + 1)), -(NEVER + 1))
    until = np.minimum(events.time[rates] + hold[rates], replaced[change.reshape(-1)])
    end_time = events.end_time.copy()
    open_ended = (end_time[rates] == NEVER) & (hold[rates] > 0)
    end_time[rates[open_ended]] = until[open_ended]
    return replace(events, end_time=end_time)


def _amounts(
    book: Codebook, events: Events, pieces: Pieces, peak: Bools, weight: Floats, ledger: Ledger
) -> Floats:
    """Each piece's rate for a peak, or its amount for a total; NaN where it is unknown."""
    event = pieces.event
    value, time, end = events.value[event], events.time[event], events.end_time[event]
    duration = np.where(end > time, (np.maximum(end, time) - time) / HOUR, np.nan)
    with np.errstate(all="ignore"):
        per_hour = duration ** events.hours[event]
        per_kg = np.where(weight > 0, weight, np.nan).astype(np.float64) ** events.kilos[event]
        amount = value * per_hour * per_kg * np.where(peak, 1, pieces.share(events))
        amount = np.where(value == 0, 0, amount).astype(np.float32)
    sound = value == 0
    for reason, faulty in {
        "it has no usable value": np.isnan(value),
        "it ends before it starts": (end != NEVER) & (end < time),
        "its unit needs an `end_time`": np.isnan(per_hour),
        "its unit needs a weight": np.isnan(per_kg),
        "it is implausible": (value < 0) | (peak & (amount > _LARGEST_RATE)),
    }.items():
        if (faulty := faulty & ~sound).any():
            note_each(ledger, f"Unknown dose, {reason}", book.names, events, event[faulty])
            amount[faulty], sound = np.nan, sound | faulty
    return amount


def _peaks(out: Floats, cell: Ints, opens: Ints, closes: Ints, rate: Floats) -> None:
    """Raise each cell of `out` to the highest sum of the rates that ran at one moment."""
    grains = np.ceil(rate.astype(np.float64) / _GRAIN).astype(np.int64)
    cells, change = np.concatenate([cell, cell]), np.concatenate([-grains, grains])
    order = np.lexsort([np.concatenate([closes, opens]), cells])
    np.maximum.at(out, cells[order], (np.cumsum(change[order]) * _GRAIN).astype(np.float32))
