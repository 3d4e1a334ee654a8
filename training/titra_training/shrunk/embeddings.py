"""States in a learned embedding: by how treatment works on patients, or by their history."""

from copy import deepcopy
from itertools import repeat

import numpy as np
from scipy.special import logit
from torch.nn import functional

from titra.arrays import Floats
from titra_training.causal.models import Fit
from titra_training.causal.network import Network
from titra_training.causal.view import FineStates, States
from titra_training.inputs import Inputs
from titra_training.kmeans import kmeans
from titra_training.logged import Logged
from titra_training.options import Options
from titra_training.shrunk.settings import Settings
from titra_training.tables import pool_states

_SAMPLE = 40_000
_EFFECT_AXES = 4


def by_effect(
    logged: Logged, x: Floats, fine: FineStates, fit: Fit, settings: Settings, seed: int
) -> States:
    """Clusters of a network's estimates of the advantages, the risk and the usual doses."""
    sample = np.random.default_rng(seed).permutation(len(x))[:_SAMPLE]
    expected = fit.expected
    # The cube root spreads out the small advantages, among which the budget's edge falls.
    effects = _main_axes(np.cbrt(fit.smooth[sample]))
    targets = np.concatenate(
        [
            settings.effect_emphasis * _standard(effects),
            _standard(logit(expected.value[sample, None])),
            _standard(expected.behaviour[sample] @ logged.actions.levels),
        ],
        axis=1,
        dtype=np.float32,
    )
    network = Network(x.shape[1], np.zeros(targets.shape[1]), settings.embedding, seed)
    network.fit(x[sample], repeat(targets), functional.mse_loss)
    graph, embedding = deepcopy(fine.graph), network.predict(x)
    outputs = {"embedding": network.add_to(graph, "x"), "doubt": fine.doubt}
    encoder = graph.encoder(["rows", x.shape[1]], **outputs)
    centroids = kmeans(embedding[sample], _clusters(x, settings), seed, steps=10)
    centroids, state = pool_states(centroids, embedding, logged.patient)
    return States("effect", encoder, centroids, state, fine.outputs | {"embedding": embedding})


def by_history(logged: Logged, inputs: Inputs, options: Options, settings: Settings) -> States:
    """Clusters of a GRU's summary of the stay so far."""
    from titra_training.recurrent import fit_encoder

    encoder, embedding = fit_encoder(logged, inputs, options)
    centroids = kmeans(embedding, _clusters(embedding, settings), options.seed, steps=10)
    centroids, state = pool_states(centroids, embedding, logged.patient)
    return States("history", encoder, centroids, state, {"embedding": embedding})


def _clusters(rows: Floats, settings: Settings) -> int:
    return min(settings.most_learned_states, len(rows) // settings.decisions_per_learned_state + 1)


def _main_axes(values: Floats) -> Floats:
    centred = values - values.mean(0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -_EFFECT_AXES:]


def _standard(values: Floats) -> Floats:
    """Centred, with a total variance of 1."""
    return (values - values.mean(0)) / np.sqrt(values.var(0).sum() + 1e-12)
