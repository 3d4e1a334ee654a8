"""Whether the evidence holds: false verdicts where nothing works, and intervals against truth."""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace

import numpy as np

from benchmarks.common import is_quick, table
from benchmarks.worlds import cohort_of, truth
from titra.actions import NONE
from titra.evidence import Evidence, Interval
from titra.parallel import run_jobs
from titra.policy import Policy
from titra.windows import Windows
from titra_training.appraisal import appraise, gains_of
from titra_training.findings import Findings
from titra_training.options import Learned, Options, quietly
from titra_training.pipeline import usable
from titra_training.shrunk import learn

STAYS = 5000
TRAINED_ON = {"icu-sepsis": 18_377, "ward": 36_570, "ward-null": 5000}
FIRST_SEED = 7000


def trained(world: str, stays: int, seed: int) -> Learned:
    return learn(usable(cohort_of(world, stays, seed)), Options(), quietly)


def covers(gain: Interval, true: float) -> bool:
    return gain.low <= true <= gain.high


def _null(world: str, seed: int) -> Evidence:
    return trained(world, STAYS, seed).evidence


def nulls(world: str, cohorts: int) -> list[object]:
    found = list(run_jobs(partial(_null, world), range(FIRST_SEED, FIRST_SEED + cohorts)))
    covered = sum(covers(evidence.gain, 0) for evidence in found)
    return [world, cohorts, sum(evidence.supported for evidence in found), covered]


def _simulated(world: str, seed: int) -> tuple[Evidence, float]:
    learned = trained(world, STAYS, seed)
    return learned.evidence, truth(world, learned.policy, 1500, seed).gain


def simulated(world: str, cohorts: int) -> list[object]:
    found = list(run_jobs(partial(_simulated, world), range(FIRST_SEED, FIRST_SEED + cohorts)))
    true, estimate = np.mean([(gain, e.gain.estimate) for e, gain in found], axis=0)
    counts = sum(e.supported for e, _ in found), sum(covers(e.gain, gain) for e, gain in found)
    return [world, cohorts, *counts, f"{true:.2f}", f"{estimate:.2f}"]


def _fresh(world: str, policy: Policy, seed: int) -> tuple[Interval, Interval]:
    evidence = appraise(policy, usable(cohort_of(world, STAYS, seed)))
    return evidence.gain, Findings.of(evidence).wis


def fresh(world: str, cohorts: int) -> list[object]:
    policy = trained(world, TRAINED_ON[world], FIRST_SEED - 1).policy
    true = truth(world, policy, 20_000, 0).gain
    seeds = range(2 * FIRST_SEED, 2 * FIRST_SEED + cohorts)
    found = list(run_jobs(partial(_fresh, world, policy), seeds))
    errors = np.array([[gain.estimate - true for gain in pair] for pair in found])
    figures = (errors[:, 0].mean(), *np.sqrt(np.square(errors).mean(0)))
    covered = sum(covers(gain, true) for gain, _ in found)
    return [world, f"{true:.2f}", f"{covered} of {cohorts}", *(f"{x:.2f}" for x in figures)]


def withholding() -> Iterator[list[str]]:
    """Rules written to break the estimator: no treatment for a sepsis patient, for ever longer."""
    logged = usable(cohort_of("sepsis", STAYS, FIRST_SEED))
    age = list(logged.task.columns).index("age")

    def advise(windows: Windows, rows: np.ndarray, first: int, over: int) -> SimpleNamespace:
        old = windows.values[windows.starts[windows.stay[rows]], age] > over
        return SimpleNamespace(action=np.where(old & (windows.position[rows] < first), 0, NONE))

    rules = {
        "The first 4 windows": partial(advise, first=4, over=0),
        "The whole stay, if over 69": partial(advise, first=logged.horizon, over=69),
        "The whole stay": partial(advise, first=logged.horizon, over=0),
    }
    gains = gains_of(
        [rule(logged.windows, logged.rows).action for rule in rules.values()], logged, 0
    )
    for (name, rule), gain in zip(rules.items(), gains, strict=True):
        policy = SimpleNamespace(task=logged.task, actions=logged.actions, decide=rule)
        estimate = f"{gain.estimate:.1f} ({gain.low:.1f} to {gain.high:.1f})"
        yield [name, estimate, f"{truth('sepsis', policy, 1500, 0).gain:.1f}"]


def main() -> None:
    few = 4 if is_quick(__doc__) else None
    header = ["World", "True gain", "Interval covers", "Bias", "RMSE", "WIS's RMSE"]
    table(header, (fresh(world, few or 100) for world in TRAINED_ON))
    header = ["World", "Cohorts", "Supported", "Interval covers"]
    table(header, (nulls(f"{name}-null", few or 40) for name in ("ward", "diuretics", "sepsis")))
    header += ["Mean true gain", "Mean estimate"]
    table(header, (simulated(world, few or 6) for world in ("sepsis", "diuretics")))
    table(["No treatment for", "Estimate", "True gain"], withholding())


if __name__ == "__main__":
    main()
