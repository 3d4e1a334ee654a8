"""The judge's worlds, where a policy's true gain is known. TITRA_JUDGE names their folder."""

import os
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import ROOT
from titra.cohort import Cohort
from titra.data.folder import read_cohort
from titra.policy import Policy
from titra.taskfile import load_task
from titra.windows import Windows
from titra_training.simulators import Simulation

JUDGE = Path(os.environ.get("TITRA_JUDGE", ROOT.parent / "shared/judge"))
SIMULATED = {f"{task}-null": Simulation(task, 0) for task in ("sepsis", "diuretics")} | {
    task: Simulation(task) for task in ("sepsis", "diuretics")
}


@cache
def judge():
    sys.path.append(str(JUDGE))
    import judge

    return judge


@cache
def world(name: str):
    return judge().WORLDS[name]()


def cohort_of(name: str, stays: int, seed: int) -> Cohort:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch) / "data"
        if simulation := SIMULATED.get(name):
            simulation.write(folder, stays, seed)
            return read_cohort(load_task(simulation.task), folder)
        judge().write_cohort(world(name), name, folder, stays, seed)
        return read_cohort(load_task(folder / "task.toml"), folder)


def truth(name: str, policy: Policy, stays: int, seed: int):
    """What following the advice gains, whatever the verdict, without going through the service."""
    if simulation := SIMULATED.get(name):
        return simulation.truth(policy, stays, seed)
    task, history = policy.task, []

    def advise(present: np.ndarray, window: dict[str, np.ndarray]) -> np.ndarray:
        history.append(np.empty((stays, len(window)), np.float32))
        history[-1][present] = np.array([window[n] for n in (*task.columns, *task.treatments)]).T
        rows = np.stack([step[present] for step in history], 1).reshape(-1, len(window))
        lengths, parts = np.full(len(present), len(history)), np.hsplit(rows, [len(task.columns)])
        windows = Windows(lengths, *parts, np.zeros(len(present), int))
        return policy.decide(windows, windows.latest).action

    return world(name).truth(advise, stays, 10**6 + seed)
