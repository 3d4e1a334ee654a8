"""The evidence for a fixed policy, from patients that it was neither fitted nor chosen on."""

from titra.evidence import Evidence
from titra.policy import Policy
from titra_training.appraisal.summary import summarise
from titra_training.appraisal.trial import run_trial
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
    """The clinicians here may differ from those in training, so they are modelled afresh."""
    settings, trials = ModelSettings(), []
    with one_thread():
        inputs = Inputs.fit(logged)
        fine = fine_states(logged, inputs, settings.most_clusters, seed)
        view = View.of(logged, inputs.featuriser, fine)
        for rest, stays in patient_folds(logged, FOLDS, seed):
            progress("Weighing the evidence", len(trials), FOLDS)
            models = fit_models(view.take(rest), settings, seed).models
            held = HeldOut.of(models, view.take(stays))
            trials.append(run_trial(policy, held, stays, logged.habit, seed))
    progress("Weighing the evidence", FOLDS, FOLDS)
    return summarise(logged, trials, METHOD, 1.0, seed)
