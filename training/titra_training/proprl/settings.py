"""PROP-RL's hyperparameters and the grid that it searches."""

from dataclasses import dataclass, field, replace

from titra_training.causal.network import NetworkSettings


@dataclass(frozen=True)
class Constraint:
    """Which actions value iteration may use."""

    bcq: float | None = None
    """An action needs more than this share of the count of its state's commonest."""
    pmdp: float | None = None
    """An action whose transitions are more uncertain than this is taken to end badly."""

    def __str__(self) -> str:
        parts = {"BCQ": self.bcq, "pMDP": self.pmdp}
        return " and ".join(f"{name} {x:g}" for name, x in parts.items() if x is not None)


@dataclass(frozen=True)
class EmbeddingSettings:
    hidden: int = 64
    width: int = 32
    batch: int = 512
    learning_rate: float = 0.005
    weight_decay: float = 0.05
    most_epochs: int = 30
    patience: int = 2
    """Epochs without a better held-out loss after which training stops."""


@dataclass(frozen=True)
class Settings:
    test_share: float = 0.186
    partitions: int = 10
    validation_share: float = 0.25
    selection_share: float = 0.5
    """The development patients from whom validation sets are drawn. No embedding sees them."""
    embedding: EmbeddingSettings = field(default_factory=EmbeddingSettings)
    ks: tuple[int, ...] = tuple(range(20, 161, 20))
    kmeans_runs: int = 150
    kmeans_stays: int = 2500
    kmeans_tolerance: float = 3e-3
    least_moving: float = 0.5
    """The share of stays with several decisions that must visit several states."""
    most_crowding: float = 8.0
    """No state may hold more than this many times an even share of the decisions."""
    discount: float = 0.99
    """For planning only. Evaluation is undiscounted."""
    rare_count: int = 5
    """An action taken this often or less in a state is unsupported there."""
    constraints: tuple[Constraint, ...] = (
        *(Constraint(bcq=tau) for tau in (0, 0.1, 0.2, 0.3, 0.4)),
        *(Constraint(pmdp=limit) for limit in (0.1, 0.15, 0.2, 0.3)),
        *(Constraint(bcq=tau, pmdp=0.1) for tau in (0.1, 0.2, 0.3, 0.4)),
    )
    gaps: tuple[float | None, ...] = (0, 0.5, 2.5, 5, 7.5)
    """Unimportance thresholds in percentage points: the paper's 0 to 15 on rewards of +/-100.
    None, for the ablation, advises in every state that has a supported action."""
    alert_budget: float = 0.4
    ess_floor: float = 0.1
    softening: float = 0.01
    propensity: NetworkSettings = field(default_factory=lambda: NetworkSettings(epochs=10))
    draws: int = 1000


PAPER = Settings()
PRESETS = {
    "quick": replace(PAPER, partitions=3, ks=(20, 60), kmeans_runs=10, draws=200),
    "default": replace(PAPER, ks=(20, 60, 100, 140), kmeans_runs=30),
    "paper": PAPER,
}
"""For the ablation study. `titra train --preset paper` always uses the whole grid."""
