"""Many small networks of one shape, trained together in batched matrix products.

The gradients are written out, which spares autograd's bookkeeping at every update.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from titra_training.bcq.settings import Descent
from titra_training.recurrent.network import device
from titra_training.recurrent.weights import Layer

Layers = list[tuple[Tensor, Tensor]]
"""Weights of (members, inputs, outputs), and biases of (members, 1, outputs)."""


def tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(device())


def forward(layers: Layers, x: Tensor) -> list[Tensor]:
    """`x`, which is (members, rows, inputs) or shared by all, and what each layer makes of it."""
    values = [x.expand(len(layers[0][0]), -1, -1)]
    for number, (weights, bias) in enumerate(layers, 1):
        value = torch.bmm(values[-1], weights).add_(bias)
        values.append(value if number == len(layers) else value.relu_())
    return values


class Stack:
    """Each member starts from its seed, with a last layer that outputs `start` for any input."""

    def __init__(
        self, inputs: int, start: Sequence[float], seeds: Sequence[int], descent: Descent
    ) -> None:
        self._sizes = list(pairwise((inputs, descent.hidden, descent.hidden, len(start))))
        self._members, self._polyak = len(seeds), descent.polyak
        size = len(seeds) * sum((rows + 1) * columns for rows, columns in self._sizes)
        self._flat = torch.zeros(size, device=device())
        self._flat.grad = torch.zeros_like(self._flat)
        self.online, self._slopes = self._views(self._flat), self._views(self._flat.grad)
        for member, seed in enumerate(seeds):
            rng = np.random.default_rng(seed)
            for (weights, _), shape in zip(self.online[:-1], self._sizes, strict=False):
                weights[member] = tensor(rng.standard_normal(shape, np.float32) / shape[0] ** 0.5)
        self.online[-1][1][:] = torch.tensor(start)
        self._averaged = self._flat.clone()
        self.target = self._views(self._averaged)
        self._optimiser = torch.optim.AdamW(
            [self._flat], descent.learning_rate, weight_decay=descent.weight_decay, fused=True
        )

    def descend(self, values: list[Tensor], slope: Tensor, rate: float | None = None) -> None:
        """One update, given `forward`'s values and the loss's slope at the outputs."""
        for layer in reversed(range(len(self.online))):
            of_weights, of_bias = self._slopes[layer]
            torch.bmm(values[layer].mT, slope, out=of_weights)
            torch.sum(slope, 1, keepdim=True, out=of_bias)
            if layer:
                slope = torch.bmm(slope, self.online[layer][0].mT)
                slope = torch.ops.aten.threshold_backward(slope, values[layer], 0)
        if rate is not None:
            self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self._averaged.lerp_(self._flat, self._polyak)

    def weights(self, member: int) -> list[Layer]:
        """The member's target network. As an average over updates, it is the steadier one."""
        return [
            Layer(weights[member].cpu().numpy().copy(), bias[member, 0].cpu().numpy().copy())
            for weights, bias in self.target
        ]

    def _views(self, flat: Tensor) -> Layers:
        shapes = [(self._members, rows, o) for i, o in self._sizes for rows in (i, 1)]
        parts = flat.split([int(np.prod(shape)) for shape in shapes])  # type: ignore[no-untyped-call]
        views = [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
        return list(zip(views[::2], views[1::2], strict=True))


class QStack(Stack):
    """Output 0 is a value that all actions share, and output 1 + a is what action a adds to it.

    Otherwise each action's output must learn the patient's risk anew, with errors far larger than
    the differences between actions. `q_weights` folds the two into one ordinary layer.
    """

    def __init__(
        self, inputs: int, actions: int, value: float, seeds: Sequence[int], descent: Descent
    ) -> None:
        super().__init__(inputs, [value] + [0.0] * actions, seeds, descent)

    def fit(
        self, x: Tensor, action: Tensor, target: Tensor, huber: bool, rate: float | None = None
    ) -> None:
        """One update of Q(x, action) towards `target`, which is (members, rows)."""
        values = forward(self.online, x)
        error = q_of(values[-1], action) - target
        error = (error.clamp_(-1, 1) if huber else error).div_(error.shape[1])[..., None]
        slope = torch.zeros_like(values[-1])
        slope[..., :1] = error
        slope.scatter_(2, _column(action, len(slope)), error)
        self.descend(values, slope, rate)

    def q_weights(self, member: int, scale: float) -> list[Layer]:
        *hidden, last = self.weights(member)
        folded = (scale * (part[..., 1:] + part[..., :1]) for part in (last.weights, last.bias))
        return [*hidden, Layer(*folded)]


def q_of(outputs: Tensor, action: Tensor) -> Tensor:
    """(members, rows): the Q-value of each row's action."""
    return outputs[..., 0] + outputs.gather(2, _column(action, len(outputs)))[..., 0]


def _column(action: Tensor, members: int) -> Tensor:
    return (action + 1).expand(members, -1)[..., None]
