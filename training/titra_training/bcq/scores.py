"""How well a model of the clinicians ranks and calibrates their actions."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse

from titra.arrays import Bools, Floats, Ints
from titra.evidence import Interval
from titra.ledger import SMALLEST_COUNT
from titra_training.estimators import resamples
from titra_training.intervals import percentile_interval
from titra_training.tables import patients_in

_EDGES = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])


@dataclass(frozen=True)
class Scores:
    macro: Interval
    micro: Interval
    log_loss: float
    calibration_error: float
    """The share of the probability that would have to move for every bin to come true."""
    calibration: list[tuple[float, float]]
    """Per bin of probability: its mean, and how often such an action was taken."""

    @classmethod
    def of(cls, chances: Floats, action: Ints, patient: Ints, seed: int, draws: int) -> Scores:
        macro, micro = aurocs(chances, action, patient, seed, draws)
        taken, bins = action[:, None] == np.arange(chances.shape[1]), len(_EDGES) + 1
        group = _EDGES.searchsorted(chances).ravel()
        size, expected, observed = (
            np.bincount(group, weights, bins) for weights in (None, chances.ravel(), taken.ravel())
        )
        shown = patients_in(group, np.repeat(patient, chances.shape[1]), bins) >= SMALLEST_COUNT
        return cls(
            percentile_interval(macro),
            percentile_interval(micro),
            float(-np.log(chances[taken]).mean()),
            float(np.abs(expected - observed).sum() / 2 / len(action)),
            [(float(e / n), float(o / n)) for e, o, n in np.c_[expected, observed, size][shown]],
        )


def aurocs(
    chances: Floats, action: Ints, patient: Ints, seed: int = 0, draws: int = 0
) -> tuple[Floats, Floats]:
    """One-against-rest macro and micro AUROC: of the sample, then of each resample of patients.

    The macro average is over the actions that were both taken and not taken.
    """
    names, patient = np.unique(patient, return_inverse=True)
    counts = np.vstack(list(chain([np.ones(len(names))], resamples(names, seed, draws))))
    taken = action[:, None] == np.arange(chances.shape[1])
    each = np.array([_auroc(chances[:, a], action == a, patient, counts) for a in set(action)])
    micro = _auroc(chances.ravel(), taken.ravel(), np.repeat(patient, chances.shape[1]), counts)
    defined = (~np.isnan(each)).sum(0)
    return np.where(defined, np.nansum(each, 0) / defined.clip(1), 0.5), micro


def _auroc(score: Floats, positive: Bools, patient: Ints, counts: Floats) -> Floats:
    """The chance that a positive outranks a negative, for each row of counts of the patients."""
    levels, level = np.unique(score, return_inverse=True)
    shape = len(levels), counts.shape[1]
    hits, misses = (
        sparse.csr_array((np.ones(rows.sum()), (level[rows], patient[rows])), shape) @ counts.T
        for rows in (positive, ~positive)
    )
    pairs, wins = hits.sum(0) * misses.sum(0), (hits * (misses.cumsum(0) - misses / 2)).sum(0)
    return np.divide(wins, pairs, out=np.full(len(counts), np.nan), where=pairs > 0)
