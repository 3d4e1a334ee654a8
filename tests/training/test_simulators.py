import numpy as np
import pytest

from titra.data.folder import read_cohort
from titra.taskfile import load_task
from titra_training.logged import Logged
from titra_training.options import Options
from titra_training.shrunk.fitting import fit_policy
from titra_training.shrunk.settings import PRESETS
from titra_training.simulators import Simulation


@pytest.fixture(scope="module", params=["sepsis", "diuretics"])
def logged(request, tmp_path_factory):
    Simulation(request.param).write(folder := tmp_path_factory.mktemp("data"), 1000, 0)
    assert Simulation.behind(folder) == Simulation(request.param)
    return Logged.of(read_cohort(load_task(request.param), folder))


def test_stays_are_labelled_irregular_and_cut_short(logged):
    cohort = logged.cohort
    assert cohort.simulated
    assert 0.1 < np.isnan(cohort.windows.values).mean() < 0.8
    assert cohort.cut_short.mean() > 0.3
    assert logged.n_patients < logged.n_stays


def test_advice_changes_the_outcome_only_if_the_treatment_has_an_effect(logged):
    policy = fit_policy(logged, Options(), PRESETS["quick"]).policy
    inert, real = (Simulation(logged.task.name, effect).truth(policy, 100) for effect in (0, 1))
    assert inert.alert_share > 0
    assert (inert.gain, inert.standard_error) == (0, 0)
    assert real.standard_error > 0
