"""The default method from end to end, in a clinic where the truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from tests.training.cohorts import TASK, Clinic
from titra.data.folder import read_cohort
from titra.errors import DataError
from titra.registry import Registry
from titra.taskfile import load_task, parse_task
from titra_training import shrunk
from titra_training.budget import within_budget
from titra_training.causal.shrinkage import prior_variance
from titra_training.findings import Findings
from titra_training.logged import Logged
from titra_training.options import Options, quietly
from titra_training.pipeline import evaluate, train
from titra_training.simulators import Simulation
from titra_training.verdict import overlap_faults

CLINIC, QUICK = Clinic(0.3), Options(preset="quick")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return Registry(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def bundle(models):
    return train(CLINIC.cohort(3000), QUICK, models)


def advice_on(bundle, cohort):
    rows = np.flatnonzero(cohort.windows.position < 3)
    return bundle.policy.decide(cohort.windows, rows).action, cohort.windows.values[rows]


def test_a_real_effect_is_found_within_the_budget_and_the_interval_covers_it(bundle):
    evidence, true = bundle.manifest.evidence, CLINIC.gain(bundle.policy)
    assert evidence.supported
    assert evidence.gain.low <= true <= evidence.gain.high
    assert true > 3
    advice, values = advice_on(bundle, CLINIC.cohort(3000, seed=1))
    assert 0.3 < (advice >= 0).mean() <= 0.4
    assert (advice == (values[:, 1] > 0))[advice >= 0].mean() > 0.97


def test_a_pill_that_does_nothing_is_unsupported_though_the_sicker_get_it(models):
    evidence = train(Clinic(0).cohort(3000), QUICK, models).manifest.evidence
    assert not evidence.supported
    assert evidence.gain.low <= 0 <= evidence.gain.high


def test_the_same_seed_gives_the_same_model(bundle, models):
    again = train(CLINIC.cohort(3000), QUICK, models)
    for name in ("arrays.safetensors", "encoder.onnx"):
        assert (again.path / name).read_bytes() == (bundle.path / name).read_bytes()
    assert again.manifest.evidence == bundle.manifest.evidence


def test_no_state_or_supported_action_rests_on_fewer_than_eleven_patients(bundle):
    table = bundle.policy.table
    assert (table.support[~np.isnan(table.q)] >= 11).all()
    assert (np.round(table.share * 9000) >= 11).all()


def test_evaluation_needs_other_patients_and_covers_the_truth(bundle):
    with pytest.raises(DataError, match="trained on this data"):
        evaluate(bundle, CLINIC.cohort(3000))
    evidence = evaluate(bundle, CLINIC.cohort(3000, seed=2))
    assert evidence.gain.low <= CLINIC.gain(bundle.policy) <= evidence.gain.high
    baselines = Findings.of(evidence).baselines
    assert [b.name.split()[0] for b in baselines] == ["Never", "Always", "Most", "Random"]


def test_a_safety_rule_and_another_budget_are_obeyed(models):
    rule = 'safety = [{ treatment = "pill", feature = "illness", above = 1 }]'
    cohort = replace(CLINIC.cohort(3000), task=parse_task(TASK + rule))
    advice, values = advice_on(train(cohort, replace(QUICK, alert_budget=0.7), models), cohort)
    assert 0 < (advice >= 0).mean() <= 0.7
    assert values[advice == 1, 0].max() <= 1


@pytest.mark.parametrize(
    "options", [replace(QUICK, encoder="gru"), replace(QUICK, method="bcq")], ids=["gru", "bcq"]
)
def test_recurrent_models_serve_a_stay_alike_alone_and_in_a_batch(models, options):
    bundle, windows = train(CLINIC.cohort(1500), options, models), CLINIC.cohort(30, 5).windows
    together = bundle.policy.decide(windows, windows.starts + 1)
    alone = [bundle.policy.decide(windows.take(np.array([n])), np.array([1])) for n in range(30)]
    assert [(d.state[0], d.action[0]) for d in alone] == [
        *zip(together.state, together.action, strict=True)
    ]
    assert 0 < bundle.manifest.evidence.alert_share <= 0.45


def test_the_report_is_one_page_with_every_part_and_keeps_text_as_text(models):
    card = 'description = "<script>alert(1)</script>"'
    cohort = replace(CLINIC.cohort(1000), task=parse_task(TASK + card))
    page = (train(cohort, QUICK, models).path / "report.html").read_text()
    for title in ("The evidence", "The states", "Example stays", "The cohort", "Model card"):
        assert f"<h2>{title}</h2>" in page
    assert "<script" not in page
    assert 'src="http' not in page


def test_alerts_go_where_they_gain_most():
    gain, share = np.array([1, 3, np.nan, 2, -1]), np.array([0.2, 0.2, 0.2, 0.15, 0.25])
    assert np.flatnonzero(within_budget(gain, share, 0.4)).tolist() == [1, 3]
    assert np.flatnonzero(within_budget(gain, share, 1)).tolist() == [0, 1, 3]


@pytest.mark.parametrize("variance", [0, 4])
def test_shrinkage_finds_the_spread_behind_noisy_estimates(variance):
    rng, noise = np.random.default_rng(0), np.linspace(0.5, 2, 20_000)
    estimates = rng.normal(0, np.sqrt(variance + noise))
    assert prior_variance(estimates**2 - noise, noise) == pytest.approx(variance, abs=0.15)


def test_never_treating_sepsis_is_not_taken_for_a_reliable_gain(tmp_path):
    """It truly costs 13 points, and the records hold too few untreated stays to show that."""
    Simulation("sepsis").write(tmp_path, 1500, 5)
    logged = Logged.of(read_cohort(load_task("sepsis"), tmp_path))
    evidence = shrunk.learn(logged, Options(preset="quick"), quietly).evidence
    never = Findings.of(evidence).baselines[0]
    assert (never.name, never.reliable) == ("Never treat", False)


def test_only_a_policy_that_mostly_advises_is_refused_for_lacking_weight():
    cases = (0.9, 0.14), (0.9, 0.03), (0.4, 0.14)
    assert [len(overlap_faults(1000, 0, *case)) for case in cases] == [1, 0, 0]
