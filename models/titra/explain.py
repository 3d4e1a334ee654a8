"""The basis of a decision in clinical terms."""

from typing import Literal, TypedDict

import numpy as np

from titra.actions import NONE, Action
from titra.ledger import SMALLEST_COUNT
from titra.policy import Policy
from titra.windows import Windows

NOTABLE = 0.5
"""Standard deviations from the cohort's mean at which a feature describes a state."""
MOST_FINDINGS = 4


class ActionBasis(Action):
    q_value: float | None
    support: str
    clinicians_probability: float


class Input(TypedDict):
    name: str
    status: Literal["used", "carried_forward", "missing"]
    value: float | None
    category: str | None
    unit: str | None
    age_hours: float | None
    stale: bool


class Explanation(TypedDict):
    state_description: str | None
    actions: list[ActionBasis]
    inputs: list[Input]


def describe_state(policy: Policy, state: int) -> str:
    """The features that set a state's patients apart, with their typical values."""
    profile = np.nan_to_num(policy.table.profile[state])
    typical, columns = policy.featuriser.unscaled(profile), list(policy.task.columns.items())
    findings = []
    for column in np.argsort(-abs(profile))[:MOST_FINDINGS]:
        if abs(profile[column]) >= NOTABLE:
            name, feature = columns[column]
            amount = f"{float(f'{typical[column]:.3g}'):g} {feature.unit or ''}".strip()
            side = "higher" if profile[column] > 0 else "lower"
            findings.append(f"{side} {name.replace('_', ' ')} (about {amount})")
    return ", ".join(findings) or "close to the cohort's average"


def explain(policy: Policy, windows: Windows) -> list[Explanation]:
    """The basis of the decision after each stay's newest window."""
    reading = policy.read(windows, windows.latest)
    states, q = policy.conclude(reading).state.tolist(), policy.q_values(reading)
    chart, fresh = reading.chart, policy.familiarity.fresh(reading.chart)
    return [
        Explanation(
            state_description=None if state == NONE else describe_state(policy, state),
            actions=[] if state == NONE else _actions(policy, state, q[row].tolist()),
            inputs=_inputs(
                policy, chart.values[row].tolist(), chart.age[row].tolist(), fresh[row].tolist()
            ),
        )
        for row, state in enumerate(states)
    ]


def set_aside(policy: Policy, windows: Windows) -> dict[int, list[str]]:
    """Warnings for the stays that hold implausible values or doses, by stay."""
    faults = np.hstack(policy.plausible.faults(windows))
    if not faults.any():
        return {}
    names, warnings = [*policy.task.columns, *policy.task.treatments], dict[int, list[str]]()
    counts = np.add.reduceat(faults, windows.starts, dtype=np.int64)
    for stay, column in np.argwhere(counts).tolist():
        warnings.setdefault(stay, []).append(
            f"{names[column]} was outside its plausible range in {counts[stay, column]} "
            "window(s), and was treated as unknown there"
        )
    return warnings


def _actions(policy: Policy, state: int, q: list[float]) -> list[ActionBasis]:
    table = policy.table
    return [
        ActionBasis(
            **policy.actions.describe(action),
            q_value=None if np.isnan(value) else round(value, 2),
            support=str(table.support[state, action] or f"<{SMALLEST_COUNT}"),
            clinicians_probability=round(float(table.behaviour[state, action]), 4),
        )
        for action, value in enumerate(q)
    ]


def _inputs(policy: Policy, values: list[float], ages: list[int], fresh: list[bool]) -> list[Input]:
    task, inputs = policy.task, []
    for (name, feature), value, age, is_fresh in zip(
        task.columns.items(), values, ages, fresh, strict=True
    ):
        known = not np.isnan(value)
        inputs.append(
            Input(
                name=name,
                status="missing" if not known else "carried_forward" if age else "used",
                value=float(f"{value:.6g}") if known and not feature.categories else None,
                category=feature.categories[int(value)] if known and feature.categories else None,
                unit=feature.unit,
                age_hours=age * task.step_hours if known else None,
                stale=known and not is_fresh,
            )
        )
    return inputs
