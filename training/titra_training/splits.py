"""Dividing stays so that no patient is on both sides."""

import numpy as np

from titra.arrays import Ints
from titra.errors import DataError
from titra_training.logged import Logged


def patient_split(logged: Logged, shares: list[float], seed: int) -> list[Ints]:
    """The stays of each part. Parts hold these shares of the patients, balanced by outcome."""
    _, patient = np.unique(logged.cohort.patients, return_inverse=True)
    adverse = np.bincount(patient, logged.cohort.adverse) > 0
    order = np.lexsort([np.random.default_rng(seed).random(len(adverse)), adverse])
    # Multiples of the golden ratio fill the unit interval evenly along any run of the order.
    place = np.empty(len(order))
    place[order] = np.arange(len(order)) * (5**0.5 - 1) / 2 % 1
    part = np.searchsorted(np.cumsum(shares)[:-1] / sum(shares), place, side="right")[patient]
    return [np.flatnonzero(part == number) for number in range(len(shares))]


def patient_folds(logged: Logged, folds: int, seed: int) -> list[tuple[Ints, Ints]]:
    """(training stays, held-out stays) for each fold."""
    everyone = np.arange(logged.n_stays)
    parts = patient_split(logged, [1.0] * folds, seed)
    return [(np.setdiff1d(everyone, part), part) for part in parts]


def hold_out(logged: Logged, share: float, seed: int) -> tuple[Ints, Ints]:
    """(development stays, test stays): by date where the task asks for that, else at random.

    A patient with stays on both sides of the date is tested, and their earlier stays go unused.
    """
    cohort, since = logged.cohort, logged.task.test_from
    if since is None:
        development, test = patient_split(logged, [1 - share, share], seed)
        return development, test
    if cohort.started is None:
        raise DataError("`test_from` needs each stay's `start`: use `stays` and `events` tables.")
    late = cohort.started >= np.datetime64(since)
    early = ~np.isin(cohort.patients, cohort.patients[late])
    if not late.any() or not early.any():
        raise DataError(f"`test_from = {since}` must leave patients on both sides of that date.")
    cohort.ledger.note("Earlier stays of test patients, not used", (~late & ~early).sum())
    return np.flatnonzero(early), np.flatnonzero(late)
