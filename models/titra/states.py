"""The discrete states and what is known of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from titra.actions import NONE
from titra.arrays import Bools, Floats, Ints

_BLOCK = 1024


class Nearest:
    """Finds each row's nearest centroid, in float64 so that its batch cannot tip the answer."""

    def __init__(self, centroids: Floats) -> None:
        self._directions = np.ascontiguousarray(centroids.T, np.float64)
        self._half_norms = np.square(self._directions).sum(0) / 2

    def __call__(self, embedding: Floats) -> Ints:
        states = np.empty(len(embedding), np.int64)
        for start in range(0, len(embedding), _BLOCK):
            closeness = embedding[start : start + _BLOCK].astype(np.float64) @ self._directions
            closeness -= self._half_norms
            states[start : start + _BLOCK] = closeness.argmax(1)
        return states


def best_actions(q: Floats) -> Ints:
    """Each row's highest supported action; NONE where no action is supported."""
    unsupported = np.isnan(q)
    return np.where(unsupported.all(1), NONE, np.where(unsupported, -np.inf, q).argmax(1))


@dataclass(frozen=True)
class StateTable:
    """One row per state. Values are undiscounted expected final rewards."""

    centroids: Floats
    q: Floats
    """(states, actions); NaN where the data does not support the action."""
    behaviour: Floats
    """(states, actions): the clinicians' probability of each action."""
    support: Ints
    """(states, actions): patients who were given the action; 0 stands for fewer than 11."""
    unimportant: Bools
    value: Floats
    """(states, 3): the estimate, low and high under the policy."""
    clinicians_value: Floats
    """(states, 3): the same under the clinicians."""
    share: Floats
    """The share of training decisions made in each state."""
    profile: Floats
    """(states, columns): the mean scaled value of each column; NaN where too few were seen."""

    def __len__(self) -> int:
        return len(self.centroids)

    @cached_property
    def assign(self) -> Nearest:
        return Nearest(self.centroids)

    @cached_property
    def best(self) -> Ints:
        return best_actions(self.q)
