"""Behaviour cloning: the clinicians' action probabilities by kNN, and networks that mimic them."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from titra.arrays import Floats, Ints
from titra_training.bcq.neighbours import METRICS, Metric, Reference
from titra_training.bcq.scores import Scores, aurocs
from titra_training.bcq.settings import CloningSettings, Descent
from titra_training.bcq.stack import Stack, forward, tensor
from titra_training.logged import Logged
from titra_training.recurrent.weights import Layer

FEWEST_NEIGHBOURS = 21
MANHATTAN_MARGIN = 0.005
"""Manhattan distances cost several times as much, so they must win by this much AUROC."""

Part = tuple[Logged, Floats]
"""Some stays, and the embedding at each of their decisions."""


@dataclass(frozen=True)
class Trial:
    k: int
    metric: Metric
    macro: float
    micro: float

    @property
    def merit(self) -> float:
        return (self.macro + self.micro) / 2 - MANHATTAN_MARGIN * (self.metric == "manhattan")


@dataclass(frozen=True)
class CloningFindings:
    rows: int
    trials: list[Trial]
    """The chosen one first."""
    validation: Scores


@dataclass(frozen=True)
class Cloning:
    findings: CloningFindings
    habit: Floats
    """One further vote, shared among the actions, so that none is impossible."""
    votes: list[Ints]
    """For each part: (known decisions, actions)."""
    distilled: list[Layer]
    """Logits that mimic the kNN, which cannot be served since it is made of patients' rows."""

    def chances(self, part: int) -> Floats:
        return _chances(self.votes[part], self.habit, self.findings.trials[0].k)


def clone(parts: list[Part], settings: CloningSettings, seed: int) -> Cloning:
    """Fit on the first part, judge on the second, and vote on all."""
    rng = np.random.default_rng(seed)
    known = [(x[s.known], s.action[s.known], s.patient[s.known]) for s, x in parts]
    counts = parts[0][0].habit + 1
    habit = (counts / counts.sum()).astype(np.float32)

    def sample(part: int, most: int | None) -> tuple[Ints, Floats, Ints, Ints]:
        x, action, patient = known[part]
        rows = rng.permutation(len(x))[:most]
        return rows, x[rows], action[rows], patient[rows]

    reference = Reference.of(*sample(0, settings.most_rows)[1:], len(habit))
    trials = search(reference, *sample(0, settings.most_searched_rows)[1:], habit)
    k, metric = trials[0].k, trials[0].metric
    votes = [reference.votes(x, patient, k, metric) for x, _, patient in known]
    rows, _, action, patient = sample(1, settings.most_judged_rows)
    judged = _chances(votes[1][rows], habit, k)
    scores = Scores.of(judged, action, patient, seed, settings.auroc_draws)
    distilled = distil(known[0][0], _chances(votes[0], habit, k), settings.distilling, seed)
    return Cloning(CloningFindings(len(reference.x), trials, scores), habit, votes, distilled)


def search(
    reference: Reference, x: Floats, action: Ints, patient: Ints, habit: Floats
) -> list[Trial]:
    """Eight sizes from 21 to 5 sqrt(n) under each metric, leaving out each row's own patient."""
    sizes = np.geomspace(FEWEST_NEIGHBOURS, 5 * len(reference.x) ** 0.5, 8).round()
    ks = np.unique(sizes.clip(1, reference.most_neighbours)).astype(int).tolist()
    trials = []
    for metric in METRICS:
        blocks = reference.neighbours(x, patient, ks[-1], metric)
        ranked = np.vstack([np.take_along_axis(n, d.argsort(1), 1) for n, d in blocks])
        for k in ks:
            macro, micro = aurocs(
                _chances(reference.count(ranked[:, :k]), habit, k), action, patient
            )
            trials.append(Trial(k, metric, float(macro[0]), float(micro[0])))
    return sorted(trials, key=lambda trial: -trial.merit)


def distil(x: Floats, chances: Floats, descent: Descent, seed: int) -> list[Layer]:
    rng, network = np.random.default_rng(seed), imitator(x, chances.mean(0), seed, descent)
    for _ in range(descent.updates):
        rows = rng.integers(len(x), size=descent.batch)
        imitate(network, tensor(x[rows]), tensor(chances[rows]), penalty=0)
    return network.weights(0)


def imitator(x: Floats, habit: Floats, seed: int, descent: Descent) -> Stack:
    logits = np.log(habit)
    return Stack(x.shape[1], (logits - logits.mean()).tolist(), [seed], descent)


def imitate(network: Stack, x: Tensor, chances: Tensor, penalty: float) -> None:
    """One update on the cross-entropy, plus `penalty` times the mean squared logit."""
    values = forward(network.online, x)
    slope = (
        values[-1].softmax(2).sub_(chances).add_(values[-1], alpha=2 * penalty / chances.shape[1])
    )
    network.descend(values, slope.div_(len(x)))


def _chances(votes: Ints, habit: Floats, k: int) -> Floats:
    return (votes.astype(np.float32) + habit) / (k + 1)
