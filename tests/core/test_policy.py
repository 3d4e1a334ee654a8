from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.toy import NAN, TASK, toy_policy, toy_windows
from titra.actions import NONE
from titra.features import Featuriser
from titra.states import best_actions
from titra.taskfile import parse_task

POLICY = toy_policy()
MEASURED = st.just(NAN) | st.floats(-10, 300, width=32)
STAYS = st.lists(st.tuples(*[MEASURED] * 6), min_size=1, max_size=5)


def test_a_value_is_carried_for_its_hold_and_never_into_the_next_stay():
    quiet = (NAN, NAN, NAN, NAN, 0, 0)
    windows = toy_windows([(71, 90, 2, 4, 0, 0), quiet, quiet, quiet], [quiet])
    chart = POLICY.featuriser.chart(windows, np.arange(5))
    assert (~np.isnan(chart.values)).sum(0).tolist() == [4, 2, 3, 4]


@given(STAYS, STAYS, STAYS)
def test_a_decision_depends_on_neither_the_future_nor_the_neighbours(stay, later, other):
    rows = np.arange(len(stay))
    alone = POLICY.decide(toy_windows(stay), rows)
    among = POLICY.decide(toy_windows(other, stay + later), rows + len(other))
    np.testing.assert_equal(vars(alone), vars(among))
    assert ((alone.action == NONE) == (alone.reasons != 0)).all()


def test_an_action_without_a_q_value_is_never_the_best():
    assert best_actions(np.array([[NAN, -40], [-40, NAN], [NAN, NAN]])).tolist() == [1, 0, NONE]


def test_an_unsupported_policy_keeps_its_advice_as_the_candidate():
    windows = toy_windows([(71, 101, 2, 4, 0, 0)])
    decided = POLICY.decide(windows, windows.latest, supported=False)
    assert (decided.action.tolist(), decided.candidate.tolist()) == ([NONE], [6])


def test_fiddle_features_have_quantile_bins_recency_and_no_rare_variable():
    task = parse_task(TASK + "[fiddle]\nsummaries = []\nbins = 4\nrare = 0.05")
    stays = [[(70, 60 + n, 2 if n < 3 else NAN, 4 if n % 2 else NAN, 0, 0)] for n in range(101)]
    windows = toy_windows(*stays)
    featuriser = Featuriser.fit(task, windows, windows.latest)
    matrix = featuriser.matrix(featuriser.chart(windows, windows.latest))
    columns = dict(zip(featuriser.names, matrix.T, strict=True))
    assert columns["heart_rate from 85 to under 110"].sum() == 25
    assert columns["time since potassium"][:2].tolist() == [np.float32(np.log(2)), 0]
    assert not columns["lactate"].any()


def test_scaling_comes_back_to_clinical_units():
    featuriser = replace(POLICY.featuriser, log_offset=np.float32([NAN, NAN, 0.1, NAN]))
    values = np.array([[71, 130, 2.5, 4.0]])
    np.testing.assert_allclose(featuriser.unscaled(featuriser.scaled(values)), values, 1e-6)
