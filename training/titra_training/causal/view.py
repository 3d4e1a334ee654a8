"""Decisions as the models see them: the history so far, and a fine state. No outcome goes in."""

from dataclasses import dataclass

import numpy as np

from titra.arrays import Floats, Ints
from titra.encoder import Encoder
from titra.features import Featuriser
from titra.states import Nearest
from titra_training.causal.discovery import discover
from titra_training.causal.history import history_matrix
from titra_training.export import Graph
from titra_training.inputs import Inputs
from titra_training.logged import Logged
from titra_training.tables import pool_states


@dataclass(frozen=True)
class States:
    """One way to define states."""

    kind: str
    encoder: Encoder
    centroids: Floats
    state: Ints
    """Of each decision that the definition was fitted on."""


@dataclass(frozen=True)
class View:
    logged: Logged
    history: Floats
    width: int
    """How many of the history's columns are the feature matrix itself."""
    state: Ints
    states: int

    @classmethod
    def of(cls, logged: Logged, featuriser: Featuriser, fine: States, new: bool = False) -> "View":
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

    def take(self, stays: Ints) -> "View":
        rows = self.logged.decisions_of(stays)
        return View(
            self.logged.take(stays), self.history[rows], self.width, self.state[rows], self.states
        )


def fine_states(logged: Logged, inputs: Inputs, most: int, seed: int) -> States:
    """Fine clusters of the measured values, each weighted by how little noise it has."""
    x, columns = inputs.x, len(logged.task.columns)
    scale, centroids = discover(x[:, :columns], most, seed)
    graph = Graph()
    scaled = graph.affine("x", np.eye(x.shape[1], columns) * scale)
    encoder = graph.encoder(["rows", x.shape[1]], embedding=scaled)
    embedding = encoder.run(x)["embedding"]
    return States("measurements", encoder, *pool_states(centroids, embedding, logged.patient))
