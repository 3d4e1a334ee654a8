"""The encoder and its two decoder heads, in torch."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from titra.arrays import Floats, Ints
from titra.features import CLIP, Featuriser
from titra.windows import Windows
from titra_training.recurrent.weights import Layer, Recurrent

LEAST_DEVIATION = 0.2
"""Keeps a value that is easy to predict from taking over the likelihood."""


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass(frozen=True)
class Sequences:
    """Stays end to end, one row per window. Targets are NaN where there is nothing to predict."""

    lengths: Ints
    starts: Ints
    x: Floats
    """The observations, the static features and the doses that the previous decision chose."""
    current: Floats
    """The scaled chart and the window's dose levels."""
    next_levels: Floats
    """An indicator for each level of each treatment in the next window; none if it is unknown."""
    upcoming: Floats
    """The scaled values measured in the next window."""

    @classmethod
    def of(cls, featuriser: Featuriser, windows: Windows) -> Sequences:
        chart = featuriser.chart(windows)
        scaled = featuriser.scaled(chart.values).clip(-CLIP, CLIP).astype(np.float32)
        shape = featuriser.chart.actions.shape
        levels = np.hstack([chart.levels[:, [t]] == np.arange(n) for t, n in enumerate(shape)])
        varying = np.array([not feature.static for feature in featuriser.task.columns.values()])
        upcoming = np.roll(np.where((chart.age == 0) & varying, scaled, np.nan), -1, axis=0)
        next_levels = np.roll(levels, -1, axis=0).astype(np.float32)
        upcoming[windows.latest], next_levels[windows.latest] = np.nan, 0
        x, current = featuriser.matrix(chart, scaled), np.hstack([scaled, 2 * levels], dtype="f4")
        return cls(windows.lengths, windows.starts, x, current, next_levels, upcoming)

    def padded(self, stays: Ints) -> list[torch.Tensor]:
        """The four arrays as (time, stays, columns). Length alone decides what is padding."""
        time = np.arange(self.lengths[stays].max())[:, None]
        padding = time >= self.lengths[stays]
        rows = np.where(padding, 0, self.starts[stays] + time)
        x, current, levels, upcoming = (
            a[rows] for a in (self.x, self.current, self.next_levels, self.upcoming)
        )
        current[padding] = upcoming[padding] = np.nan
        return [torch.from_numpy(a).to(device()) for a in (x, current, levels, upcoming)]


class Network(nn.Module):
    def __init__(self, data: Sequences, width: int, seed: int) -> None:
        super().__init__()
        self.entry = nn.Sequential(*_layers(data.x.shape[1], 64, 128), nn.ReLU())
        self.gru = nn.GRU(128, width)
        self.reconstruct = _layers(width, 64, 128, 2 * data.current.shape[1])
        inputs = width + data.next_levels.shape[1]
        self.predict = _layers(inputs, 64, 128, 2 * data.upcoming.shape[1])
        generator = torch.Generator().manual_seed(seed)
        for name, parameter in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(parameter)
            elif "weight_hh" in name:
                nn.init.orthogonal_(parameter, generator=generator)
            else:
                nn.init.xavier_uniform_(parameter, generator=generator)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.gru(self.entry(x))[0]

    def losses(self, batch: list[torch.Tensor]) -> torch.Tensor:
        """(3, stays): both heads' negative log-likelihood; the forecast's squared error; and
        the number of values forecast."""
        x, current, levels, upcoming = batch
        state = self(x)
        now = _gaussian(self.reconstruct(state), current)
        ahead = _gaussian(self.predict(torch.cat([state, levels], 2)), upcoming)
        return torch.stack([now[0] + ahead[0], ahead[1], ahead[2]])

    def weights(self) -> Recurrent:
        entry = [_layer(m.weight, m.bias) for m in self.entry if isinstance(m, nn.Linear)]
        gru = dict(self.gru.named_parameters())
        inner = [_layer(gru[f"weight_{part}_l0"], gru[f"bias_{part}_l0"]) for part in ("ih", "hh")]
        return Recurrent(entry, inner[0], inner[1], np.zeros(self.gru.hidden_size, np.float32), 1.0)


def _gaussian(output: torch.Tensor, target: torch.Tensor) -> list[torch.Tensor]:
    known = (~target.isnan()).float()
    mean, spread = output.chunk(2, dim=2)
    deviation = LEAST_DEVIATION + functional.softplus(spread)
    error = (mean - target.nan_to_num()) * known
    nll = (error / deviation).square() / 2 + (deviation.log() + math.log(2 * math.pi) / 2) * known
    return [part.sum((0, 2)) for part in (nll, error.detach().square(), known)]


def _layers(*sizes: int) -> nn.Sequential:
    stack = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*stack[:-1])


def _layer(weight: torch.Tensor, bias: torch.Tensor) -> Layer:
    return Layer(weight.detach().cpu().numpy().T.copy(), bias.detach().cpu().numpy().copy())
