"""Estimators against cases worked by hand."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from tests.training.cohorts import logged_of
from titra.actions import NONE
from titra_training import estimators
from titra_training.appraisal.summary import e_value, mean_interval
from titra_training.bcq.fqe import neural_fqe
from titra_training.bcq.settings import FqeSettings
from titra_training.bcq.weighting import Weights, evaluate
from titra_training.causal.double_rl import HeldOut, longest_trace, occupancy_ratios, traced_weights
from titra_training.causal.effects import Expectations
from titra_training.causal.history import lambda_returns
from titra_training.model_estimators import Chain, wdr

RATIOS, LENGTHS = np.array([2, 0.5, 3, 1, 0.5]), np.array([1, 2, 2])
RETURNS, ONCE = np.array([100.0, 0, 100]), np.ones((1, 3))


def test_ratios_are_1_on_a_deferral_and_where_the_action_is_unknown():
    advice, action = np.array([1, 1, NONE, 1]), np.array([1, 0, 0, NONE])
    assert estimators.ratios(advice, action, np.full(4, 0.25), 0.1) == approx([3.7, 0.1, 1, 1])


def test_wis_and_its_effective_size():
    weights = estimators.stay_weights(RATIOS, LENGTHS)
    assert weights == approx([2, 1.5, 0.5])
    assert estimators.wis(weights, RETURNS) == approx(62.5)
    assert estimators.ess(weights) == approx(16 / 6.5)
    assert estimators.ess(weights, np.array([7, 8, 8])) == approx(2)


def test_the_clinicians_own_policy_gains_exactly_nothing():
    weights = estimators.stay_weights(np.ones(12), np.array([1, 3, 8]))
    found = estimators.paired_bootstrap(weights, RETURNS, np.arange(3), seed=0)
    assert (found.value, estimators.ess(weights)) == (approx(200 / 3), 3)
    assert (found.gain.low, found.gain.high, found.p_value) == (0, 0, 1)


def test_a_patients_stays_are_resampled_together():
    (counts,) = estimators.resamples(np.array([5, 9, 5]), seed=0, draws=20)
    assert (counts[:, 0] == counts[:, 2]).all()
    assert set(counts[:, :2].sum(1)) == {2}


def test_the_three_weightings_each_with_its_own_ess():
    """Running weights are (2, 0.5, 1) and then (1.5, 0.5), so 4/7 ends at the first step."""
    weights = Weights.of(RATIOS, LENGTHS)
    assert weights.plain(ONCE)[0] == approx([4 / 8, 3 / 8, 1 / 8])
    assert weights.per_horizon(ONCE)[0] == approx([16 / 28, 9 / 28, 3 / 28])
    assert weights.by_length(ONCE)[0] == approx([1 / 3, 1 / 2, 1 / 6])
    assert evaluate(weights.by_length, RETURNS, ONCE)[:, 0] == approx([50, 36 / 14])


def test_the_cap_grows_with_the_horizon():
    weights = Weights.of(RATIOS, LENGTHS, growth=1.2)
    assert (weights.final, weights.capped) == (approx([1.2, 1.44, 0.5]), approx(2 / 3))


def two_steps():
    """s0, then s1, where only action 1 ends well. The policy takes 0 and then 1."""
    stays = [([first, second], not second) for first in (0, 1) for second in (0, 1)]
    logged = logged_of(*stays * 10)
    return logged, logged.step


def test_fqe_discounts_once_for_each_step_before_the_reward():
    logged, state = two_steps()
    assert Chain.of(logged, state, state, 0.99).fqe(np.ones((1, 40))) == approx([99])


def test_neural_fqe_finds_the_same():
    logged, state = two_steps()
    found = neural_fqe(logged, np.eye(2, dtype="f4")[state], state, 0, FqeSettings(), 0, 0.99)
    assert found.estimate == approx(99, abs=0.7)


def test_advice_never_seen_followed_is_the_floor_in_fqe_and_usual_care_in_the_model():
    chain = Chain.of(logged_of(([0], False), ([0], True)), np.zeros(2, int), np.ones(2, int))
    once = np.ones((1, 2))
    assert (chain.fqe(once), chain.approximate_model(once)) == (approx([0]), approx([50]))


def test_weighted_doubly_robust():
    """50 + (2 * 50 + 0.5 * 10 + 1 * -10) / 3.5 + (1.5 * -60 + 0.5 * 60) / (2 + 1.5 + 0.5)"""
    logged = logged_of(([0], False), ([0, 0], True), ([0, 0], False))
    value = np.array([50.0, 50, 60, 50, 40])
    assert wdr(logged, RATIOS, value, ONCE) == approx([50 + 95 / 3.5 - 15])


@pytest.mark.parametrize(("trace", "targets"), [(0, [0.6, 0.8, 1]), (0.5, [0.75, 0.9, 1])])
def test_lambda_returns(trace, targets):
    logged = logged_of(([0, 0, 0], False))
    assert lambda_returns(logged, np.array([0.5, 0.6, 0.8]), trace) == approx(targets)


def test_a_full_trace_is_the_product_of_the_earlier_ratios_and_none_is_the_occupancy():
    logged, occupancy, ratio = logged_of(([0, 0, 0], False)), np.full(3, 0.7), np.array([2, 3, 9])
    assert traced_weights(logged, occupancy, ratio, 1) == approx([1, 2, 6])
    assert traced_weights(logged, occupancy, ratio, 0) == approx([1, 0.7, 0.7])


def test_occupancy_is_how_much_more_often_the_policy_reaches_a_state():
    """The first action picks the second state, so always taking 1 doubles one of them."""
    logged = logged_of(*[([0, 0], False), ([1, 0], False)] * 20_000)
    state = np.tile([0, 1, 0, 2], 20_000)
    basis = np.c_[np.ones(len(state)), state == 1, state == 2].astype("f4")
    weights = occupancy_ratios(logged, basis, np.tile([0.0, 1, 2, 1], 20_000))
    assert weights[[0, 3]] == approx([1, 2], abs=0.02)


@pytest.mark.parametrize(("propensity", "advantage"), [(0.5, 0), (0.8, 0.2)])
def test_double_rl_is_right_if_either_of_its_models_is(propensity, advantage):
    """Half get the pill. Of those 90% end well, and of the others 50%."""
    stays = [([1], False)] * 9 + [([1], True)] + [([0], False), ([0], True)] * 5
    chances = np.tile([1 - propensity, propensity], (20, 1))
    expected = Expectations(np.full(20, 0.7), chances, np.full(20, 0.21))
    advantages = np.tile([-advantage, advantage], (20, 1))
    held = HeldOut(logged_of(*stays), np.zeros((20, 1)), expected, advantages)
    assert held.score(np.ones(20, int)).gain.mean() == approx(0.2)


def test_a_full_trace_is_not_chosen_because_its_weights_have_died_out():
    """The first ratio of 0 hides the later ones from the full trace, and from no other."""
    logged, ratio = logged_of(([0] * 5, False)), np.array([0.0, 9, 9, 9, 9])
    assert longest_trace(logged, np.ones(5), ratio) == 0


def test_recent_advantages_fade_and_stop_at_the_stays_end():
    logged = logged_of(([1, 0, np.nan, 1], False), ([1], False))
    held = HeldOut(logged, np.zeros((5, 1)), None, np.tile([-0.1, 0.4], (5, 1)))
    assert held.lately == approx([0, 0.4, 0.1, 0.05, 0])


def test_an_interval_counts_a_patient_once():
    alone = mean_interval(np.array([0.0, 2]), np.array([0, 1]))
    assert alone == mean_interval(np.array([0.0, 0, 2, 2]), np.array([0, 0, 1, 1]))
    assert (alone.estimate, alone.high) == (1, approx(2.96, abs=1e-3))


def test_the_e_value_for_halving_a_risk():
    assert (e_value(0.2, 0.1), e_value(0.2, -0.1)) == (approx(2 + 2**0.5), 1)
