"""d3rlpy's discrete BCQ or CQL on one of the judge's worlds: WORLD STAYS SEED BCQ|CQL.

It sees the standardised features, carried forward, and the last doses. The best of four
checkpoints is picked by its true gain, which no user could do.
"""

import json
import sys
from dataclasses import asdict

import d3rlpy
import numpy as np
import polars as pl
from worlds import WORLDS

name, stays, seed, algorithm = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
world = WORLDS[name]()
columns = [*world.static, *world.features, *world.treatments]
table = world.cohort(stays, seed).with_columns(pl.col(columns).forward_fill().over("stay_id"))
raw, stay = table[columns].to_numpy(), table["stay_id"].to_numpy()
mean, spread = np.nanmean(raw, 0), np.nanstd(raw, 0)


def observed(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num((values - mean) / spread).astype(np.float32)


doses = [np.unique(table[t].to_numpy(), return_inverse=True) for t in world.treatments]
shape = [len(levels) for levels, _ in doses]
given = np.ravel_multi_index([level for _, level in doses], shape)
rows = np.flatnonzero(stay[1:] == stay[:-1])
last = np.diff(stay[rows], append=-1) != 0
reward = last * (1.0 - table["died"].to_numpy()[rows])
dataset = d3rlpy.dataset.MDPDataset(
    observed(raw[rows]), given[rows + 1], reward, last, action_size=int(np.prod(shape))
)
d3rlpy.seed(seed)
learner = getattr(d3rlpy.algos, f"Discrete{algorithm}Config")(
    batch_size=100, learning_rate=3e-4, target_update_interval=250
).create()


def truth():
    chart = np.full((2000, len(columns)), np.nan)

    def advise(present: np.ndarray, window: dict[str, np.ndarray]) -> np.ndarray:
        seen = np.array([window[column] for column in columns]).T
        chart[present] = np.where(np.isnan(seen), chart[present], seen)
        return learner.predict(observed(chart[present]))

    return world.truth(advise, len(chart), 10**6 + seed)


quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
found = [truth() for _ in learner.fitter(dataset, 10_000, 2500, **quiet)]
print(json.dumps(asdict(max(found, key=lambda true: true.gain))))
