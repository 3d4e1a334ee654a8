"""SCOPE-RL's self-normalised trajectory-wise estimate for the stays in a .npz file."""

import sys

import numpy as np
from scope_rl.ope.discrete import SelfNormalizedTIS

given = np.load(sys.argv[1])
estimate = SelfNormalizedTIS().estimate_policy_value(
    step_per_trajectory=given["action"].shape[1],
    action=given["action"].ravel(),
    reward=given["reward"].ravel(),
    pscore=given["propensity"].ravel(),
    evaluation_policy_action_dist=given["policy"].reshape(given["action"].size, -1),
    gamma=1.0,
)
print(float(estimate))
