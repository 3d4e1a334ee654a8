"""Actions: every combination of dose levels, the first treatment varying slowest."""

from typing import TypedDict

import numpy as np

from titra.arrays import Floats, Ints
from titra.task import Task

NONE = -1
"""Stands for no action, or for an unknown one, in arrays of actions, levels and states."""

# float32 holds 0.08 and 0.45 as slightly less, and a dose on a cut belongs to the higher level.
_ROUNDING = 1 - 1e-6


class Action(TypedDict):
    index: int
    label: str
    levels: dict[str, int]


class ActionSpace:
    def __init__(self, task: Task) -> None:
        self.names = tuple(task.treatments)
        self.units = tuple(t.unit for t in task.treatments.values())
        self.cuts = tuple(t.cuts_at(task.step_hours) for t in task.treatments.values())
        self.shape = tuple(len(cuts) + 2 for cuts in self.cuts)
        self.levels: Ints = np.indices(self.shape).reshape(len(self.shape), -1).T
        """Each action's level of each treatment."""
        self._strides = np.cumprod((1, *self.shape[:0:-1]))[::-1]
        self._edges = [np.array([np.nextafter(0, 1), *cuts]) * _ROUNDING for cuts in self.cuts]

    def __len__(self) -> int:
        return len(self.levels)

    def levels_of(self, doses: Floats) -> Ints:
        """The level of each dose in a (windows, treatments) array; NONE where it is unknown."""
        levels = np.empty(doses.shape, np.int64)
        for column, edges in enumerate(self._edges):
            levels[:, column] = edges.searchsorted(doses[:, column], side="right")
        levels[np.isnan(doses)] = NONE
        return levels

    def index_of(self, levels: Ints) -> Ints:
        """The action for each row of levels; NONE where any level is unknown."""
        return np.where((levels == NONE).any(1), NONE, levels @ self._strides)

    def describe(self, index: int) -> Action:
        levels: list[int] = self.levels[index].tolist()
        label = "; ".join(self.level_label(column, level) for column, level in enumerate(levels))
        return Action(index=index, label=label, levels=dict(zip(self.names, levels, strict=True)))

    def level_label(self, column: int, level: int) -> str:
        name, cuts = self.names[column].replace("_", " "), self.cuts[column]
        if level == 0:
            return f"no {name}"
        if not cuts:
            return f"give {name}"
        unit = f" {self.units[column]}" if self.units[column] else ""
        if level == 1:
            return f"{name} under {cuts[0]:g}{unit}"
        if level > len(cuts):
            return f"{name} {cuts[-1]:g}{unit} or more"
        return f"{name} {cuts[level - 2]:g} to under {cuts[level - 1]:g}{unit}"
