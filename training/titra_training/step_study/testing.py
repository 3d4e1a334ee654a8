"""The selected policies on the test stays. Nothing here is chosen by."""

from functools import partial

import numpy as np

from titra.actions import NONE
from titra.arrays import Ints
from titra.policy import Policy
from titra_training.appraisal import METHOD, held_out_folds
from titra_training.appraisal.summary import summarise
from titra_training.appraisal.trial import run_trial
from titra_training.bcq.evaluation import Estimates, Evaluator
from titra_training.checkpoints import Checkpoints
from titra_training.logged import Logged
from titra_training.options import one_thread
from titra_training.simulators import Simulation, Truth
from titra_training.step_study.findings import AsServed

Policies = dict[str, dict[int, Policy]]
"""By step and candidate."""


def estimates(
    jobs: dict[str, tuple[Evaluator, Ints]], seed: int, checkpoints: Checkpoints
) -> list[Estimates]:
    """Each job is the test data at some step, and advice for its decisions."""
    return checkpoints.run("Estimating by WIS and FQE", Estimates, partial(_estimate, seed), jobs)


def as_served(
    policies: Policies, tests: dict[str, Logged], seed: int, checkpoints: Checkpoints
) -> dict[str, dict[int, AsServed]]:
    jobs = {f"served {step}": (policies[step], tests[step]) for step in policies}
    found = checkpoints.run(
        "Weighing the evidence", dict[int, AsServed], partial(_as_served, seed), jobs
    )
    return dict(zip(policies, found, strict=True))


def truths(
    policies: Policies, simulation: Simulation | None, stays: int, checkpoints: Checkpoints
) -> dict[tuple[str, int], Truth]:
    known = {
        (step, candidate): policy
        for step, chosen in policies.items()
        for candidate, policy in chosen.items()
        if simulation and simulation.can_follow(policy.task)
    }
    if not (simulation and known):
        return {}
    jobs = {f"truth {step} {candidate}": policy for (step, candidate), policy in known.items()}
    roll_out = partial(_truth, simulation, stays)
    found = checkpoints.run("Following each policy in the simulator", Truth, roll_out, jobs)
    return dict(zip(known, found, strict=True))


@one_thread()
def _estimate(seed: int, job: tuple[Evaluator, Ints]) -> Estimates:
    return job[0].estimates(job[1], seed)


@one_thread()
def _truth(simulation: Simulation, stays: int, policy: Policy) -> Truth:
    return simulation.truth(policy, stays)


@one_thread()
def _as_served(seed: int, job: tuple[dict[int, Policy], Logged]) -> dict[int, AsServed]:
    policies, test = job
    folds = held_out_folds(test, seed)
    order = np.concatenate([stays for stays, _ in folds])
    tested = test.take(order)

    def judged(policy: Policy) -> AsServed:
        trials = [run_trial(policy, held, stays, test.habit, seed) for stays, held in folds]
        gains = np.concatenate([trial.served.gain for trial in trials])
        advice = np.concatenate([trial.advice for trial in trials])
        given = np.where(advice == NONE, tested.action, advice)[tested.known]
        evidence = summarise(test, trials, METHOD, 1.0, seed)
        return AsServed(evidence, gains[order.argsort()], np.bincount(given, None, len(test.habit)))

    return {candidate: judged(policy) for candidate, policy in policies.items()}
