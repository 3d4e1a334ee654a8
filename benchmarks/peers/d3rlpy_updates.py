"""d3rlpy's discrete BCQ updates a second on one thread: WIDTH HIDDEN UPDATES."""

import sys
import time

import d3rlpy
import numpy as np
import torch

width, hidden, updates = map(int, sys.argv[1:])
torch.set_num_threads(1)
rng, ends = np.random.default_rng(0), np.arange(20_000) % 10 == 9
x, actions = rng.standard_normal((len(ends), width), "f4"), rng.integers(25, size=len(ends))
dataset = d3rlpy.dataset.MDPDataset(x, actions, ends.astype(float), ends, action_size=25)
encoder = d3rlpy.models.VectorEncoderFactory([hidden, hidden])
learner = d3rlpy.algos.DiscreteBCQConfig(batch_size=100, encoder_factory=encoder).create()
learner.build_with_dataset(dataset)
for count in (20, updates):
    start = time.perf_counter()
    for _ in range(count):
        learner.update(dataset.sample_transition_batch(100))
print(updates / (time.perf_counter() - start))
