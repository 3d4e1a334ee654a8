"""From training stays to candidate policies: the encoder, the states, the kNN, then the sweeps."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from titra.arrays import Floats, Ints
from titra.errors import DataError
from titra.evidence import Interval
from titra.policy import Policy, Reading
from titra_training.appraisal import gains_of
from titra_training.bcq.cloning import Cloning, CloningFindings, clone
from titra_training.bcq.evaluation import Evaluator
from titra_training.bcq.selection import ess_cutoff, select
from titra_training.bcq.serving import Head
from titra_training.bcq.settings import MASKS, Mask, Settings
from titra_training.bcq.sweep import Experience, sweep
from titra_training.checkpoints import Checkpoints
from titra_training.inputs import Inputs
from titra_training.kmeans import kmeans
from titra_training.logged import Logged
from titra_training.options import Options, one_thread
from titra_training.recurrent.fitting import Encoders, search_encoders
from titra_training.splits import hold_out, patient_split
from titra_training.tables import pool_states, state_table

SHARES = (0.7, 0.15, 0.15)
FEWEST_SCREENED = 100
"""Fewer validation stays than this cannot fit the models that screening needs."""
_SAMPLE = 20_000
"""The training decisions on which the states are clustered and the alert budget is spent."""


class Parts(NamedTuple):
    training: Logged
    validation: Logged
    test: Logged

    @classmethod
    def of(cls, logged: Logged, stays: list[Ints]) -> Parts:
        parts = cls(*(logged.take(part) for part in stays))
        for name, part, fewest in zip(cls._fields, parts, (2, 1, 1), strict=True):
            if not part.n_stays or len(np.unique(part.patient[part.known])) < fewest:
                raise DataError(
                    f"The cohort is too small to divide: at a step of {logged.task.step}, the "
                    f"{name} set has too few patients with a known dose."
                )
        return parts


def split(logged: Logged, seed: int) -> list[Ints]:
    """The stays of the training, validation and test sets."""
    development, test = hold_out(logged, SHARES[2], seed)
    parts = patient_split(logged.take(development), list(SHARES[:2]), seed + 1)
    return [*(development[part] for part in parts), test]


@dataclass(frozen=True)
class Candidate:
    head: Head
    advice: Ints
    """On the validation set, like `gain`."""
    gain: Interval | None = None


@dataclass(frozen=True)
class Fitted:
    """Everything that was learned at one step. No test outcome went into it."""

    base: Policy
    """The encoder and the states, without a Q-network."""
    encoders: Encoders
    cloning: CloningFindings
    candidates: list[Candidate]
    validation: Evaluator
    test: Evaluator

    def policy(self, candidate: int) -> Policy:
        return self.candidates[candidate].head.policy(self.base, self.encoders.best)

    def test_advice(self, candidate: int) -> Ints:
        return self.candidates[candidate].head.advise(self.base, self.test.reading)

    def choose(self, ess_floor: float | None) -> int:
        """The candidate to serve."""
        points = [self.validation.point(c.advice, c.gain) for c in self.candidates]
        cutoff = ess_cutoff(points, self.validation.logged.n_stays, ess_floor)
        return select(points, cutoff)


@one_thread()
def fit(parts: Parts, options: Options, settings: Settings, checkpoints: Checkpoints) -> Fitted:
    seed, training = options.seed, parts.training
    base, encoders, x = _states(parts, settings, seed, checkpoints)
    readings = [base.read(part.windows, part.rows) for part in parts[1:]]
    embedded = list(zip(parts, [x, *(r.outputs["embedding"] for r in readings)], strict=True))
    cloned = partial(clone, embedded, settings.cloning, seed)
    cloning = checkpoints.keep("Cloning the clinicians", "knn", Cloning, cloned)
    experience = Experience.of(training, x, cloning, settings.discount)
    run = partial(_run, experience, base, _sample(x, seed), readings[0], options, settings)
    jobs = {
        f"bcq {mask} {n}": (mask, seed + n) for mask, n in product(MASKS, range(settings.seeds))
    }
    runs = checkpoints.run("Learning Q-networks", list[Candidate], run, jobs)
    validation, test = (
        Evaluator.of(parts[number], reading, cloning.chances(number), settings)
        for number, reading in enumerate(readings, 1)
    )
    candidates = [candidate for run in runs for candidate in run]
    if settings.screened and parts.validation.n_stays >= FEWEST_SCREENED:
        weigh = partial(gains_of, [c.advice for c in candidates], parts.validation, seed)
        gains = checkpoints.keep("Screening the candidates", "gains", list[Interval], weigh)
        candidates = [replace(c, gain=gain) for c, gain in zip(candidates, gains, strict=True)]
    return Fitted(base, encoders, cloning.findings, candidates, validation, test)


def _states(
    parts: Parts, settings: Settings, seed: int, checkpoints: Checkpoints
) -> tuple[Policy, Encoders, Floats]:
    """A policy that only places patients, its encoder, and the training decisions' embedding."""
    training, inputs = parts.training, Inputs.fit(parts.training)
    encoders = search_encoders(
        training, parts.validation, inputs.featuriser, settings.recurrent, seed, checkpoints
    )
    recurrent = encoders.best
    x = recurrent.embed(inputs.featuriser, training)
    clusters = min(settings.most_states, len(x) // settings.decisions_per_state + 1)
    centroids = kmeans(_sample(x, seed), clusters, seed, steps=20)
    centroids, state = pool_states(centroids, x, training.patient)
    q, unimportant = (
        np.zeros((len(centroids), len(training.actions))),
        np.zeros(len(centroids), bool),
    )
    table = state_table(training, inputs.scaled, centroids, state, q, unimportant)
    base = Policy(inputs.featuriser, inputs.familiarity, recurrent.encoder, table, training.horizon)
    return base, encoders, x


def _sample(x: Floats, seed: int) -> Floats:
    return x[np.random.default_rng(seed).permutation(len(x))[:_SAMPLE]]


@one_thread()
def _run(
    experience: Experience,
    base: Policy,
    sample: Floats,
    validation: Reading,
    options: Options,
    settings: Settings,
    job: tuple[Mask, int],
) -> list[Candidate]:
    heads = (
        Head.fit(networks, base, sample, settings.least_propensity, options.alert_budget)
        for networks in sweep(experience, *job, settings)
    )
    return [Candidate(head, head.advise(base, validation)) for head in heads]
