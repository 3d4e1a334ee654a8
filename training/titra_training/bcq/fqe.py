"""Neural fitted Q evaluation (Le and others, 2019), refitted on resamples of the patients.

    Q(s, a) <- r + discount * (p Q_target(s', advice') + (1 - p) Q_target(s', a'))

where a' is what the clinicians did next, and p is 0 on a deferral and else 1 - softening.
"""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from titra.actions import NONE
from titra.arrays import Floats, Ints
from titra.evidence import Interval
from titra_training.bcq.settings import FqeSettings
from titra_training.bcq.stack import Layers, QStack, forward, q_of, tensor
from titra_training.bcq.transitions import Transitions, mean_return
from titra_training.estimators import resamples
from titra_training.intervals import student_interval
from titra_training.logged import Logged


def neural_fqe(
    logged: Logged,
    embedding: Floats,
    advice: Ints,
    softening: float,
    settings: FqeSettings,
    seed: int,
    discount: float = 1.0,
) -> Interval:
    """The policy's value. Each refit has its own patients, starting weights and batches."""
    moves = Transitions.of(logged, discount)
    x, advised = embedding[moves.decision], advice[moves.decision]
    followed = np.where(advised == NONE, 0, 1 - softening).astype(np.float32)
    advised = np.where(advised == NONE, moves.action, advised)

    def value(network: Layers, rows: Ints) -> Tensor:
        outputs = forward(network, tensor(x[rows]))[-1]
        usual, policy = (q_of(outputs, tensor(a[rows])) for a in (moves.action, advised))
        return usual.lerp(policy, tensor(followed[rows]))

    draws = resamples(logged.cohort.patients, seed, settings.refits)
    counts = np.vstack([np.ones(logged.n_stays), *draws])
    seeds = range(seed, seed + len(counts))
    start = mean_return(logged, discount)
    stack = QStack(x.shape[1], len(logged.actions), start, seeds, settings.descent)
    _fit(stack, logged, moves, x, value, counts, settings, seed)
    values, begun = np.tile(logged.returns, (len(counts), 1)), moves.first != NONE
    values[:, begun] = logged.reward_span * value(stack.target, moves.first[begun]).cpu().numpy()
    rewards = logged.task.outcome.rewards
    return student_interval(np.average(values, 1, counts), rewards.adverse, rewards.good)


def _fit(
    stack: QStack,
    logged: Logged,
    moves: Transitions,
    x: Floats,
    value: Callable[[Layers, Ints], Tensor],
    counts: Floats,
    settings: FqeSettings,
    seed: int,
) -> None:
    """The learning rate falls to 0: without a discount, every wobble is carried to the start."""
    descent, rng = settings.descent, np.random.default_rng(seed)
    repeats = counts[:, logged.stay[moves.decision]].astype(int)
    repeats[~repeats.any(1)] = 1
    pool = np.concatenate([np.repeat(np.arange(len(moves), dtype=np.int32), r) for r in repeats])
    sizes = repeats.sum(1, keepdims=True)
    starts = np.cumsum(sizes, axis=0) - sizes
    updates = descent.updates + settings.updates_per_decision * int(logged.lengths.max())
    for update in range(updates):
        rows = pool[starts + (rng.random((len(counts), descent.batch)) * sizes).astype(int)]
        ahead = value(stack.target, moves.successor[rows])
        target = tensor(moves.reward[rows]).addcmul_(tensor(moves.onward[rows]), ahead)
        rate = descent.learning_rate * min(1, 2 * (1 - update / updates))
        stack.fit(tensor(x[rows]), tensor(moves.action[rows]), target, huber=False, rate=rate)
