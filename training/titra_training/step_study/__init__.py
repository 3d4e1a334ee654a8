"""The study of time-step size: a policy for each step, judged on the data of every step."""

import json
from dataclasses import asdict
from importlib.metadata import version
from itertools import product
from pathlib import Path

from titra.errors import DataError
from titra.task import Task
from titra_training.bcq.fitting import fit
from titra_training.bcq.selection import ess_cutoff, select
from titra_training.bcq.settings import MASKS, PRESETS, Mask
from titra_training.checkpoints import Checkpoints, write_whole
from titra_training.options import Options, Progress, one_thread, quietly
from titra_training.simulators import Simulation
from titra_training.step_study import testing
from titra_training.step_study.cohorts import Windowed, common_cohort
from titra_training.step_study.crossing import Crossing, action_map, in_force
from titra_training.step_study.findings import Cell, Selection, Step, Study
from titra_training.step_study.recommending import recommend

WORK = "checkpoints"


def run_study(
    tasks: list[Task], data: Path, options: Options, out: Path, progress: Progress = quietly
) -> Study:
    """Finished work is kept under `out`, and a later run with the same inputs starts from it."""
    settings, seed, floor = PRESETS[options.preset], options.seed, options.ess_floor
    cohorts = common_cohort(tasks, data, seed, progress)
    checkpoints = Checkpoints(_claim(out / WORK, cohorts, options), progress)
    steps = {
        task.step: Step(cohort, fit(cohort.parts, options, settings, checkpoints.within(task.step)))
        for task, cohort in zip(tasks, cohorts, strict=True)
    }
    with one_thread():
        crossed = list(product(MASKS, steps.values(), steps.values()))
        chosen = [_select(mask, policy, step, floor) for mask, step, policy in crossed]
        jobs = {
            s.name: (step.fitted.test, _cross(p, step, "test")(p.fitted.test_advice(s.candidate)))
            for s, (_, step, p) in zip(chosen, crossed, strict=True)
        }
    policies = {
        name: {
            s.candidate: step.fitted.policy(s.candidate) for s in chosen if s.policy_step == name
        }
        for name, step in steps.items()
    }
    tests = {name: step.data.parts.test for name, step in steps.items()}
    estimates = testing.estimates(jobs, seed, checkpoints)
    served = testing.as_served(policies, tests, seed, checkpoints)
    truths = testing.truths(policies, Simulation.behind(data), settings.rollout_stays, checkpoints)
    cells = [
        Cell(s, found, served[s.policy_step][s.candidate], truths.get((s.policy_step, s.candidate)))
        for s, found in zip(chosen, estimates, strict=True)
    ]
    best = {name: _own_best(cells, step, floor) for name, step in steps.items()}
    patients = cohorts[0].parts.test.cohort.patients
    recommendation = recommend({name: cell.served for name, cell in best.items()}, patients)
    return Study(options, steps, cells, best, recommendation)


def _cross(policy: Step, data: Step, part: str) -> Crossing:
    ours, theirs = policy.data.parts, data.data.parts
    decision = in_force(getattr(ours, part), getattr(theirs, part))
    return Crossing(decision, action_map(ours.training, theirs.training))


def _select(mask: Mask, policy: Step, data: Step, floor: float | None) -> Selection:
    crossing, judge = _cross(policy, data, "validation"), data.fitted.validation
    candidates = {
        n: c for n, c in enumerate(policy.fitted.candidates) if c.head.networks.mask == mask
    }
    points = [judge.point(crossing(c.advice), c.gain) for c in candidates.values()]
    cutoff = ess_cutoff(points, judge.logged.n_stays, floor)
    pick = select(points, cutoff)
    return Selection(
        mask, policy.name, data.name, [*candidates][pick], points[pick], points, cutoff
    )


def _own_best(cells: list[Cell], step: Step, floor: float | None) -> Cell:
    own = [c for c in cells if c.selection.policy_step == c.selection.data_step == step.name]
    points = [cell.selection.point for cell in own]
    return own[select(points, ess_cutoff(points, step.data.parts.validation.n_stays, floor))]


def _claim(folder: Path, cohorts: list[Windowed], options: Options) -> Path:
    """Refuse a folder that holds work on other inputs, which would be mixed into this study."""
    inputs = {
        "data": [cohort.logged.cohort.digest() for cohort in cohorts],
        "task or steps": [cohort.logged.task.model_dump_json() for cohort in cohorts],
        "options": asdict(options),
        "version of Titra": version("titra"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    if not (path := folder / "inputs.json").exists():
        write_whole(path, json.dumps(inputs).encode())
    earlier = json.loads(path.read_bytes())
    if changed := [name for name in inputs if inputs[name] != earlier.get(name)]:
        raise DataError(
            f"{folder.parent} holds a study that differs in its {', '.join(changed)}. "
            "Give another --out, or delete that folder."
        )
    return folder
