"""The chance of a good end under the clinicians' care."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from torch.nn import functional

from titra.arrays import Floats, Ints
from titra_training.causal.history import lambda_returns
from titra_training.causal.network import Network, NetworkSettings
from titra_training.causal.shrinkage import prior_variance
from titra_training.logged import Logged

EDGE = 0.002
_SWEEPS = 6


@dataclass(frozen=True)
class Risk:
    """A network fitted by TD(lambda), plus a shrunken correction for each state."""

    network: Network
    correction: Floats

    @classmethod
    def fit(
        cls,
        logged: Logged,
        history: Floats,
        state: Ints,
        states: int,
        settings: NetworkSettings,
        trace: float,
        seed: int,
    ) -> Risk:
        outcome = logged.good[logged.stay]
        usual = logit(np.clip([outcome.mean()], EDGE, 1 - EDGE))
        network = Network(history.shape[1], usual, settings, seed)

        def targets() -> Iterator[Floats]:
            yield outcome.astype(np.float32)[:, None]
            while True:
                value = expit(network.predict(history)[:, 0])
                yield lambda_returns(logged, value, trace)[:, None]

        network.fit(history, targets(), functional.binary_cross_entropy_with_logits)
        smooth = network.predict(history)[:, 0].astype(np.float64)
        return cls(network, _corrections(logged, smooth, state, states, trace))

    def __call__(self, history: Floats, state: Ints) -> Floats:
        logits = self.network.predict(history)[:, 0] + self.correction[state]
        return expit(logits).clip(EDGE, 1 - EDGE)


def spread(value: Floats) -> Floats:
    """p(1 - p): how far an effect can move this chance, and how noisy its outcome is."""
    return value * (1 - value)


def _corrections(logged: Logged, smooth: Floats, state: Ints, states: int, trace: float) -> Floats:
    """Each state's shift of the logit, by Newton steps on the TD(lambda) residuals."""
    shift = np.zeros(states)
    for _ in range(_SWEEPS):
        value = expit(smooth + shift[state]).clip(EDGE, 1 - EDGE)
        residual = lambda_returns(logged, value, trace) - value
        weight = np.bincount(state, spread(value), states) + 1e-9
        raw = shift + np.bincount(state, residual, states) / weight
        noise = (residual @ residual + 1e-9) / spread(value).sum() / weight
        variance = prior_variance(raw**2 - noise, noise)
        shift = raw * variance / (variance + noise)
    return shift
