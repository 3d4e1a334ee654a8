"""Stays and their events as columns. Times are those of `titra.clock`."""

from dataclasses import dataclass

import numpy as np

from titra.arrays import Bools, Floats, Ints

_MIX = np.int64(-7046029254386353131)


@dataclass(frozen=True)
class Stays:
    start: Ints
    end: Ints
    """Later than the start."""
    eligible_from: Ints
    treatments_recorded: Bools
    static: Floats
    """(stays, task.features): what is known at the start; else NaN."""


@dataclass(frozen=True)
class Events:
    stay: Ints
    time: Ints
    end_time: Ints
    available_time: Ints
    slot: Ints
    """What the event gives, as the `Codebook` numbers it."""
    code: Ints
    value: Floats
    """float32, in the slot's unit once multiplied by duration**hours and weight**kilos."""
    hours: Ints
    kilos: Ints

    def __len__(self) -> int:
        return len(self.stay)

    def take(self, rows: Ints) -> Events:
        if len(rows) == len(self):
            return self
        return Events(**{name: column[rows] for name, column in vars(self).items()})

    def where(self, keep: Bools) -> Events:
        return self.take(np.flatnonzero(keep))

    def distinct(self) -> Events:
        """Without repeats. Of events that differ only in `available_time`, the earliest stays."""
        value = np.where(np.isnan(self.value), np.float32("nan"), self.value + np.float32(0))
        identity = [self.stay, self.time, self.code, self.slot, value.view(np.int32), self.end_time]
        suspects = _sharing_a_hash(identity[:5])
        if not len(suspects):
            return self
        keys = [column[suspects] for column in (*identity, self.hours, self.kilos)]
        order = np.lexsort([self.available_time[suspects], *keys])
        repeats = np.logical_and.reduce([key[order][1:] == key[order][:-1] for key in keys])
        keep = np.ones(len(self), bool)
        keep[suspects[order][1:][repeats]] = False
        return self.where(keep)


def _sharing_a_hash(columns: list[Ints]) -> Ints:
    """The rows that may equal another. Sorting one hash is far quicker than sorting the rows."""
    bits = max(len(columns[0]), 1).bit_length()
    hashes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        hashes += column
        hashes *= _MIX
    hashes &= -1 << bits
    hashes |= np.arange(len(hashes))
    hashes.sort()
    pairs = np.flatnonzero((hashes[1:] ^ hashes[:-1]) >> bits == 0)
    return np.unique(hashes[np.concatenate([pairs, pairs + 1])] & ((1 << bits) - 1))
