"""The ablation study: PROP-RL without each of its three elements, and the worst that can follow.

Without Split-Select-Retrain, one partition's validation set chooses. Without tuning, the state
definition is one partition's. Either leaves an arbitrary choice of partition, so each is tried.
"""

from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from pydantic import BaseModel

from titra.arrays import Floats
from titra.evidence import Interval
from titra.parallel import run_jobs
from titra_training import estimators
from titra_training.inputs import Inputs
from titra_training.logged import Logged
from titra_training.options import Progress, one_thread, quietly
from titra_training.proprl.evaluation import Advised, Trial
from titra_training.proprl.overlap import propensities
from titra_training.proprl.pipeline import divide
from titra_training.proprl.search import Candidate, Search, retrain, search
from titra_training.proprl.settings import Settings

ELEMENTS = "unimportant states", "Split-Select-Retrain", "state tuning"
_STAGE = "Testing each choice"


class Outcome(BaseModel, frozen=True):
    """A selected policy on the test patients. Gains are by WIS, in percentage points."""

    partition: int | None
    """The arbitrary choice that led to it, where the arm leaves one."""
    states: int
    constraint: str
    gap: float | None
    gain: Interval
    effective_stays: float
    alert_share: float
    p_below_full: float | None
    """One-sided and paired: the share of resamples in which it is no worse than the full
    pipeline's policy."""


class Arm(BaseModel, frozen=True):
    removed: list[str]
    choices: int
    outcomes: list[Outcome]
    """Worst first. A choice under which no candidate reaches the ESS floor has none."""

    @property
    def name(self) -> str:
        if len(self.removed) == len(ELEMENTS):
            return "Without all three"
        return "Without " + " and ".join(self.removed) if self.removed else "The full pipeline"


class Ablation(BaseModel, frozen=True):
    task: str
    simulated: bool
    data_hash: str
    seed: int
    settings: dict[str, Any]
    development_stays: int
    test_stays: int
    arms: list[Arm]
    """The full pipeline first."""


@dataclass(frozen=True)
class _Study:
    development: Logged
    test: Logged
    inputs: Inputs
    found: Search
    propensity: Floats
    settings: Settings
    seed: int


def ablate(logged: Logged, settings: Settings, seed: int, progress: Progress = quietly) -> Ablation:
    """An alert budget would be a relaxation of its own, so there is none here, as in the paper."""
    settings = replace(settings, gaps=(*settings.gaps, None), alert_budget=1.0)
    with one_thread():
        development, test = divide(logged, settings, seed)
        inputs = Inputs.fit(development)
        found = search(development, inputs, settings, seed, progress)
        propensity = propensities(inputs.featuriser, development, test, settings, seed)
    removals = sorted(product((False, True), repeat=3), key=lambda r: (sum(r), r[::-1]))
    chosen = [choices(found, settings.ess_floor, *removal) for removal in removals]
    study = _Study(development, test, inputs, found, propensity, settings, seed)
    candidates = dict.fromkeys(c for arm in chosen for c in arm.values() if c is not None)
    tested = _test_all(study, list(candidates), progress)
    return Ablation(
        task=logged.task.name,
        simulated=logged.cohort.simulated,
        data_hash=logged.cohort.digest(),
        seed=seed,
        settings=asdict(settings),
        development_stays=development.n_stays,
        test_stays=test.n_stays,
        arms=[
            _arm(removal, picks, tested, chosen[0][None])
            for removal, picks in zip(removals, chosen, strict=True)
        ],
    )


def choices(
    found: Search, floor: float, no_relaxation: bool, no_ssr: bool, no_tuning: bool
) -> dict[int | None, Candidate | None]:
    """What would be selected, for each partition that could stand in for what was removed.

    The last of the searched gaps is the one without relaxation.
    """
    partitions, gaps = found.gain.shape[0], found.gain.shape[3]
    origin = np.array([definition.partition for definition in found.definitions])

    def choose(partition: int) -> Candidate | None:
        used = slice(partition, partition + 1) if no_ssr else slice(None)
        among = found.eligible(floor, used) & ((np.arange(gaps) == gaps - 1) == no_relaxation)
        return found.select(among & ((origin == partition) | (not no_tuning))[:, None, None], used)

    if no_ssr or no_tuning:
        return {partition: choose(partition) for partition in range(partitions)}
    return {None: choose(0)}


def _test_all(
    study: _Study, candidates: list[Candidate], progress: Progress
) -> dict[Candidate, tuple[Outcome, Floats]]:
    jobs = min(len(candidates), study.settings.partitions)
    tested: dict[Candidate, tuple[Outcome, Floats]] = {}
    for part in run_jobs(partial(_test, study), [candidates[job::jobs] for job in range(jobs)]):
        tested |= part
        progress(_STAGE, len(tested), len(candidates))
    return tested


@one_thread()
def _test(study: _Study, candidates: list[Candidate]) -> dict[Candidate, tuple[Outcome, Floats]]:
    """Each candidate's outcome, and its gain in each resample of the test patients."""
    test, settings, tested = study.test, study.settings, {}
    for candidate in candidates:
        policy = retrain(study.development, study.inputs, study.found, candidate, settings)
        trial = Trial(Advised.by(policy, test), study.propensity, settings, study.seed)
        outcome = Outcome(
            partition=None,
            states=len(policy.table),
            constraint=str(settings.constraints[candidate.constraint]),
            gap=settings.gaps[candidate.gap],
            gain=trial.wis().gain,
            effective_stays=estimators.ess(trial.weights),
            alert_share=trial.test.alert_share,
            p_below_full=None,
        )
        resamples = estimators.resamples(test.cohort.patients, study.seed, settings.draws)
        gains = [estimators.wis_gains(trial.weights, 100 * test.good, n) for n in resamples]
        tested[candidate] = outcome, np.concatenate(gains)
    return tested


def _arm(
    removal: tuple[bool, ...],
    picks: dict[int | None, Candidate | None],
    tested: dict[Candidate, tuple[Outcome, Floats]],
    full: Candidate | None,
) -> Arm:
    outcomes = []
    for partition, candidate in picks.items():
        if candidate is not None:
            (outcome, gains), p = tested[candidate], None
            if full is not None and any(removal):
                p = estimators.p_value(tested[full][1] - gains)
            outcomes.append(outcome.model_copy(update={"partition": partition, "p_below_full": p}))
    return Arm(
        removed=[name for name, removed in zip(ELEMENTS, removal, strict=True) if removed],
        choices=len(picks),
        outcomes=sorted(outcomes, key=lambda outcome: outcome.gain.estimate),
    )
