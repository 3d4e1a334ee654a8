"""The two sides of an importance ratio: what clinicians would do, and what Titra may advise."""

from dataclasses import dataclass

import numpy as np

from titra.arrays import Bools, Floats, Ints
from titra.features import Featuriser
from titra.policy import Policy
from titra_training.causal.history import history_matrix
from titra_training.causal.propensity import Propensity
from titra_training.export import Graph
from titra_training.inputs import Inputs
from titra_training.logged import Logged
from titra_training.proprl.settings import Settings
from titra_training.tables import state_table

_LEAST_PROPENSITY = 1e-4


def propensities(
    featuriser: Featuriser, teaching: Logged, scored: Logged, settings: Settings, seed: int
) -> Floats:
    """The clinicians' probability of each of `scored`'s actions, learned from other patients.

    It sees the whole history, not the state: within a state the sicker are still treated more, and
    a ratio blind to that credits or blames the drug for it.
    """
    taught, asked = (np.zeros(len(logged.rows), np.int64) for logged in (teaching, scored))
    history = history_matrix(featuriser, teaching)
    model = Propensity.fit(teaching, history, taught, 1, settings.propensity, seed)
    chances = model(history_matrix(featuriser, scored), asked)
    return chances[np.arange(len(chances)), scored.action].astype(float).clip(_LEAST_PROPENSITY)


@dataclass(frozen=True)
class Permitted:
    """Which actions a served policy could advise at each decision, whatever its states are."""

    patterns: Bools
    """(patterns, actions)"""
    pattern: Ints

    @classmethod
    def at(cls, logged: Logged, inputs: Inputs) -> Permitted:
        """Ask a policy that has one state and always wants to advise."""
        graph, width, actions = Graph(), inputs.x.shape[1], len(logged.actions)
        encoder = graph.encoder(["rows", width], embedding=graph.affine("x", np.zeros((width, 1))))
        state, q = np.zeros(len(logged.rows), np.int64), np.zeros((1, actions))
        table = state_table(logged, inputs.scaled, np.zeros((1, 1)), state, q, np.array([False]))
        eager = Policy(inputs.featuriser, inputs.familiarity, encoder, table, logged.horizon)
        # It advises action 0, no treatment, which no safety rule forbids.
        answers = ~eager.decide(logged.windows, logged.rows).defer
        permitted = np.stack(
            [answers & ~eager.unsafe(inputs.chart, state + a) for a in range(actions)], axis=1
        )
        packed = np.packbits(permitted, axis=1)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
        return cls(permitted[first], pattern)
