"""Decisions as the models see them: the history so far, and a fine state. No outcome goes in."""

from dataclasses import dataclass

import numpy as np

from titra.arrays import Floats, Ints
from titra.encoder import Encoder
from titra.features import Featuriser
from titra.ledger import SMALLEST_COUNT
from titra.states import Nearest
from titra_training.causal.discovery import Mixture
from titra_training.causal.history import history_matrix
from titra_training.export import Graph
from titra_training.inputs import Inputs
from titra_training.logged import Logged
from titra_training.tables import action_counts, behaviour_policy, patients_in, pool_states
from titra_training.verdict import RARE


@dataclass(frozen=True)
class States:
    """One way to define states."""

    kind: str
    encoder: Encoder
    centroids: Floats
    state: Ints
    """Of each decision that the definition was fitted on."""
    outputs: dict[str, Floats]
    """The encoder's, for those decisions."""


@dataclass(frozen=True)
class FineStates(States):
    graph: Graph
    doubt: str
    """The graph's value for that output, so that other encoders can keep it."""


@dataclass(frozen=True)
class View:
    logged: Logged
    history: Floats
    width: int
    """How many of the history's columns are the feature matrix itself."""
    state: Ints
    states: int

    @classmethod
    def of(cls, logged: Logged, featuriser: Featuriser, fine: States, new: bool = False) -> View:
        """The view of the stays that `fine` was fitted on, or of `new` ones."""
        history, width, state = (
            history_matrix(featuriser, logged),
            len(featuriser.names),
            fine.state,
        )
        if new:
            x = np.ascontiguousarray(history[:, :width])
            state = Nearest(fine.centroids)(fine.encoder.run(x)["embedding"])
        return cls(logged, history, width, state, len(fine.centroids))

    @property
    def x(self) -> Floats:
        return self.history[:, : self.width]

    def take(self, stays: Ints) -> View:
        rows = self.logged.decisions_of(stays)
        return View(
            self.logged.take(stays), self.history[rows], self.width, self.state[rows], self.states
        )


def fine_states(logged: Logged, inputs: Inputs, most: int, seed: int) -> FineStates:
    """Fine clusters of the measured values, each weighted by how little noise it has."""
    x, graph = inputs.x, Graph()
    mixture, cluster = Mixture.fit(x, inputs.featuriser.flag_columns, most, seed)
    clusters = len(mixture.sizes)
    kept = (patients_in(cluster, logged.patient, clusters) >= SMALLEST_COUNT) | (clusters == 1)
    if not kept.any():
        return fine_states(logged, inputs, 1, seed)
    mixture = mixture.only(kept)
    rare = behaviour_policy(action_counts(logged, cluster, clusters))[kept] < RARE
    filled, chances = mixture.add_to(graph, x.shape[1])
    doubt = graph.affine(chances, rare)
    encoder = graph.encoder(["rows", x.shape[1]], embedding=filled, doubt=doubt)
    outputs = encoder.run(x)
    centroids, state = pool_states(mixture.centroids, outputs["embedding"], logged.patient)
    return FineStates("measurements", encoder, centroids, state, outputs, graph, doubt)
