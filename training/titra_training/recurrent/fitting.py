"""The search over the encoder's width and learning rate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product

import numpy as np
import torch

from titra.arrays import Floats, Ints
from titra.evidence import Interval
from titra.features import Featuriser
from titra_training.checkpoints import Checkpoints
from titra_training.estimators import bootstrap_sums
from titra_training.intervals import percentile_interval
from titra_training.logged import Logged
from titra_training.options import one_thread
from titra_training.recurrent.network import Network, Sequences, device
from titra_training.recurrent.weights import Recurrent


@dataclass(frozen=True)
class RecurrentSettings:
    widths: tuple[int, ...] = (32, 64)
    learning_rates: tuple[float, ...] = (0.003, 0.008)
    batch: int = 48
    """Stays per update."""
    weight_decay: float = 1e-4
    epochs: int = 8
    updates_per_epoch: int | None = 50
    """None for one pass over the training stays."""
    halve_after: int = 1
    stop_after: int = 3
    """Epochs without a better validation loss."""
    most_validation_stays: int | None = 500


PRESETS = {
    "quick": RecurrentSettings((32,), (0.008,), batch=32, epochs=5, most_validation_stays=200),
    "default": RecurrentSettings(),
    "paper": RecurrentSettings(
        widths=(8, 16, 32, 64, 128),
        learning_rates=(1e-5, 3e-5, 1e-4, 3e-4, 5e-4, 1e-3),
        batch=128,
        epochs=1000,
        updates_per_epoch=None,
        halve_after=30,
        stop_after=50,
        most_validation_stays=None,
    ),
}
_LEAST_RATE = 1e-6


@dataclass(frozen=True)
class Trial:
    width: int
    learning_rate: float
    nll: float
    """Per validation window, of both heads."""
    mse: Interval
    """Of the forecast of the next window's scaled measurements."""


@dataclass(frozen=True)
class Encoders:
    best: Recurrent
    trials: list[Trial]
    """From the lowest validation loss upward."""


def search_encoders(
    training: Logged,
    validation: Logged,
    featuriser: Featuriser,
    settings: RecurrentSettings,
    seed: int,
    checkpoints: Checkpoints,
) -> Encoders:
    """Fit one encoder for each width and learning rate. No outcome is read."""
    seen = (settings.updates_per_epoch or training.n_stays) * settings.epochs * settings.batch
    training = _some(training, seen, seed)
    validation = _some(validation, settings.most_validation_stays, seed)
    data = [Sequences.of(featuriser, part.windows) for part in (training, validation)]
    grid = {f"gru {w} {r:g}": (w, r) for w, r in product(settings.widths, settings.learning_rates)}
    train = partial(_train, data[0], data[1], validation.cohort.patients, settings, seed)
    results = checkpoints.run("Fitting encoders", tuple[Recurrent, Trial], train, grid)
    results.sort(key=lambda result: result[1].nll)
    best = results[0][0]
    states = best.embed(featuriser, _some(training, 1000, seed))
    best = replace(best, centre=states.mean(0), scale=float(np.sqrt(states.var(0).mean()) or 1))
    return Encoders(best, [trial for _, trial in results])


def _some(logged: Logged, most: int | None, seed: int) -> Logged:
    return logged.take(np.sort(np.random.default_rng(seed).permutation(logged.n_stays)[:most]))


@one_thread()
def _train(
    training: Sequences,
    validation: Sequences,
    patients: Ints,
    settings: RecurrentSettings,
    seed: int,
    point: tuple[int, float],
) -> tuple[Recurrent, Trial]:
    network = Network(training, point[0], seed).to(device())
    optimiser = torch.optim.Adam(
        network.parameters(), point[1], weight_decay=settings.weight_decay, fused=True
    )
    batches = _batches(training.lengths, settings.batch, np.random.default_rng(seed))
    updates = settings.updates_per_epoch or -(-len(training.lengths) // settings.batch)
    windows = float(training.lengths.mean()) * settings.batch
    best, losses, flat = network.weights(), _validate(network, validation), 0
    for _ in range(settings.epochs):
        for stays in islice(batches, updates):
            optimiser.zero_grad()
            (network.losses(training.padded(stays))[0].sum() / windows).backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 10.0)
            optimiser.step()
        latest, flat = _validate(network, validation), flat + 1
        if latest[:, 0].sum() < losses[:, 0].sum():
            best, losses, flat = network.weights(), latest, 0
        elif flat >= settings.stop_after:
            break
        elif flat % settings.halve_after == 0:
            optimiser.param_groups[0]["lr"] = max(optimiser.param_groups[0]["lr"] / 2, _LEAST_RATE)
    nll = float(losses[:, 0].sum() / len(validation.x))
    return best, Trial(*point, nll, _mean_error(losses[:, 1:], patients, seed))


def _batches(lengths: Ints, size: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Endless passes over the stays, in batches of like length so that little is padding."""
    while True:
        order = np.argsort(lengths * rng.uniform(1, 1.3, len(lengths)))
        batches = np.array_split(order, -(-len(order) // size))
        yield from (batches[number] for number in rng.permutation(len(batches)))


@torch.no_grad()
def _validate(network: Network, data: Sequences) -> Floats:
    """(stays, 3): `Network.losses`."""
    losses, order = np.empty((len(data.lengths), 3)), np.argsort(data.lengths)
    for stays in np.array_split(order, len(order) // 128 + 1):
        losses[stays] = network.losses(data.padded(stays)).T.cpu().numpy()
    return losses


def _mean_error(errors: Floats, patients: Ints, seed: int) -> Interval:
    """The ratio of two per-stay columns' sums, with its bootstrap interval."""
    total, count = np.vstack([errors.sum(0), bootstrap_sums(errors, patients, seed)]).T
    return percentile_interval(total / np.maximum(count, 1))
