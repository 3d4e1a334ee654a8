"""Step 1: the partitions of the development set."""

from dataclasses import dataclass

import numpy as np

from titra.arrays import Ints
from titra_training.logged import Logged
from titra_training.proprl.settings import Settings
from titra_training.splits import patient_split


@dataclass(frozen=True)
class Partitions:
    """Stays of the development set, divided by patient.

    Every state definition is scored on every validation set, so none may have been learned from
    any of them. Definitions therefore come from one pool, and validation sets from the other.
    """

    representation: Ints
    selection: Ints
    embedding: list[tuple[Ints, Ints]]
    """Per partition: the stays that train its embedding, and those that stop the training."""
    validation: list[Ints]
    """Per partition. The rest of the development set is its training set."""
    seeds: list[int]

    @classmethod
    def draw(cls, logged: Logged, settings: Settings, seed: int) -> Partitions:
        everyone = np.arange(logged.n_stays)
        rng = np.random.default_rng(seed)
        first, *seeds = rng.integers(2**31, size=settings.partitions + 1).tolist()
        representation, selection = _divide(logged, everyone, settings.selection_share, first)
        share = settings.validation_share
        return cls(
            representation,
            selection,
            [_divide(logged, representation, share, s) for s in seeds],
            [_divide(logged, selection, share / settings.selection_share, s)[1] for s in seeds],
            [int(s) for s in seeds],
        )


def _divide(logged: Logged, stays: Ints, share: float, seed: int) -> tuple[Ints, Ints]:
    rest, part = patient_split(logged.take(stays), [1 - share, share], seed)
    return stays[rest], stays[part]
