"""One policy from one set of stays. Cross-fitting calls this once for each fold."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from titra.actions import NONE
from titra.arrays import Bools, Floats
from titra.decision import Decisions
from titra.policy import Policy, Reading
from titra_training.budget import spendable, within_budget
from titra_training.causal.double_rl import HeldOut
from titra_training.causal.effects import cell_effects, centred
from titra_training.causal.models import Fit, Models, fit_models
from titra_training.causal.view import States, View, fine_states
from titra_training.inputs import Inputs
from titra_training.logged import Logged
from titra_training.options import Options
from titra_training.shrunk.embeddings import by_effect, by_history
from titra_training.shrunk.settings import Settings
from titra_training.tables import state_means, state_table

_BUDGET_ROUNDS = 6


@dataclass(frozen=True)
class Candidate:
    kind: str
    policy: Policy
    """It advises wherever an action is supported."""
    gain: Floats
    """Per state: the advantage of its best action; NaN where none is supported."""
    decisions: Decisions
    """On the training stays."""

    @cached_property
    def share(self) -> Floats:
        """Per state: the share of all decisions that would alert there."""
        alerts = self.decisions.state[~self.decisions.defer]
        return np.bincount(alerts, minlength=len(self.gain)) / len(self.decisions)

    def chosen(self, alerts: float) -> Bools:
        """The states that gain most, up to this share of decisions with an alert."""
        return within_budget(
            self.gain, self.share, float(alerts / (self.share.sum() + 1e-12)), margin=1
        )

    def worth(self, budget: float) -> float:
        """The expected gain per decision. Shrinkage has already taken the luck out of it."""
        chosen = self.chosen(spendable(budget))
        return float(self.gain[chosen] @ self.share[chosen])


@dataclass(frozen=True)
class Fitted:
    policy: Policy
    kind: str
    models: Models
    fine: States

    def hold_out(self, logged: Logged) -> HeldOut:
        """What this fit's models make of patients that it never saw."""
        return HeldOut.of(self.models, View.of(logged, self.policy.featuriser, self.fine, new=True))


def fit_policy(logged: Logged, options: Options, settings: Settings) -> Fitted:
    inputs = Inputs.fit(logged)
    fine = fine_states(logged, inputs, settings.models.most_clusters, options.seed)
    view = View.of(logged, inputs.featuriser, fine)
    fit = fit_models(view, settings.models, options.seed)
    if options.encoder == "gru":
        definitions = [by_history(logged, inputs, options, settings)]
    else:
        definitions = [fine, by_effect(logged, inputs.x, fine, fit, settings, options.seed)]
    candidates = [_candidate(logged, inputs, states, fit, settings) for states in definitions]
    best = max(candidates, key=lambda candidate: candidate.worth(options.alert_budget))
    seen = HeldOut(logged, view.x, fit.expected, fit.models.advantages(view, fit.expected))
    return Fitted(_budgeted(best, seen, options.alert_budget), best.kind, fit.models, fine)


def _candidate(
    logged: Logged, inputs: Inputs, states: States, fit: Fit, settings: Settings
) -> Candidate:
    state, count, expected = states.state, len(states.centroids), fit.expected
    cells = cell_effects(logged, state, count, expected, fit.unexplained)
    advantage = state_means(state, fit.smooth + centred(cells[state], expected.behaviour), count)
    q = logged.as_reward(state_means(state, expected.value[:, None], count) + advantage)
    table = state_table(logged, inputs.scaled, states.centroids, state, q, np.zeros(count, bool))
    supported = (table.support > 0) & (table.behaviour >= settings.least_propensity)
    table = replace(table, q=np.where(supported, table.q, np.nan))
    gain = np.where(table.best == NONE, np.nan, advantage[np.arange(count), table.best])
    policy = Policy(inputs.featuriser, inputs.familiarity, states.encoder, table, logged.horizon)
    reading = Reading(inputs.chart, inputs.scaled, states.outputs, state, np.ones(len(state), bool))
    return Candidate(states.kind, policy, gain, policy.conclude(reading))


def _budgeted(candidate: Candidate, seen: HeldOut, budget: float) -> Policy:
    """Mask states until alerts fit the budget among the patients seen, and among those that
    following the advice would lead to."""
    policy, decisions = candidate.policy, candidate.decisions
    chosen = candidate.chosen(spendable(budget))
    for _ in range(_BUDGET_ROUNDS):
        advice = np.where(chosen[decisions.state], decisions.action, NONE)
        weights, _ = seen.occupancy(advice)
        excess = np.average(advice != NONE, weights=weights) / spendable(budget)
        if excess <= 1:
            break
        chosen = candidate.chosen(0.995 * candidate.share[chosen].sum() / excess)
    return replace(policy, table=replace(policy.table, unimportant=~chosen))
