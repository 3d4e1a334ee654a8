"""Every choice that the default and quick presets make."""

from dataclasses import dataclass, field

from titra_training.causal.models import ModelSettings
from titra_training.causal.network import NetworkSettings


@dataclass(frozen=True)
class Settings:
    folds: int = 5
    most_learned_states: int = 200
    decisions_per_learned_state: int = 250
    effect_emphasis: float = 3.0
    """How much more the advantages count in the learned embedding than risk or prescribing."""
    least_propensity: float = 0.05
    """An action is supported where clinicians take it this often, for at least 11 patients."""
    models: ModelSettings = field(default_factory=ModelSettings)
    embedding: NetworkSettings = field(default_factory=lambda: NetworkSettings(epochs=4, prior=1))


PRESETS = {
    "default": Settings(),
    "quick": Settings(folds=3, models=ModelSettings(most_clusters=300)),
}
