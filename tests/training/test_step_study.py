import csv
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from tests.toy import toy_manifest
from tests.training.cohorts import TASK, logged_of
from titra.actions import NONE, ActionSpace
from titra.errors import DataError, RegistryError
from titra.evidence import Interval
from titra.registry import Registry
from titra.taskfile import load_task
from titra_training.options import Options
from titra_training.simulators import Simulation
from titra_training.step_study import registering, report, results, run_study
from titra_training.step_study.cohorts import tasks_at
from titra_training.step_study.crossing import Crossing, in_force, overlapping_levels
from titra_training.step_study.findings import AsServed
from titra_training.step_study.recommending import recommend

OPTIONS, TASKS = Options("bcq", "quick"), tasks_at(load_task("diuretics"), ["24h", "12h"])


def stays_at(step, *hours):
    stays = [([0] * (-(-length // step) - 1), False) for length in hours]
    return logged_of(*stays, text=TASK.replace('"4h"', f'"{step}h"'))


def test_a_longer_steps_advice_is_held_and_a_shorter_step_advises_once_a_window():
    """Stays of 11 and 6 hours. At 2h they have 5 and 2 decisions; at 4h, 2 and 1."""
    fine, coarse = stays_at(2, 11, 6), stays_at(4, 11, 6)
    assert in_force(coarse, fine).tolist() == [NONE, 0, 0, 1, 1, NONE, 2]
    assert in_force(fine, coarse).tolist() == [1, 3, 6]
    crossing = Crossing(in_force(coarse, fine), np.array([0, 1]))
    assert crossing(np.array([1, NONE, 0])).tolist() == [NONE, 1, 1, NONE, NONE, NONE, 0]


def test_the_overlap_rule_keeps_the_level_when_cuts_scale_with_the_step():
    for own, other in permutations((1, 2, 4, 8), 2):
        cuts = [ActionSpace(load_task("sepsis").with_step(f"{h}h")).cuts[0] for h in (own, other)]
        edges = np.r_[0, cuts[0], 2000 * own] * other / own
        assert overlapping_levels(edges, cuts[1]).tolist() == [0, 1, 2, 3, 4]


def test_the_overlap_rule_for_fixed_cuts():
    """Four doses of 0-100, 100-500 and 500-800 add up to 0-400, 400-2,000 and 2,000-3,200."""
    assert overlapping_levels(4 * np.array([0, 100, 500, 800]), (100, 500)).tolist() == [0, 2, 3, 3]


@pytest.mark.parametrize(
    ("lead", "patients", "step", "words"),
    [
        (3, 400, "2h", "Decide every 2h"),
        (0.1, 400, None, "tell 2h and 4h apart"),
        (3, 90, None, "small"),
    ],
)
def test_a_step_is_recommended_only_if_it_clearly_beats_the_others(lead, patients, step, words):
    def served(mean, sign):
        gain = Interval(estimate=mean, low=mean - 1, high=mean + 1)
        evidence = toy_manifest().evidence.model_copy(update={"gain": gain, "patients": patients})
        return AsServed(evidence, mean + sign * np.resize([5, -5], patients), np.zeros(2))

    found = recommend({"2h": served(2 + lead, 1), "4h": served(2, -1)}, np.arange(patients))
    assert (found.step, words in found.finding) == (step, True)


class Killed(Exception):
    pass


def test_a_study_resumes_gives_every_cell_and_registers_a_policy(tmp_path):
    Simulation("diuretics").write(data := tmp_path / "data", 250)

    def die(stage, done, _):
        if "FQE" in stage and done == 3:
            raise Killed

    with pytest.raises(Killed):
        run_study(TASKS, data, OPTIONS, tmp_path, die)
    kept = {file: file.stat().st_mtime_ns for file in tmp_path.glob("checkpoints/*")}
    study = run_study(TASKS, data, OPTIONS, tmp_path)
    assert len(kept) > 10
    assert all(file.stat().st_mtime_ns == time for file, time in kept.items())
    assert [c.estimates for c in study.cells] == [
        c.estimates for c in run_study(TASKS, data, OPTIONS, tmp_path / "unbroken").cells
    ]
    with pytest.raises(DataError, match="differs in its options"):
        run_study(TASKS, data, replace(OPTIONS, alert_budget=0.2), tmp_path)

    rows = list(csv.DictReader(results.write(study, tmp_path).read_text().splitlines()))
    assert len({(r["behavior_model"], r["policy_step"], r["data_step"]) for r in rows}) == 8
    for name in ("phwis", "ess", "fqe"):
        assert all(
            float(r[f"{name}_low"]) <= float(r[name]) <= float(r[f"{name}_high"]) for r in rows
        )
    assert all(row["true_gain"] for row in rows)
    assert all(f"Table {number}" in report.render(study) for number in range(3, 8))

    registry = Registry(tmp_path / "registry")
    assert registering.register(study, "nn-12h-on-24h", registry).name == "diuretics-12h"
    with pytest.raises(RegistryError, match="recommends no step"):
        registering.register(study, "recommended", registry)
