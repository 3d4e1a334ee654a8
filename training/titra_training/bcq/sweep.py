"""Discrete batch-constrained Q-learning (Fujimoto and others, 2019), for all thresholds at once.

    a' = argmax Q(s', a)  over the a with  b(a | s') >= threshold * max b(. | s')
    Q(s, a) <- r + discount * Q_target(s', a')        under the Huber loss

Rewards are divided by their span. On a scale of 100 the Huber loss would be the absolute error,
whose minimum is the median outcome, and the median patient survives whatever is done.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from titra.arrays import Floats
from titra_training.bcq.cloning import Cloning, imitate, imitator
from titra_training.bcq.settings import Mask, Settings
from titra_training.bcq.stack import QStack, forward, q_of, tensor
from titra_training.bcq.transitions import Transitions, mean_return
from titra_training.logged import Logged
from titra_training.recurrent.weights import Layer

LOGIT_PENALTY = 0.01


@dataclass(frozen=True)
class Experience:
    """Arrays have one row per transition."""

    transitions: Transitions
    x: Floats
    chances: Floats
    """The kNN's."""
    distilled: list[Layer]
    mean_return: float
    reward_span: float

    @classmethod
    def of(cls, logged: Logged, x: Floats, cloning: Cloning, discount: float) -> Experience:
        moves, start = Transitions.of(logged, discount), mean_return(logged, discount)
        chances, span = cloning.chances(0), logged.reward_span
        return cls(moves, x[moves.decision], chances, cloning.distilled, start, span)


@dataclass(frozen=True)
class Networks:
    """One checkpoint of one run."""

    mask: Mask
    threshold: float
    seed: int
    updates: int
    q: list[Layer]
    behaviour: list[Layer]
    """Logits."""


def sweep(data: Experience, mask: Mask, seed: int, settings: Settings) -> Iterator[Networks]:
    """The thresholds share their batches and starting weights, and so one joint mask network."""
    moves, descent, thresholds = data.transitions, settings.bcq, settings.thresholds
    rng, actions = np.random.default_rng(seed), data.chances.shape[1]
    stack = QStack(data.x.shape[1], actions, data.mean_return, [seed] * len(thresholds), descent)
    joint = imitator(data.x, data.chances.mean(0), seed + 1, descent) if mask == "nn" else None
    limits, one_hot = (
        tensor(np.array(thresholds, "f4")[:, None, None]),
        tensor(np.eye(actions, dtype="f4")),
    )
    for update in range(1, descent.updates + 1):
        rows = rng.integers(len(moves), size=descent.batch)
        after = moves.successor[rows]
        x, action, next_x = tensor(data.x[rows]), tensor(moves.action[rows]), tensor(data.x[after])
        if joint:
            imitate(joint, x, one_hot[action], LOGIT_PENALTY)
            chances = forward(joint.online, next_x)[-1][0].softmax(1)
        else:
            chances = tensor(data.chances[after])
        barred = chances < limits * chances.amax(1, keepdim=True)
        best = forward(stack.online, next_x)[-1][..., 1:].masked_fill(barred, -torch.inf).max(2)[1]
        ahead = q_of(forward(stack.target, next_x)[-1], best)
        target = torch.addcmul(tensor(moves.reward[rows]), tensor(moves.onward[rows]), ahead)
        stack.fit(x, action, target, huber=True)
        if (descent.updates - update) % -(-descent.updates // settings.checkpoints) == 0:
            behaviour = joint.weights(0) if joint else data.distilled
            for member, threshold in enumerate(thresholds):
                q = stack.q_weights(member, data.reward_span)
                yield Networks(mask, threshold, seed, update, q, behaviour)
