"""The evidence for a fixed policy, from patients that it was neither fitted nor chosen on."""

import numpy as np

from titra.arrays import Ints
from titra.evidence import Evidence, Interval
from titra.policy import Policy
from titra_training.appraisal.summary import mean_interval, summarise
from titra_training.appraisal.trial import Arm, run_trial
from titra_training.causal.double_rl import HeldOut
from titra_training.causal.models import ModelSettings, fit_models
from titra_training.causal.view import View, fine_states
from titra_training.inputs import Inputs
from titra_training.logged import Logged
from titra_training.options import Progress, one_thread, quietly
from titra_training.splits import patient_folds

FOLDS = 4
METHOD = "a doubly robust estimate on patients that the policy never saw"


def appraise(
    policy: Policy, logged: Logged, seed: int = 0, progress: Progress = quietly
) -> Evidence:
    folds = held_out_folds(logged, seed, progress)
    with one_thread():
        trials = [run_trial(policy, held, stays, logged.habit, seed) for stays, held in folds]
    return summarise(logged, trials, METHOD, 1.0, seed)


def gains_of(advice: list[Ints], logged: Logged, seed: int) -> list[Interval]:
    """The gain alone, for each of several policies' advice at these decisions."""
    gains = np.empty((len(advice), logged.n_stays))
    for stays, held in held_out_folds(logged, seed):
        decisions = logged.decisions_of(stays)
        gains[:, stays] = [Arm.of(held, each[decisions]).gain for each in advice]
    return [mean_interval(gain, logged.cohort.patients) for gain in gains]


def held_out_folds(
    logged: Logged, seed: int, progress: Progress = quietly
) -> list[tuple[Ints, HeldOut]]:
    """Each fold's stays, as models fitted on the other folds see them.

    The clinicians here may differ from those in training, so they are modelled afresh.
    """
    settings, folds = ModelSettings(), list[tuple[Ints, HeldOut]]()
    with one_thread():
        inputs = Inputs.fit(logged)
        fine = fine_states(logged, inputs, settings.most_clusters, seed)
        view = View.of(logged, inputs.featuriser, fine)
        for rest, stays in patient_folds(logged, FOLDS, seed):
            progress("Weighing the evidence", len(folds), FOLDS)
            models = fit_models(view.take(rest), settings, seed).models
            folds.append((stays, HeldOut.of(models, view.take(stays))))
    progress("Weighing the evidence", FOLDS, FOLDS)
    return folds
