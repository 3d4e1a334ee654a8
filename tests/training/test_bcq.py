from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from tests.training.cohorts import Clinic, logged_of
from titra.evidence import Interval
from titra_training import shrunk
from titra_training.appraisal import appraise, gains_of
from titra_training.bcq.neighbours import Reference
from titra_training.bcq.scores import aurocs
from titra_training.bcq.selection import Point, ess_cutoff, frontier, select
from titra_training.bcq.settings import PRESETS
from titra_training.bcq.stack import Stack, forward
from titra_training.bcq.sweep import Experience, sweep
from titra_training.bcq.transitions import Transitions
from titra_training.inputs import Inputs
from titra_training.logged import Logged
from titra_training.options import Options, quietly
from titra_training.recurrent.network import Network, Sequences, device

QUICK = PRESETS["quick"]


@pytest.mark.parametrize(("metric", "name"), [("euclidean",) * 2, ("manhattan", "cityblock")])
def test_neighbours_are_the_exact_nearest_among_other_patients(metric, name):
    rng = np.random.default_rng(0)
    x, action = rng.normal(size=(900, 6)).astype("f4"), rng.integers(4, size=900)
    patient = rng.integers(60, size=900)
    distance = np.where(patient[:, None] == patient, np.inf, cdist(x, x, name))
    expected = [np.bincount(action[row[:25]], minlength=4) for row in distance.argsort(1)]
    votes = Reference.of(x, action, patient, 4).votes(x, patient, 25, metric)
    np.testing.assert_equal(votes, expected)


def test_aurocs_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    chances, action = rng.dirichlet(np.ones(4), 300).round(1), rng.integers(4, size=300)
    expected = [roc_auc_score(np.eye(4)[action], chances, average=a) for a in ("macro", "micro")]
    assert np.ravel(aurocs(chances, action, np.arange(300))) == pytest.approx(expected)


def test_written_out_gradients_train_as_autograd_does():
    torch.manual_seed(0)
    descent, (x, y) = QUICK.bcq, torch.randn(20, 5).to(device()).split([3, 2], 1)
    stack = Stack(3, [0, 0], [1, 2], descent)
    plain = [part[1].clone().requires_grad_() for layer in stack.online for part in layer]
    optimiser = torch.optim.AdamW(plain, descent.learning_rate, weight_decay=descent.weight_decay)
    for _ in range(5):
        values = forward(stack.online, x)
        stack.descend(values, values[-1] - y)
        w1, b1, w2, b2, w3, b3 = plain
        optimiser.zero_grad()
        (((((x @ w1 + b1).relu() @ w2 + b2).relu() @ w3 + b3 - y) ** 2).sum() / 2).backward()
        optimiser.step()
    torch.testing.assert_close([part[1] for layer in stack.online for part in layer], plain)


def test_an_unknown_action_is_stepped_over_and_the_outcome_still_arrives():
    moves = Transitions.of(logged_of(([1, np.nan, 0, np.nan], False)), 0.5)
    assert (moves.onward.tolist(), moves.reward.tolist()) == ([0.25, 0], [0, 0.5])


def test_bcq_looks_ahead_only_to_actions_that_pass_its_threshold():
    """At the second step, the action that ends well is a third as likely as the other."""
    logged = logged_of(*[([0, 1], False), *[([0, 0], True)] * 3] * 10)
    x, chances = np.eye(2, dtype="f4")[logged.step], np.float32([[1, 0], [0.75, 0.25]])[logged.step]
    data = Experience(Transitions.of(logged, 0.99), x, chances, [], 0.25, 100)
    values = []
    for networks in sweep(data, "knn", 0, replace(QUICK, thresholds=(0.3, 0.5))):
        value = x[0]
        for number, layer in enumerate(networks.q):
            value = (value.clip(0) if number else value) @ layer.weights + layer.bias
        values.append(value[0])
    assert values == pytest.approx([99, 0], abs=2)


def test_selection_takes_the_best_on_the_frontier_above_the_cutoff():
    points = [Point(80, 400, 0.3), Point(85, 120, 0.3), Point(99, 8, 0.3), Point(79, 300, 0.3)]
    points.append(Point(78, 1000, 0))
    assert frontier(points) == [0, 1, 2]
    assert (ess_cutoff(points, 1000, None), ess_cutoff(points, 1000, 0.3)) == (100, 300)
    assert [select(points, cutoff) for cutoff in (0, 100, 300, 900)] == [2, 1, 0, 0]


def test_a_nearly_silent_candidate_neither_wins_nor_sets_the_cutoff():
    points = [Point(78, 990, 0.001), Point(84, 60, 0.4), Point(90, 10, 0.4)]
    assert select(points, cutoff := ess_cutoff(points, 1000, None)) == 1
    assert cutoff == 30
    assert frontier([Point(78, 1000, 0)]) == [0]


def test_screening_keeps_a_flattered_or_noisy_candidate_off_the_frontier():
    def point(wis, ess, gain, half):
        return Point(wis, ess, 0.4, Interval(estimate=gain, low=gain - half, high=gain + half))

    points = [point(95, 300, -12, 4), point(90, 200, 7, 12), point(84, 90, 5, 2)]
    points += [point(85, 80, 4, 2), point(86, 80, 3.9, 2)]
    assert frontier(points) == [2, 3]


def test_screening_gives_the_gain_that_an_appraisal_would():
    logged = Logged.of(Clinic(1).cohort(400))
    policy = shrunk.learn(logged, Options(preset="quick"), quietly).policy
    advice = policy.decide(logged.windows, logged.rows).action
    (gain,) = gains_of([advice], logged, 0)
    assert gain.estimate != 0
    assert gain.model_dump() == pytest.approx(appraise(policy, logged).gain.model_dump())


@pytest.mark.parametrize("lengths", [[1], [7], [2, 9, 1, 4]])
def test_the_exported_gru_agrees_with_torch(lengths):
    logged = Logged.of(Clinic(0).cohort(50))
    data = Sequences.of(Inputs.fit(logged).featuriser, logged.windows)
    network, x = Network(data, 8, seed=0), data.x[: sum(lengths)]
    exported = network.weights().encoder.run_stays(x, np.array(lengths), np.arange(len(x)))[
        "embedding"
    ]
    with torch.no_grad():
        stays = torch.tensor(x).split(lengths)
        expected = torch.cat([network.gru(network.entry(stay))[0] for stay in stays])
    np.testing.assert_allclose(exported, expected, atol=1e-5)
