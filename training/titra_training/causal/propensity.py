"""The clinicians' probability of each action."""

from dataclasses import dataclass
from itertools import repeat

import numpy as np
from scipy.special import softmax
from torch.nn import functional

from titra.actions import NONE
from titra.arrays import Floats, Ints
from titra_training.causal.network import Network, NetworkSettings
from titra_training.causal.shrinkage import prior_variance
from titra_training.logged import Logged
from titra_training.tables import action_counts, group_sums


@dataclass(frozen=True)
class Propensity:
    """A network, times each state's shrunken ratio of observed to expected counts."""

    network: Network
    ratio: Floats

    @classmethod
    def fit(
        cls,
        logged: Logged,
        history: Floats,
        state: Ints,
        states: int,
        settings: NetworkSettings,
        seed: int,
    ) -> Propensity:
        counts = action_counts(logged, state, states)
        habit = np.log((counts.sum(0) + 0.5) / (counts.sum() + 1))
        network = Network(history.shape[1], habit, settings, seed)
        network.fit(
            history,
            repeat(logged.action),
            lambda logits, action: (
                functional.cross_entropy(logits, action, ignore_index=NONE, reduction="sum")
                / len(action)
            ),
        )
        chances = softmax(network.predict(history), axis=1) * logged.known[:, None]
        expected = group_sums(state, chances, states).astype(np.float64) + 1e-9
        common = expected > 1
        noise = (1 - expected / expected.sum(1, keepdims=True) + 1e-3) / expected
        variance = prior_variance(((counts / expected - 1) ** 2 - noise)[common], noise[common])
        ratio = (1 + variance * counts) / (1 + variance * expected)
        return cls(network, ratio.astype(np.float32))

    def __call__(self, history: Floats, state: Ints) -> Floats:
        chances = softmax(self.network.predict(history), axis=1) * self.ratio[state]
        return chances / chances.sum(1, keepdims=True)
