"""Decisions as transitions from one known action to the next."""

from dataclasses import dataclass

import numpy as np

from titra.actions import NONE
from titra.arrays import Floats, Ints
from titra_training.logged import Logged


@dataclass(frozen=True)
class Transitions:
    """One entry per known action. A decision whose action is unknown is stepped over, so the
    outcome of a stay that ends inside a window still reaches the last action before it."""

    decision: Ints
    action: Ints
    successor: Ints
    """The next transition of the stay; after the last, the transition itself."""
    onward: Floats
    """The discount on the successor's value; 0 after the last."""
    reward: Floats
    """Discounted, and in units of the span between the task's two rewards."""
    first: Ints
    """Per stay: its first transition, or NONE."""

    @classmethod
    def of(cls, logged: Logged, discount: float) -> Transitions:
        decision = np.flatnonzero(logged.known)
        stay, step = logged.stay[decision], logged.step[decision]
        last = np.diff(stay, append=-1) != 0
        successor = np.arange(len(decision)) + ~last
        onward = np.where(last, 0, discount ** (step[successor] - step))
        remaining = logged.lengths[stay] - 1 - step
        reward = last * discount**remaining * logged.returns[stay] / logged.reward_span
        first = np.full(logged.n_stays, NONE)
        stays, firsts = np.unique(stay, return_index=True)
        first[stays] = firsts
        action = logged.action[decision]
        return cls(decision, action, successor, onward.astype("f4"), reward.astype("f4"), first)

    def __len__(self) -> int:
        return len(self.decision)


def mean_return(logged: Logged, discount: float) -> float:
    """The mean over decisions of the discounted outcome, in the units of `Transitions.reward`."""
    remaining = logged.lengths[logged.stay] - 1 - logged.step
    return float(np.mean(discount**remaining * logged.returns[logged.stay]) / logged.reward_span)
