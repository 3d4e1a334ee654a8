"""The default and quick presets: shrunken advantages on the best of two state definitions,
certified by running the whole fit again without each fold of patients."""

from dataclasses import asdict
from functools import partial
from typing import Any

from titra.arrays import Ints
from titra.parallel import run_jobs
from titra.policy import Policy
from titra_training.appraisal import appraise
from titra_training.appraisal.summary import summarise
from titra_training.appraisal.trial import Trial, run_trial
from titra_training.logged import Logged
from titra_training.options import Learned, Options, Progress, one_thread
from titra_training.shrunk.fitting import fit_policy
from titra_training.shrunk.settings import PRESETS, Settings
from titra_training.splits import hold_out, patient_folds

WIDENING = 2**0.5
"""Each fold both scores the others' policies and shapes them, so their errors are correlated. That
can double the variance, and no more."""


def learn(logged: Logged, options: Options, progress: Progress) -> Learned:
    settings = PRESETS[options.preset]
    if logged.task.test_from:
        development, test = hold_out(logged, 0, options.seed)
        progress("Fitting the policy", 0, 1)
        policy, kind = _fit(logged.take(development), options, settings)
        progress("Fitting the policy", 1, 1)
        evidence = appraise(policy, logged.take(test), options.seed, progress)
    else:
        jobs = [None, *patient_folds(logged, settings.folds, options.seed)]
        stage, results = "Fitting the policy, and once more without each fold", []
        progress(stage, 0, len(jobs))
        for result in run_jobs(partial(_job, logged, options, settings), jobs):
            results.append(result)
            progress(stage, len(results), len(jobs))
        (policy, kind), *trials = results
        method = f"a doubly robust estimate, cross-fitted over {settings.folds} folds of patients"
        evidence = summarise(logged, trials, method, WIDENING, options.seed)
    return Learned(policy, evidence, asdict(settings) | {"states_by": kind})


def _job(
    logged: Logged, options: Options, settings: Settings, fold: tuple[Ints, Ints] | None
) -> Any:
    """The policy to ship if there is no fold; else that fold's trial."""
    return (
        _fit(logged, options, settings) if fold is None else _try(logged, options, settings, *fold)
    )


def _fit(logged: Logged, options: Options, settings: Settings) -> tuple[Policy, str]:
    with one_thread():
        fitted = fit_policy(logged, options, settings)
    return fitted.policy, fitted.kind


def _try(logged: Logged, options: Options, settings: Settings, rest: Ints, stays: Ints) -> Trial:
    with one_thread():
        fitted = fit_policy(logged.take(rest), options, settings)
        held = fitted.hold_out(logged.take(stays))
        return run_trial(fitted.policy, held, stays, logged.habit, options.seed)
