"""Synthetic stays, made from the states' averages, to show what a model does."""

from typing import Any

import numpy as np

from titra.actions import NONE
from titra.arrays import Floats
from titra.policy import Policy
from titra.windows import Windows

WINDOWS = 3
MOST_STATES = 200
EACH = 2
"""Examples with advice, and as many without."""


def make_examples(policy: Policy) -> list[dict[str, Any]]:
    """Request bodies for common states: first those that get advice, then those that do not."""
    table, length = policy.table, max(1, min(WINDOWS, policy.horizon - 1))
    states = np.argsort(-table.share, kind="stable")[:MOST_STATES]
    windows = Windows.join([_typical_stay(policy, state, length) for state in states])
    decisions = policy.decide(windows, windows.latest)
    placed = decisions.state != NONE
    treats = np.flatnonzero(decisions.action > 0)[:1]
    advised = np.r_[treats, np.setdiff1d(np.flatnonzero(~decisions.defer), treats)][:EACH]
    deferred = np.r_[np.flatnonzero(decisions.defer & placed), np.flatnonzero(~placed)][:EACH]
    return [
        _request(policy, windows.take(np.array([stay])), f"synthetic-{number}")
        for number, stay in enumerate(np.r_[advised, deferred], 1)
    ]


def _typical_stay(policy: Policy, state: int, length: int) -> Windows:
    """A stay that drifts towards the state's average, under the clinicians' usual treatment."""
    columns = policy.task.columns.values()
    drift = np.where([f.static for f in columns], 1, np.linspace(1, 0.6, length)[::-1, None])
    values = policy.featuriser.unscaled(policy.table.profile[state] * drift)
    values[:, [bool(f.categories) for f in columns]] = 0
    flags = [f.per_window == "any" or f.range == (0, 1) for f in columns]
    values[:, flags] = values[:, flags].round()
    values = np.vectorize(lambda value: float(f"{value:.3g}"))(values)
    values = values.clip(policy.plausible.low, policy.plausible.high).astype(np.float32)
    doses = np.tile(
        _typical_doses(policy, int(policy.table.behaviour[state].argmax())), (length, 1)
    )
    return Windows(np.array([length]), values, doses, np.array([0]))


def _typical_doses(policy: Policy, action: int) -> Floats:
    """The lowest dose of each of the action's levels, or half the first cut."""
    doses = [
        (0, cuts[0] / 2 if cuts else 1, *cuts)[level]
        for cuts, level in zip(policy.actions.cuts, policy.actions.levels[action], strict=True)
    ]
    return np.array(doses, np.float32)


def _request(policy: Policy, stay: Windows, stay_id: str) -> dict[str, Any]:
    task = policy.task

    def named(row: Floats, static: bool) -> dict[str, float | str]:
        return {
            name: feature.categories[int(value)] if feature.categories else float(f"{value:.6g}")
            for (name, feature), value in zip(task.columns.items(), row, strict=True)
            if feature.static == static and not np.isnan(value)
        }

    windows = [
        {
            "features": named(values, static=False),
            "treatments": {
                t: float(f"{d:.6g}") for t, d in zip(task.treatments, doses, strict=True)
            },
        }
        for values, doses in zip(stay.values, stay.doses, strict=True)
    ]
    return {"stay_id": stay_id, "static": named(stay.values[0], static=True), "windows": windows}
