"""A policy's true gain: the same patients with the same luck, with and without its advice."""

from dataclasses import dataclass
from datetime import time
from functools import lru_cache

import numpy as np

from titra import cells
from titra.actions import NONE, ActionSpace
from titra.arrays import Floats, Ints
from titra.clock import MINUTE, NEVER, from_wall
from titra.errors import TaskError
from titra.events.codebook import Codebook, Kind
from titra.events.table import Stays
from titra.events.windowing import window_events
from titra.ledger import Ledger
from titra.policy import Policy
from titra.task import Task
from titra.windows import Windows
from titra_training.simulators.ward import Ward
from titra_training.simulators.world import World

_CALM_DAY = np.datetime64("2015-06-01", "us").astype(np.int64)
"""No stay that begins then meets a change of the clocks."""


@dataclass(frozen=True)
class Truth:
    gain: float
    """Percentage points fewer deaths than under the clinicians."""
    standard_error: float
    alert_share: float
    clinicians: float
    """The percentage of stays that end well under the clinicians."""


def roll_out(world: World, effect: float, policy: Policy, stays: int, seed: int) -> Truth:
    """Advice is followed whenever it is given, and the clinicians decide on a deferral.

    Deaths are not drawn: each stay counts by its chance of surviving, which removes most noise.
    """
    _check_fits(world, policy)
    ward, step = Ward(world, stays, seed, effect, mortal=False), policy.task.step_hours
    alerts = decisions = 0.0
    ward.run(step)
    while ward.now < world.longest:
        present = np.flatnonzero(ward.present)
        levels = np.full((stays, len(world.drugs)), NONE)
        if len(present):
            windows = windows_so_far(ward, policy.task, present)
            action = policy.decide(windows, windows.latest).action
            levels[present[action != NONE]] = policy.actions.levels[action[action != NONE]]
            alerts += ward.survival[present] @ (action != NONE)
            decisions += float(ward.survival[present].sum())
        ward.run(ward.now + step, levels)
    usual = _under_clinicians(world, effect, stays, seed)
    gains = 100 * (ward.chance_of_good - usual)
    return Truth(
        float(gains.mean()),
        float(gains.std() / np.sqrt(max(stays - 1, 1))),
        float(alerts / decisions) if decisions else 0.0,
        float(100 * usual.mean()),
    )


@lru_cache(maxsize=4)
def _under_clinicians(world: World, effect: float, stays: int, seed: int) -> Floats:
    ward = Ward(world, stays, seed, effect, mortal=False)
    ward.run(world.longest)
    return ward.chance_of_good


def windows_so_far(ward: Ward, task: Task, stays: Ints) -> Windows:
    """What the charts of these stays hold now, windowed as a data folder's events would be."""
    hour = np.array([_CALM_DAY + 60 * MINUTE * (ward.world.first_round or 0)])
    zero, book, record = from_wall(hour, task.timezone)[0], Codebook.of(task), ward.record()
    number = np.full(len(ward.start), NONE)
    number[stays] = np.arange(len(stays))
    mine = np.flatnonzero(number[record.stay] != NONE)
    times, ends = zero + MINUTE * record.time[mine], zero + MINUTE * record.end[mine]
    events = book.route(
        [Kind(code, unit or "") for code, unit in ward.units.items()],
        record.code[mine],
        record.value[mine],
        Ledger(),
        stay=number[record.stay[mine]],
        time=times,
        end_time=np.where(ends > times, ends, NEVER),
        available_time=zero + MINUTE * record.available[mine],
    )
    spans = Stays(
        start=zero + MINUTE * ward.start[stays],
        end=zero + MINUTE * np.minimum(ward.end[stays], round(60 * ward.now)),
        eligible_from=np.full(len(stays), NEVER),
        treatments_recorded=np.ones(len(stays), bool),
        static=_static(ward, task)[stays],
    )
    return window_events(book, spans, events, Ledger())[0]


def _static(ward: Ward, task: Task) -> Floats:
    values = np.full((len(ward.start), len(task.features)), np.nan, np.float32)
    for column, (name, feature) in enumerate(task.features.items()):
        if name in ward.static and feature.categories:
            labels, label = np.unique(ward.static[name], return_inverse=True)
            positions = [cells.category(text, feature.categories)[0] for text in labels.tolist()]
            values[:, column] = np.array(positions)[label]
        elif name in ward.static:
            values[:, column] = ward.static[name]
    return values


def can_follow(world: World, task: Task) -> bool:
    """Whether the task's windows end on the world's ticks, and its levels mean the same doses."""
    step, actions = task.step_hours, ActionSpace(task)
    anchor = None if world.first_round is None else time(world.first_round)
    if actions.shape != tuple(len(drug.bands) for drug in world.drugs):
        return False
    middles = [np.mean(d.bands, 1) * (step if d.form == "volume" else 1) for d in world.drugs]
    levels = actions.levels_of(np.array(middles).T).T
    return task.anchor == anchor and not step % world.tick and (np.diff(levels) == 1).all().item()


def _check_fits(world: World, policy: Policy) -> None:
    if not can_follow(world, policy.task):
        raise TaskError(
            f"The {world.name} simulator can follow only a policy with the built-in task's dose "
            f"levels and anchor, and a step that is a multiple of {world.tick * 60:g} minutes."
        )
