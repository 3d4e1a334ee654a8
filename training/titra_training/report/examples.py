"""A bundle's synthetic stays, with what the model answers after each window."""

from typing import Any

import numpy as np

from titra.actions import NONE
from titra.arrays import Floats
from titra.bundle import Manifest
from titra.decision import Reason
from titra.explain import describe_state
from titra.policy import Policy
from titra.task import Task
from titra.windows import Windows
from titra_training.report.advice import REASONS
from titra_training.report.page import Block, Folded, Table, amount, words

MOST_FEATURES = 6


def blocks(policy: Policy, manifest: Manifest) -> list[Block]:
    if not manifest.examples:
        return []
    return [
        "These stays are synthetic: each drifts towards a state's averages, and none is a "
        "patient's. Only their most unusual features are shown.",
        *(_example(policy, stay, manifest.evidence.supported) for stay in manifest.examples),
    ]


def _example(policy: Policy, request: dict[str, Any], supported: bool) -> Folded:
    task, windows = policy.task, _windows(policy.task, request)
    reading = policy.read(windows, np.arange(len(windows)))
    decisions, columns = policy.conclude(reading), list(task.columns.items())
    unusual = np.argsort(-abs(np.nan_to_num(reading.scaled[-1])), kind="stable")[:MOST_FEATURES]
    rows = [
        _row(columns[c][0], columns[c][1].unit, reading.chart.values[:, c])
        for c in unusual.tolist()
        if not columns[c][1].categories
    ]
    for (name, treatment), doses in zip(task.treatments.items(), windows.doses.T, strict=True):
        rows.append(_row(f"{name} given", treatment.unit, doses))
    answers = [
        _answer(policy, action, reasons, supported)
        for action, reasons in zip(decisions.action, decisions.reasons.tolist(), strict=True)
    ]
    state = int(decisions.state[-1])
    caption = "" if state == NONE else f"It ends in state {state}: {describe_state(policy, state)}."
    header = ["", *(f"Window {number}" for number in range(len(windows)))]
    table = Table(header, [*rows, ["The answer", *answers]], caption)
    return Folded(f"{request['stay_id']}. {answers[-1]}", [table])


def _row(name: str, unit: str | None, series: Floats) -> list[str]:
    return [words(name), *("" if np.isnan(x) else amount(x, unit) for x in series)]


def _answer(policy: Policy, action: int, reasons: int, supported: bool) -> str:
    if action == NONE:
        return "Defers: " + "; ".join(REASONS[reason] for reason in Reason(reasons))
    label = policy.actions.describe(action)["label"]
    return f"Advises: {label}" if supported else f"Defers, but would advise: {label}"


def _windows(task: Task, request: dict[str, Any]) -> Windows:
    def row(given: dict[str, Any]) -> list[float]:
        return [
            np.nan
            if (x := given.get(name)) is None
            else f.categories.index(x)
            if f.categories
            else x
            for name, f in task.columns.items()
        ]

    windows = request["windows"]
    values = np.array([row(request["static"] | w["features"]) for w in windows], np.float32)
    doses = np.array([[w["treatments"][t] for t in task.treatments] for w in windows], np.float32)
    return Windows(np.array([len(windows)]), values, doses, np.array([0]))
