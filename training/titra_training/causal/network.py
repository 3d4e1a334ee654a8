"""A small network that starts linear and bends only as far as the data asks."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.optim.adam import adam

from titra.arrays import Floats
from titra_training.export import Graph

Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


@dataclass(frozen=True)
class NetworkSettings:
    width: int = 32
    epochs: int = 6
    steps_per_epoch: int = 60
    """Batches grow with the cohort, so that the number of updates stays the same."""
    learning_rate: float = 0.02
    prior: float = 20.0
    """The precision of a Gaussian prior on each weight: it matters less as the data grows."""


class Network(nn.Module):
    """A linear map plus one hidden layer."""

    def __init__(self, inputs: int, bias: Floats, settings: NetworkSettings, seed: int) -> None:
        super().__init__()
        self.settings, self._rng = settings, np.random.default_rng(seed)
        self.straight = nn.Linear(inputs, len(bias))
        first, second = nn.Linear(inputs, settings.width), nn.Linear(settings.width, len(bias))
        self.bent = nn.Sequential(first, nn.ReLU(), second)
        with torch.no_grad():
            for parameter in self.parameters():
                parameter.zero_()
            first.weight += torch.tensor(self._rng.normal(0, inputs**-0.5, first.weight.shape))
            self.straight.bias.add_(torch.tensor(bias))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.straight(x) + self.bent(x)

    @torch.no_grad()
    def predict(self, x: Floats) -> Floats:
        return self(torch.from_numpy(x)).numpy()

    def fit(self, x: Floats, targets: Iterator[np.ndarray], loss: Loss) -> Network:
        """Train by Adam, taking each epoch's targets afresh from `targets`."""
        settings, inputs = self.settings, torch.from_numpy(x)
        optimisers = (
            _Adam([p for p in self.parameters() if p.ndim > 1], settings.prior / len(x)),
            _Adam([p for p in self.parameters() if p.ndim == 1], 0.0),
        )
        batches = min(settings.steps_per_epoch, len(x))
        for epoch in range(settings.epochs):
            wanted = torch.from_numpy(next(targets))
            order = torch.from_numpy(self._rng.permutation(len(x)))
            for number, batch in enumerate(order.tensor_split(batches)):
                done = (epoch + number / batches) / settings.epochs
                loss(self(inputs.index_select(0, batch)), wanted[batch]).backward()  # type: ignore[no-untyped-call]
                for optimiser in optimisers:
                    optimiser.step(settings.learning_rate * (1 + math.cos(math.pi * done)) / 2)
        return self

    def add_to(self, graph: Graph, value: str) -> str:
        straight = graph.layers(value, nn.Sequential(self.straight))
        return graph.node("Add", straight, graph.layers(value, self.bent))


class _Adam:
    """torch's update without its optimiser class, whose imports outlast a small cohort's fit."""

    def __init__(self, parameters: list[torch.Tensor], decay: float) -> None:
        self._parameters, self._decay = parameters, decay
        self._means, self._squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
        self._steps = [torch.zeros(()) for _ in parameters]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        adam(
            *(self._parameters, gradients, self._means, self._squares, [], self._steps),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )
        for parameter in self._parameters:
            parameter.grad = None
