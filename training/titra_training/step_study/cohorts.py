"""One cohort and one split, windowed at each step."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np

from titra.data.folder import find_tables, read_cohort
from titra.errors import DataError, TaskError
from titra.ledger import SMALLEST_COUNT
from titra.task import Task
from titra_training.bcq.fitting import Parts, split
from titra_training.logged import Logged
from titra_training.options import Progress
from titra_training.pipeline import usable

MOST_STEPS = 6


@dataclass(frozen=True)
class Windowed:
    """The common cohort at one step."""

    logged: Logged
    parts: Parts
    usable_stays: int
    """Before those that another step cannot use were left out."""


def tasks_at(task: Task, steps: list[str]) -> list[Task]:
    """From the shortest step to the longest."""
    tasks = {t.step_hours: t for t in (task.with_step(step.strip()) for step in steps)}
    if not 2 <= len(tasks) <= MOST_STEPS:
        raise TaskError(f"Give from 2 to {MOST_STEPS} different steps, as in --steps 2h,4h,8h")
    return [tasks[hours] for hours in sorted(tasks)]


def common_cohort(tasks: list[Task], data: Path, seed: int, progress: Progress) -> list[Windowed]:
    if "windows" in find_tables(data):
        raise DataError(
            f"{data} holds windows of one fixed step. The study needs `stays` and `events`, "
            "so that it can window them at each step."
        )
    stage, each = "Windowing the events at each step", list[Logged]()
    for task in tasks:
        progress(stage, len(each), len(tasks))
        each.append(usable(read_cohort(task, data)))
    progress(stage, len(tasks), len(tasks))
    everywhere = reduce(set.intersection, (set(logged.cohort.stay_ids) for logged in each))
    if len(everywhere) < SMALLEST_COUNT:
        raise DataError(f"Only {len(everywhere)} stays have a decision at every step.")
    common = [_only(logged, everywhere) for logged in each]
    stays = split(common[0], seed)
    return [
        Windowed(logged, Parts.of(logged, stays), whole.n_stays)
        for logged, whole in zip(common, each, strict=True)
    ]


def _only(logged: Logged, ids: set[str]) -> Logged:
    kept = np.flatnonzero([stay in ids for stay in logged.cohort.stay_ids])
    rule = "No decision at another of the study's steps"
    logged.cohort.ledger.exclude(rule, logged.n_stays - len(kept), len(kept))
    return logged if len(kept) == logged.n_stays else logged.take(kept)
