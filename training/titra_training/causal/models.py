"""The three models that both learning and evaluation need, fitted together on some stays."""

from dataclasses import dataclass, field

import numpy as np

from titra.arrays import Floats
from titra_training.causal.effects import Expectations, SmoothEffects, cell_effects, centred
from titra_training.causal.history import lambda_returns
from titra_training.causal.network import NetworkSettings
from titra_training.causal.propensity import Propensity
from titra_training.causal.risk import Risk, spread
from titra_training.causal.view import View


@dataclass(frozen=True)
class ModelSettings:
    most_clusters: int = 1400
    """Before those that noise alone sets apart are merged into fine states."""
    risk: NetworkSettings = field(default_factory=lambda: NetworkSettings(width=16, prior=30))
    propensity: NetworkSettings = field(default_factory=lambda: NetworkSettings(epochs=4))
    risk_trace: float = 0.5
    """The lambda of the risk model's targets."""
    effect_trace: float = 0.0
    """The lambda of the returns from which effects are learned."""


@dataclass(frozen=True)
class Models:
    risk: Risk
    propensity: Propensity
    smooth: SmoothEffects
    cells: Floats

    def expect(self, view: View) -> Expectations:
        return _expect(self.risk, self.propensity, view)

    def advantages(self, view: View, expected: Expectations) -> Floats:
        """(decisions, actions): changes in the chance of a good end."""
        return self.smooth(view.x, expected) + centred(self.cells[view.state], expected.behaviour)


@dataclass(frozen=True)
class Fit:
    """Models, with what they make of the decisions that they were fitted on."""

    models: Models
    expected: Expectations
    smooth: Floats
    """(decisions, actions): the smooth part of the advantages."""
    unexplained: Floats
    """The returns beyond both the expected value and the smooth advantage of the action taken."""


def fit_models(view: View, settings: ModelSettings, seed: int) -> Fit:
    logged, given = view.logged, (view.logged, view.history, view.state, view.states)
    risk = Risk.fit(*given, settings.risk, settings.risk_trace, seed)
    propensity = Propensity.fit(*given, settings.propensity, seed)
    expected = _expect(risk, propensity, view)
    residual = lambda_returns(logged, expected.value, settings.effect_trace) - expected.value
    effects = SmoothEffects.fit(logged, view.x, expected, residual)
    smooth = effects(view.x, expected)
    unexplained = residual - smooth[np.arange(len(smooth)), logged.action]
    cells = cell_effects(logged, view.state, view.states, expected, unexplained)
    return Fit(Models(risk, propensity, effects, cells), expected, smooth, unexplained)


def _expect(risk: Risk, propensity: Propensity, view: View) -> Expectations:
    value = risk(view.history, view.state)
    return Expectations(value, propensity(view.history, view.state), spread(value))
