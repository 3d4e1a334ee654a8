"""Step 2: state definitions, and the checks that they will generalise."""

from dataclasses import dataclass

import numpy as np

from titra.arrays import Floats, Ints
from titra.encoder import Encoder
from titra.ledger import SMALLEST_COUNT
from titra.states import Nearest
from titra_training.kmeans import ensemble_kmeans
from titra_training.logged import Logged
from titra_training.proprl.embedding import fit_embedding
from titra_training.proprl.findings import StateUse
from titra_training.proprl.partitions import Partitions
from titra_training.proprl.settings import Settings
from titra_training.tables import pool_states


@dataclass(frozen=True)
class Definition:
    """A map from features to states: S(j, k) in the paper."""

    partition: int
    k: int
    encoder: Encoder
    centroids: Floats
    """At most k: a cluster with too few patients is given up."""

    def states(self, x: Floats) -> Ints:
        return Nearest(self.centroids)(self.encoder.run(x)["embedding"])


def define_states(
    logged: Logged, x: Floats, partitions: Partitions, partition: int, settings: Settings
) -> list[Definition]:
    """One partition's definitions, one for each k that the cohort is large enough for."""
    seed, stays = partitions.seeds[partition], partitions.embedding[partition]
    encoder = fit_embedding(logged, x, stays, settings.embedding, seed)
    rows = logged.decisions_of(stays[0])
    embedding, patient = encoder.run(x[rows])["embedding"], logged.patient[rows]
    most = max(1, len(np.unique(patient)) // SMALLEST_COUNT)
    ks = sorted({min(k, most) for k in settings.ks})
    found = ensemble_kmeans(
        embedding,
        logged.lengths[stays[0]],
        ks,
        seed,
        settings.kmeans_runs,
        settings.kmeans_stays,
        settings.kmeans_tolerance,
    )
    return [
        Definition(partition, k, encoder, pool_states(centroids, embedding, patient)[0])
        for k, centroids in zip(ks, found, strict=True)
    ]


def state_use(logged: Logged, state: Ints, states: int, settings: Settings) -> StateUse:
    """Whether stays move between states, and whether states are visited evenly."""
    moved = np.minimum.reduceat(state, logged.starts) < np.maximum.reduceat(state, logged.starts)
    moving = moved.sum() / max(int((logged.lengths > 1).sum()), 1)
    share = np.bincount(state, minlength=states) / len(state)
    crowded = share.max() * states > settings.most_crowding
    return StateUse(
        moving=float(moving),
        mean_share=float(share.mean()),
        share_deviation=float(share.std()),
        largest_share=float(share.max()),
        passed=bool(moving >= settings.least_moving and not crowded),
    )
