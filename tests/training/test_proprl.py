from dataclasses import replace

import numpy as np
import pytest
from sklearn.cluster import KMeans

from tests.training.cohorts import Clinic
from titra.actions import NONE
from titra.registry import Registry
from titra.states import Nearest
from titra.task import Rewards
from titra_training.kmeans import ensemble_kmeans, kmeans
from titra_training.logged import Logged
from titra_training.options import Options, quietly
from titra_training.pipeline import publish
from titra_training.proprl.ablation import ablate
from titra_training.proprl.findings import TOPIC, PaperFindings
from titra_training.proprl.mdp import Model, bootstrap_distance, relax
from titra_training.proprl.pipeline import learn
from titra_training.proprl.settings import PRESETS, Constraint
from titra_training.report import ablation as ablation_report

SMALL = replace(PRESETS["quick"], partitions=2, ks=(10, 20), kmeans_runs=4)
REWARDS = Rewards(good=100, adverse=-100)


def one_state(*cells):
    """Each cell is (action, good ends, adverse ends)."""
    action, end = np.array([(a, 1 + (n >= g)) for a, g, b in cells for n in range(g + b)]).T
    return Model.count(np.zeros(len(action), int), action, end, (1, 3), rare_count=5)


def test_a_rare_action_has_no_q_value_and_a_lone_one_raises_no_alert():
    model = one_state((0, 15, 35), (1, 2, 0))
    q = model.q_values(Constraint(bcq=0), REWARDS, 0.99)
    np.testing.assert_allclose(q, [[-40, np.nan, np.nan]])
    assert relax(q, model, [0], 1).tolist() == [[NONE]]


def test_without_an_effect_there_is_no_advice_however_rare_the_treatment():
    model = one_state((0, 810, 90), (1, 90, 10))
    assert relax(model.q_values(Constraint(), REWARDS, 0.99), model, [0], 1).tolist() == [[NONE]]


def test_the_constraints_and_the_unimportance_gap():
    model = one_state((0, 80, 20), (1, 27, 3), (2, 4, 3))
    assert model.allowed(Constraint(bcq=0.3)).tolist() == [True, False, False]
    assert model.allowed(Constraint(pmdp=0.1)).tolist() == [True, True, False]
    q = model.q_values(Constraint(pmdp=0.1), REWARDS, 0.99)
    assert relax(q, model, [19, 20], 1).tolist() == [[1], [NONE]]


@pytest.mark.parametrize("seed", range(3))
def test_value_iteration_agrees_with_plain_sweeps(seed):
    state, action, after = np.random.default_rng(seed).integers([6, 3, 8], size=(900, 3)).T
    moves, value = np.zeros((6, 3, 8)), np.zeros(6)
    np.add.at(moves, (state, action, after), 1)
    for _ in range(300):
        q = moves @ np.r_[0.99 * value, 100, -100] / moves.sum(2)
        value = q.max(1)
    model = Model.count(state, action, after, (6, 3), 5)
    np.testing.assert_allclose(model.q_values(Constraint(), REWARDS, 0.99), q, atol=1e-6)


def test_the_uncertainty_is_the_mean_distance_in_a_large_bootstrap():
    shares = np.array([0.6, 0.3, 0.1])
    drawn = np.random.default_rng(0).multinomial(20, shares, 200_000) / 20
    expected = [abs(drawn - shares).sum(1).mean() / 2, 0]
    assert bootstrap_distance(np.array([[12, 6, 2], [9, 0, 0]])) == pytest.approx(
        expected, abs=1e-3
    )


def test_kmeans_reaches_scikit_learns_inertia():
    x = np.random.default_rng(0).normal(size=(3000, 8)).astype("f4")
    centroids = kmeans(x, 30, seed=0)
    inertia = np.square(x - centroids[Nearest(centroids)(x)]).sum()
    assert inertia < 1.01 * KMeans(30, n_init=1, random_state=0).fit(x).inertia_


def test_the_ensembles_consensus_finds_clear_clusters():
    centres = np.arange(5) * 10.0
    x = np.random.default_rng(0).normal(np.tile(centres, 200)[:, None]).astype("f4")
    (found,) = ensemble_kmeans(x, np.full(250, 4), [5], seed=0, runs=8)
    assert np.sort(found[:, 0]) == pytest.approx(centres, abs=0.4)


def test_the_papers_pipeline_finds_a_clear_effect_and_reports_every_estimate(tmp_path):
    clinic, options = Clinic(0.6), Options(preset="paper")
    logged = Logged.of(replace(clinic.cohort(5000), clinicians=np.arange(20_000) // 4 % 9))
    bundle = publish(learn(logged, options, quietly, SMALL), logged, options, Registry(tmp_path))
    findings = PaperFindings.model_validate(bundle.manifest.evidence.details[TOPIC])
    true = clinic.gain(bundle.policy)
    assert true > 3
    assert len(findings.estimates) == 5
    assert all(abs(estimate.gain.estimate - true) < 5 for estimate in findings.estimates)
    assert findings.behaviour_check.gain.low < 0 < findings.behaviour_check.gain.high
    assert findings.divergent_states
    assert 0 < findings.disagreement.among_clinicians < 1


def test_the_ablation_removes_each_element_and_puts_the_worst_case_first(tmp_path):
    study = ablate(Logged.of(Clinic(0.6).cohort(2500)), SMALL, 0, quietly)
    assert len({arm.removed[0] for arm in study.arms if len(arm.removed) == 1}) == 3
    for arm in study.arms:
        gains = [outcome.gain.estimate for outcome in arm.outcomes]
        assert gains == sorted(gains)
    ablation_report.write(study, tmp_path)
    assert "Worst cases" in (tmp_path / "report.html").read_text()
