"""A policy and its alternatives, scored on patients that neither it nor the models have seen."""

from dataclasses import dataclass, fields, replace

import numpy as np

from titra.actions import NONE
from titra.arrays import Floats, Ints
from titra.policy import Policy, Reading
from titra_training.causal.double_rl import HeldOut
from titra_training.estimators import stay_weights
from titra_training.tables import edges
from titra_training.verdict import RARE

ALERT_SHARES = (0.05, 0.1, 0.2, 0.4, 0.7, 1.0)


@dataclass(frozen=True)
class Arm:
    """One policy's results, per stay."""

    gain: Floats
    """In percentage points."""
    alerts: Floats
    rare: Floats
    """Alerts for an action that clinicians almost never take."""
    weight: Floats
    """The sum of the decisions' weights."""
    weight_squares: Floats
    lacking: Floats

    @classmethod
    def of(cls, held: HeldOut, advice: Ints) -> Arm:
        scores, total = held.score(advice), held.logged.per_stay
        weight = scores.weight * scores.ratio
        rare = held.propensity(advice) < RARE
        parts = (100 * scores.gain, advice != NONE, rare, weight, weight**2, scores.lacking)
        return cls(*(total(part) for part in parts))

    @classmethod
    def join(cls, arms: list[Arm]) -> Arm:
        return cls(*(np.concatenate([getattr(a, f.name) for a in arms]) for f in fields(cls)))


@dataclass(frozen=True)
class Trial:
    stays: Ints
    """Which of the cohort's stays these are."""
    served: Arm
    baselines: dict[str, Arm]
    budgets: dict[str, Arm]
    importance: Floats
    """Per stay: the product of its importance ratios."""
    advice: Ints
    """Per decision, like the rest."""
    propensity: Floats
    risk: Floats
    value: Floats
    """The clinicians' value that the policy gives; NaN where it cannot place the patient."""


def run_trial(policy: Policy, held: HeldOut, stays: Ints, habit: Ints, seed: int) -> Trial:
    """`habit` counts each action over the whole cohort, so that all folds share their baselines."""
    logged = held.logged
    reading = policy.read(logged.windows, logged.rows)
    decisions = policy.conclude(reading)
    advice = decisions.action
    return Trial(
        stays,
        Arm.of(held, advice),
        {name: Arm.of(held, a) for name, a in _baselines(policy, habit, len(advice), seed).items()},
        {name: Arm.of(held, a) for name, a in _budgets(policy, reading, advice).items()},
        stay_weights(held.ratio(advice), logged.lengths),
        advice,
        held.propensity(advice),
        1 - held.expected.value,
        decisions.value[:, 3],
    )


def _baselines(policy: Policy, habit: Ints, decisions: int, seed: int) -> dict[str, Ints]:
    treat, common = 1 + int(habit[1:].argmax()), int(habit.argmax())
    label = policy.actions.describe
    return {
        "Never treat": np.zeros(decisions, int),
        f"Always treat ({label(treat)['label']})": np.full(decisions, treat),
        f"Most common action ({label(common)['label']})": np.full(decisions, common),
        "Random": np.random.default_rng(seed).integers(len(habit), size=decisions),
    }


def _budgets(policy: Policy, reading: Reading, advice: Ints) -> dict[str, Ints]:
    """The policy's own alerts by falling gain, then those that its mask holds back."""
    table = replace(policy.table, unimportant=np.zeros(len(policy.table), bool))
    unmasked = replace(policy, table=table, least_importance=-np.inf).conclude(reading).action
    order = np.lexsort([-edges(policy, reading), advice == NONE, unmasked == NONE])
    place = np.argsort(order) / len(order)
    return {f"Up to {s:.0%}": np.where(place < s, unmasked, NONE) for s in ALERT_SHARES}
