"""The embedding network: features to a few numbers that carry outcome, severity and next action."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from titra.actions import NONE
from titra.arrays import Floats, Ints
from titra.encoder import Encoder
from titra_training.export import Graph
from titra_training.logged import Logged
from titra_training.proprl.settings import EmbeddingSettings

_FEWEST_BATCHES = 8


@dataclass(frozen=True)
class _Examples:
    x: torch.Tensor
    good: torch.Tensor
    action: torch.Tensor
    ahead: torch.Tensor
    """The scaled measurements at the next decision, or at this one if it is the last."""

    @classmethod
    def of(cls, logged: Logged, x: Floats, stays: Ints) -> _Examples:
        rows = logged.decisions_of(stays)
        ahead = x[rows + ~logged.last[rows], : len(logged.task.columns)]
        good = logged.good[logged.stay[rows]].astype(np.float32)
        return cls(*(torch.tensor(a) for a in (x[rows], good, logged.action[rows], ahead)))

    def loss(self, network: nn.Module, rows: torch.Tensor) -> torch.Tensor:
        outputs, columns = network(self.x.index_select(0, rows)), self.ahead.shape[1]
        outcome, ahead, action = outputs.tensor_split([1, 1 + columns], dim=1)
        choices = functional.cross_entropy(
            action, self.action[rows], ignore_index=NONE, reduction="sum"
        )
        return (
            functional.binary_cross_entropy_with_logits(outcome[:, 0], self.good[rows])
            + functional.mse_loss(ahead, self.ahead.index_select(0, rows))
            + choices / len(rows)
        )


def fit_embedding(
    logged: Logged, x: Floats, stays: tuple[Ints, Ints], settings: EmbeddingSettings, seed: int
) -> Encoder:
    """Train on the first `stays`, and keep the epoch that does best on the second."""
    generator = torch.Generator().manual_seed(seed)
    training, held_out = (_Examples.of(logged, x, part) for part in stays)
    outputs = 1 + len(logged.task.columns) + len(logged.actions)
    network = _network(x.shape[1], outputs, settings, generator)
    optimiser = torch.optim.AdamW(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    rows = len(training.x)
    batches = min(rows, max(_FEWEST_BATCHES, rows // settings.batch))
    best, lowest, flat = network, np.inf, 0
    for _ in range(settings.most_epochs):
        for batch in torch.randperm(rows, generator=generator).tensor_split(batches):
            optimiser.zero_grad()
            training.loss(network, batch).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        with torch.no_grad():
            loss = float(held_out.loss(network, torch.arange(len(held_out.x))))
        if loss < lowest:
            best, lowest, flat = copy.deepcopy(network), loss, 0
        elif (flat := flat + 1) == settings.patience:
            break
    graph = Graph()
    embedding = graph.layers("x", nn.Sequential(*list(best)[:-1]))
    return graph.encoder(["rows", x.shape[1]], embedding=embedding)


def _network(
    inputs: int, outputs: int, settings: EmbeddingSettings, generator: torch.Generator
) -> nn.Sequential:
    """The last layer holds the three heads. It is linear, so nearby embeddings predict alike."""
    network = nn.Sequential(
        nn.Linear(inputs, settings.hidden),
        nn.ReLU(),
        nn.Linear(settings.hidden, settings.width),
        nn.Linear(settings.width, outputs),
    )
    for parameter in network.parameters():
        if parameter.ndim > 1:
            nn.init.orthogonal_(parameter, generator=generator)
        else:
            nn.init.zeros_(parameter)
    return network
