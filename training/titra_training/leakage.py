"""Columns that know the future: how the stay ends, when it ends, or what is given next."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from titra.arrays import Bools, Floats, Ints
from titra.errors import DataError
from titra.features import Chart, Charting
from titra_training.logged import Logged

GIVES_AWAY = 0.98
"""The AUC of one column alone, on patients that it was not fitted on, at which it is named."""
COPIES = 0.95
"""The rank correlation at which a column is taken for a copy. A threshold rule stays under 0.87."""
FEWEST_PATIENTS = 20
"""On each side of a question, for it to be asked at all."""
BINS = 32
MOST_WINDOWS = 30_000


class Leak(NamedTuple):
    column: str
    what: str
    certain: bool
    """If not, a very strong predictor or a strict protocol could explain it."""
    decisions: int


def check_leakage(logged: Logged) -> None:
    """Refuse a column that gives the future away, and note in the ledger those that may."""
    leaks = find_leaks(logged)
    if certain := [f"`{leak.column}` gives away {leak.what}" for leak in leaks if leak.certain]:
        raise DataError(
            f"{'; '.join(certain)}. A model that reads such a column looks good and is of no use. "
            "Remove it from [features], or record it in the window in which it became known. "
            "If it truly is known at the time, set known_at_the_time = true on it."
        )
    for leak in leaks:
        reason = f"Check that it was known at the time: {leak.column} may give away {leak.what}"
        logged.cohort.ledger.note(reason, leak.decisions)


def find_leaks(logged: Logged) -> list[Leak]:
    task = logged.task
    if (stride := len(logged.windows) // MOST_WINDOWS) > 1:
        logged = logged.take(_sample(logged, stride))
    chart = Charting(task)(logged.windows, logged.rows)
    questions = list(_treatment_questions(logged, chart))
    return [
        leak
        for (name, feature), values in zip(task.columns.items(), chart.values.T, strict=True)
        if not feature.known_at_the_time
        for leak in (*_of_outcome(name, values, logged), *_of_doses(name, values, questions))
    ]


class _Question(NamedTuple):
    """Is the next dose high? It is asked apart of those whose present dose is and is not."""

    treatment: str
    rows: Ints
    truth: Bools
    patient: Ints
    dose: Floats


def _treatment_questions(logged: Logged, chart: Chart) -> Iterator[_Question]:
    doses = logged.windows.doses[logged.rows + 1]
    following = logged.actions.levels_of(doses)
    for column, name in enumerate(logged.task.treatments):
        now, then = chart.levels[:, column], following[:, column]
        known = (now >= 0) & (then >= 0)
        splits = np.arange(1, logged.actions.shape[column])
        above = np.array([(then[known] >= level).sum() for level in splits])
        for level in {1, splits[abs(above - known.sum() / 2).argmin()]}:
            for side in (now >= level, now < level):
                rows = np.flatnonzero(known & side)
                truth, patient = then[rows] >= level, logged.patient[rows]
                if _enough(truth, patient):
                    yield _Question(name, rows, truth, patient, doses[rows, column])


def _of_doses(name: str, values: Floats, questions: list[_Question]) -> Iterator[Leak]:
    found: dict[str, bool] = {}
    for treatment, rows, truth, patient, dose in questions:
        bins = _bins(values[rows])
        if _held_out_auc(bins, truth, patient) >= GIVES_AWAY:
            filled, is_flag = np.nan_to_num(values[rows]), len(np.unique(bins)) <= 2
            copied = max(_rank_correlation(filled, dose), _correlation(filled, dose)) >= COPIES
            found[treatment] = found.get(treatment, False) or is_flag or copied
    for treatment, certain in found.items():
        yield Leak(name, f"the next window's {treatment}", certain, len(values))


def _of_outcome(name: str, values: Floats, logged: Logged) -> Iterator[Leak]:
    """Near its end, a stay's outcome may well be plain to see. At its start it never is."""
    adverse, patients = logged.cohort.adverse == 1, logged.cohort.patients
    first, last = values[logged.starts], values[logged.last]
    if _enough(adverse, patients):
        early, late = _bins(first), _bins(last)
        if _held_out_auc(early, adverse, patients) >= GIVES_AWAY:
            yield Leak(name, "the outcome", True, len(values))
        elif _held_out_auc(late, adverse, patients) >= GIVES_AWAY or _dooms(early, adverse):
            yield Leak(name, "the outcome", False, len(values))
    known = ~np.isnan(first)
    enough = known.sum() >= 2 * FEWEST_PATIENTS
    if enough and _rank_correlation(first[known], logged.windows.lengths[known]) >= COPIES:
        yield Leak(name, "the length of the stay", False, len(values))


def _sample(logged: Logged, stride: int) -> Ints:
    """About one stay in `stride`, with no fewer of the rarer outcome than can be helped."""
    groups = [np.flatnonzero(logged.cohort.adverse == outcome) for outcome in (0, 1)]
    steps = [min(stride, max(1, len(group) // (10 * FEWEST_PATIENTS))) for group in groups]
    return np.sort(np.concatenate([g[::step] for g, step in zip(groups, steps, strict=True)]))


def _enough(truth: Bools, patients: Ints) -> bool:
    return all(len(np.unique(patients[truth == side])) >= FEWEST_PATIENTS for side in (True, False))


def _bins(values: Floats) -> Ints:
    """Quantile bins, in which a common value has its own. Bin 0 is for unknown values."""
    known = np.sort(values[~np.isnan(values)])
    edges = np.unique(known)
    if len(edges) > BINS:
        count = min(BINS, max(4, len(known) // 10))
        edges = np.unique(known[np.linspace(0, len(known) - 1, count + 1).astype(np.int64)])
    bins = edges.searchsorted(values) + edges.searchsorted(values, side="right") + 1
    return np.where(np.isnan(values), 0, bins)


def _held_out_auc(bins: Ints, truth: Bools, patients: Ints) -> float:
    """Each half of the patients is ranked by its bin's rate in the other half."""
    size = int(bins.max()) + 1
    cell = ((patients % 2) * 2 + truth) * size + bins
    no, yes = np.bincount(cell, minlength=4 * size).reshape(2, 2, size).swapaxes(0, 1)
    # A bin that the other half has not seen takes after the bins beside it.
    nearby = [np.convolve(row, [0.01, 1, 0.01])[1:-1] for row in (*yes, *(yes + no))]
    rate = ((np.array(nearby[:2]) + 1e-6) / (np.array(nearby[2:]) + 2e-6))[::-1].reshape(-1)
    wins = (np.sign(rate[:, None] - rate) + 1) / 2
    return float(yes.reshape(-1) @ wins @ no.reshape(-1) / (yes.sum() * no.sum()))


def _dooms(bins: Ints, adverse: Bools) -> bool:
    """Whether one value marks a quarter of the adverse outcomes, and nothing else."""
    bad, every = np.bincount(bins, adverse), np.bincount(bins)
    return bool(((bad == every) & (bad >= max(FEWEST_PATIENTS, adverse.sum() / 4))).any())


def _rank_correlation(a: Floats, b: Floats | Ints) -> float:
    return _correlation(_ranks(a), _ranks(b))


def _ranks(values: Floats | Ints) -> Floats:
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[place]


def _correlation(a: Floats, b: Floats) -> float:
    return 0 if a.min() == a.max() or b.min() == b.max() else abs(float(np.corrcoef(a, b)[0, 1]))
