"""What a model advises, how often, and when it keeps quiet."""

from titra.actions import NONE
from titra.decision import Reason
from titra.evidence import Evidence
from titra.policy import Policy
from titra.task import SafetyRule
from titra_training.report.atlas import Atlas
from titra_training.report.page import Block, Bullets, Heading, Table, amount, words

REASONS = {
    Reason.UNIMPORTANT_STATE: "the choice matters too little to raise",
    Reason.UNSUPPORTED_STATE: "too few such patients were seen to compare actions",
    Reason.OUT_OF_DISTRIBUTION: "the patient is unlike those in training",
    Reason.INSUFFICIENT_DATA: "the data is too little or too stale",
    Reason.BEYOND_HORIZON: "the stay is longer than the model covers",
    Reason.NOT_ELIGIBLE: "the patient does not yet meet the cohort's criteria",
    Reason.SAFETY_RULE: "a safety rule forbids the advice",
}


def blocks(atlas: Atlas, evidence: Evidence) -> list[Block]:
    policy, task = atlas.policy, atlas.policy.task
    purpose = (
        f"Every {task.step}, the model reads the stay so far and either advises on "
        f"{' and '.join(map(words, task.treatments))} for the next {task.step}, or defers to the "
        f"clinician. It covers a stay's first {policy.horizon} windows "
        f"({amount(policy.horizon * task.step_hours)} hours)."
    )
    if not evidence.supported:
        purpose += (
            " Since it is unsupported, it defers on everyone when served. This page describes "
            "the advice that it withholds."
        )
    found: list[Block] = [purpose, _answers(atlas), _levels(atlas)]
    if task.safety:
        found += [Heading("Safety rules"), Bullets([_rule(policy, rule) for rule in task.safety])]
    return found


def _answers(atlas: Atlas) -> Table:
    reasons = atlas.decisions.reasons
    rows = [
        (f"Defers: {text}", atlas.share(applies))
        for reason, text in REASONS.items()
        if (applies := reasons & reason.value > 0).any()
    ]
    return Table(
        ("Answer", "Share of decisions"),
        [("Advises", atlas.share(reasons == 0)), *rows],
        "On the cohort that it was made from. A deferral can have several reasons.",
        numeric=(1,),
    )


def _levels(atlas: Atlas) -> Table:
    actions, logged, advice = atlas.policy.actions, atlas.logged, atlas.decisions.action
    given, advised = actions.levels[logged.action], actions.levels[advice]
    alerts = logged.known & (advice != NONE)
    columns = {"Clinicians, at all decisions": (given, logged.known)}
    if alerts.any():
        columns |= {
            "Clinicians, where it advises": (given, alerts),
            "Its advice": (advised, alerts),
        }
    rows = [
        [
            actions.level_label(column, level),
            *(atlas.share(levels[:, column] == level, whole) for levels, whole in columns.values()),
        ]
        for column, size in enumerate(actions.shape)
        for level in range(size)
    ]
    caption = "How often each level is chosen for the next window."
    return Table(("Treatment", *columns), rows, caption, numeric=(1, 2, 3))


def _rule(policy: Policy, rule: SafetyRule) -> str:
    unit = policy.task.features[rule.feature].unit
    limits = {"under": rule.below, "over": rule.above}
    bounds = [f"{side} {x:g} {unit or ''}".strip() for side, x in limits.items() if x is not None]
    column = policy.actions.names.index(rule.treatment)
    most = policy.actions.level_label(column, min(rule.max_level, policy.actions.shape[column] - 1))
    what = f"more than “{most}”" if rule.max_level else words(rule.treatment)
    return f"It never advises {what} while {words(rule.feature)} is {', '.join(bounds)} or unknown."
