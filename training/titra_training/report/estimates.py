"""The gain by each estimator, against other policies and by subgroup, and the checks on it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

from titra.evidence import Evidence, Interval
from titra.ledger import SMALLEST_COUNT, shown
from titra_training.findings import Alternative, CalibrationBin, Findings, Overlap, Subgroup
from titra_training.logged import Logged
from titra_training.proprl.findings import Estimate, PaperFindings
from titra_training.report import figures
from titra_training.report.atlas import as_risk
from titra_training.report.page import (
    Bar,
    Block,
    Heading,
    Table,
    interval,
    number,
    p_value,
    percent,
    rate,
)
from titra_training.verdict import FEWEST_EFFECTIVE_PATIENTS, MOST_RARE_ADVICE

GAIN = "Gain (95% interval)"


def digits_for(gain: Interval) -> int:
    """Enough to show which side of 0 a narrow interval lies on."""
    return 2 if gain.high - gain.low < 2 else 1


def adverse_rate(evidence: Evidence) -> str:
    return rate(evidence.adverse_rate, evidence.patients)


def gain_blocks(
    evidence: Evidence, findings: Findings | None, paper: PaperFindings | None
) -> list[Block]:
    found: list[Block] = [
        f"The verdict rests on {evidence.method}, from {shown(evidence.patients)} patients. "
        "It is supported only if the gain's 95% interval lies above 0, the cohort is large "
        "enough, and clinicians often enough did what the model advises.",
        _estimates(evidence, findings, paper),
    ]
    if findings is None or not has_outcomes(evidence):
        return [*found, "Too few patients or outcomes were seen to break the gain down further."]
    digits = digits_for(evidence.gain)
    if any(budget.alert_share for budget in findings.budgets):
        found += [Heading("Gain against alert share"), _budgets(findings.budgets, evidence)]
    found += [Heading("Simple policies, for comparison"), _baselines(findings.baselines, digits)]
    if findings.subgroups and evidence.alert_share:
        found += [Heading("By subgroup"), _subgroups(findings.subgroups, digits)]
    return found


def check_blocks(evidence: Evidence, findings: Findings | None, logged: Logged) -> list[Block]:
    found: list[Block] = []
    if findings is None or not has_outcomes(evidence):
        return found
    if evidence.alert_share:
        found += [Heading("Overlap"), *_overlap(findings.overlap, evidence)]
        found += [Heading("Unmeasured confounding"), _sensitivity(findings)]
    if findings.calibration:
        found += [Heading("Calibration of the value"), _calibration(findings.calibration, logged)]
    return found


def estimate_table(estimates: Sequence[Estimate], caption: str, digits: int) -> Table:
    """The first is the main one."""
    rows = [
        [
            one.name,
            interval(one.gain, digits),
            "" if one.effective_size is None else _effective(one.effective_size),
            "" if one.p_value is None else p_value(one.p_value),
        ]
        for one in estimates
    ]
    header = "Estimate", GAIN, "Effective patients", "p" if any(row[3] for row in rows) else ""
    bars = [Bar(one.gain, "plain" if row else "main") for row, one in enumerate(estimates)]
    return Table(header, rows, caption, (1, 2, 3), bars)


def has_outcomes(evidence: Evidence) -> bool:
    rarer = min(evidence.adverse_rate, 1 - evidence.adverse_rate)
    return round(rarer * evidence.patients) >= SMALLEST_COUNT


def _effective(size: float) -> str:
    return shown(max(1, round(size)))


def _estimates(evidence: Evidence, findings: Findings | None, paper: PaperFindings | None) -> Table:
    caption = "Points gained over the clinicians: further right is better. "
    size, digits = evidence.effective_patients, digits_for(evidence.gain)
    if paper:
        caption += (
            "p is one-sided. FQE counts advice that no test patient was given as a bad end, so "
            "it errs low. FQE and the approximate model see only the states, so confounding "
            "within a state biases them, and their intervals do not show that."
        )
        return estimate_table(paper.estimates, caption, digits)
    estimates = [Estimate(name="The verdict's estimate", gain=evidence.gain, effective_size=size)]
    if findings:
        name, size = "Weighted importance sampling (WIS)", findings.wis_patients
        estimates.append(Estimate(name=name, gain=findings.wis, effective_size=size))
        caption += (
            "WIS uses only the stays in which all advice happened to be followed. With few "
            "effective patients it is far off, and its interval too narrow."
        )
    return estimate_table(estimates, caption, digits)


def _baselines(baselines: list[Alternative], digits: int) -> Table:
    rows, bars = [], list[Bar | None]()
    for one in baselines:
        possible = abs(one.gain.estimate) <= 100
        gain = interval(one.gain, digits) if possible else "no estimate"
        rows.append([one.name, gain, "enough" if one.reliable else "too little"])
        bars.append(Bar(one.gain, "plain" if one.reliable else "doubtful") if possible else None)
    return Table(
        ("Policy", GAIN, "Overlap"),
        rows,
        "Doubly robust estimates on the same patients. With too little overlap, clinicians "
        "seldom acted that way for long, and even the figure's sign may be wrong.",
        (1,),
        bars,
    )


def _subgroups(groups: list[Subgroup], digits: int) -> Table:
    rows = [
        [
            group.name,
            shown(group.stays),
            rate(group.adverse_rate, group.stays),
            percent(group.alert_share),
            interval(group.gain, digits),
        ]
        for group in groups
    ]
    return Table(
        ("Subgroup", "Stays", "Ended badly", "Alerts", GAIN),
        rows,
        "Doubly robust estimates. Groups with few patients or outcomes are left out. Among so "
        "many intervals some will mislead by chance, and the verdict holds for no group alone.",
        (1, 2, 3, 4),
        [Bar(group.gain) for group in groups],
    )


def _budgets(budgets: list[Alternative], evidence: Evidence) -> Block:
    points = [(100 * b.alert_share, b.gain.estimate, b.gain.low, b.gain.high) for b in budgets]
    share, gain, low, high = np.array([(0, 0, 0, 0), *points]).T
    faces = [figures.BLUE if budget.reliable else "white" for budget in budgets]

    def draw(axes: list[Axes]) -> None:
        (ax,) = axes
        ax.axhline(0, color=figures.INK, linewidth=0.8)
        ax.fill_between(share, low, high, color=figures.BLUE, alpha=0.15, linewidth=0)
        ax.plot(share, gain)
        ax.scatter(share[1:], gain[1:], 30, faces, edgecolors=figures.BLUE, zorder=3)
        ax.axvline(100 * evidence.alert_share, color=figures.ORANGE, ls="--", label="this model")
        ax.set(xlabel="Decisions that alert, %", ylabel="Gain, points")
        ax.legend(loc="upper left")

    return figures.plot(
        draw,
        "The same policy with fewer or more alerts, given first where they gain most, with 95% "
        "intervals. Hollow points have too little overlap to trust. A budget picked from this "
        "curve needs new patients to confirm it.",
        height=2.6,
    )


def _overlap(overlap: Overlap, evidence: Evidence) -> list[Block]:
    labels = [f"{100 * low:g} to {high:.0%}" for low, high in pairwise(overlap.edges)]
    colours = [figures.ORANGE] + [figures.BLUE] * (len(labels) - 1)

    def draw(axes: list[Axes]) -> None:
        axes[0].bar(labels, 100 * np.array(overlap.shares), color=colours)
        axes[0].set(xlabel="The clinicians' chance of doing as advised", ylabel="Alerts, %")
        axes[0].xaxis.grid(False)

    return [
        "Records can only test advice that clinicians sometimes follow anyway. They did as "
        f"advised at {percent(overlap.agreement)} of alerts. Weighting for that leaves "
        f"{_effective(evidence.effective_patients)} effective patients, where "
        f"{FEWEST_EFFECTIVE_PATIENTS} are needed. {percent(overlap.rare_share, 1)} of alerts are "
        f"for what clinicians almost never do, where {percent(MOST_RARE_ADVICE)} are allowed.",
        figures.plot(draw, "Alerts on the left rest on the fewest patients.", height=2.2),
    ]


def _sensitivity(findings: Findings) -> str:
    estimate, low = findings.sensitivity.estimate, findings.sensitivity.low
    if estimate <= 1:
        return "The doubly robust estimate shows no gain, so there is none to explain away."
    return (
        "Something unrecorded could erase the gain if, at each alert, it made both the clinicians' "
        f"choice and the outcome {number(estimate, 2)} times as likely (the E-value). "
        + (
            f"A factor of {number(low, 2)} would bring the interval down to 0. "
            if low > 1
            else "The doubly robust interval already reaches 0. "
        )
        + "The nearer to 1, the more easily a bedside impression could account for the result."
    )


def _calibration(bins: list[CalibrationBin], logged: Logged) -> Block:
    values = [(b.expected, b.observed.estimate, b.observed.high, b.observed.low) for b in bins]
    expected, observed, low, high = as_risk(logged, np.array(values)).clip(0, 100).T
    rewards = logged.task.outcome.rewards

    def draw(axes: list[Axes]) -> None:
        (ax,), top = axes, 1.05 * max(expected.max(), 1)
        ax.plot([0, top], [0, top], color=figures.GREY, ls="--", label="perfect")
        ax.vlines(expected, low, high)
        ax.plot(expected, observed, "o", markersize=4.5, label="a tenth of the decisions")
        ax.set(xlabel="Adverse outcomes expected, %", ylabel="Observed, %")
        ax.legend(loc="upper left")

    return figures.plot(
        draw,
        "The clinicians' value that the model reports, against what followed in patients that it "
        f"never saw, with 95% intervals. A value of {rewards.good:g} is a risk of 0%, and "
        f"{rewards.adverse:g} is 100%. The policy's own value adds the gain, and only a trial "
        "can check that.",
        height=2.8,
    )
