"""Every choice that deep BCQ and its evaluation make."""

from dataclasses import dataclass
from typing import Literal

from titra_training.recurrent.fitting import PRESETS as ENCODERS
from titra_training.recurrent.fitting import RecurrentSettings

Mask = Literal["knn", "nn"]
"""What constrains BCQ: the static kNN, or a network trained beside the Q-network."""
MASKS: tuple[Mask, ...] = ("knn", "nn")


@dataclass(frozen=True)
class Descent:
    """How a network with two hidden layers is trained."""

    hidden: int
    batch: int
    updates: int
    learning_rate: float
    weight_decay: float
    polyak: float
    """How far the target network moves towards the trained one at each update."""


@dataclass(frozen=True)
class CloningSettings:
    most_rows: int | None = 20_000
    """The kNN keeps a random sample of this many training decisions."""
    most_searched_rows: int = 2000
    most_judged_rows: int = 20_000
    """Of the validation set, for the AUROC and the calibration."""
    auroc_draws: int = 200
    distilling: Descent = Descent(64, 256, 2000, 3e-3, 1e-3, 0.02)


@dataclass(frozen=True)
class FqeSettings:
    descent: Descent = Descent(32, 256, 400, 1e-3, 1e-4, 0.05)
    updates_per_decision: int = 25
    """Added for each decision of the longest stay, since the outcome travels back step by step."""
    refits: int = 12


@dataclass(frozen=True)
class Settings:
    recurrent: RecurrentSettings = ENCODERS["default"]
    cloning: CloningSettings = CloningSettings()
    bcq: Descent = Descent(64, 100, 5000, 6e-4, 1e-3, 0.02)
    fqe: FqeSettings = FqeSettings()
    thresholds: tuple[float, ...] = (0, 0.01, 0.05, 0.1, 0.3, 0.5, 0.75, 0.9999)
    """An action is allowed if it is at least this likely, relative to the likeliest."""
    seeds: int = 5
    checkpoints: int = 1
    discount: float = 0.99
    """For learning. Evaluation does not discount."""
    most_states: int = 150
    decisions_per_state: int = 400
    least_propensity: float = 0.05
    """An action is supported if clinicians take it this often, both in the state and for such a
    patient, and the state has 11 patients or more who were given it."""
    screened: bool = True
    """Whether a candidate must do well by the doubly robust estimate to reach the frontier."""
    softening: float = 0.1
    cap: float = 1000.0
    """The largest importance weight of a stay that lasts to the horizon."""
    draws: int = 1000
    rollout_stays: int = 1000
    """For simulated data: the new patients on whom a policy's true value is measured."""


PRESETS = {
    "quick": Settings(
        recurrent=ENCODERS["quick"],
        cloning=CloningSettings(5000, 500, 4000, 50, Descent(32, 256, 600, 5e-3, 1e-3, 0.05)),
        bcq=Descent(32, 100, 1200, 1e-3, 1e-3, 0.05),
        fqe=FqeSettings(Descent(16, 64, 150, 3e-3, 1e-4, 0.2), updates_per_decision=6, refits=6),
        thresholds=(0.05, 0.3, 0.5, 0.75),
        seeds=1,
        draws=200,
        rollout_stays=150,
    ),
    "default": Settings(),
    "paper": Settings(
        recurrent=ENCODERS["paper"],
        cloning=CloningSettings(
            None, 5000, 200_000, 1000, Descent(256, 512, 20_000, 1e-3, 0, 0.005)
        ),
        bcq=Descent(256, 100, 10_000, 3e-4, 1e-3, 0.005),
        fqe=FqeSettings(Descent(256, 512, 1000, 1e-3, 1e-4, 0.05), 80, refits=100),
        checkpoints=5,
        least_propensity=0,
        screened=False,
    ),
}
