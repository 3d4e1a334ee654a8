"""The ablation study's results file and page."""

from pathlib import Path

from matplotlib.axes import Axes

from titra.ledger import shown
from titra_training.proprl.ablation import Ablation, Arm, Outcome
from titra_training.report import figures
from titra_training.report.page import (
    Block,
    Bullets,
    Folded,
    Section,
    Table,
    interval,
    number,
    p_value,
    page,
    percent,
)

RESULTS, REPORT = "ablation.json", "report.html"
SUMMARY_HEADER = "Pipeline", "Choices with a policy", "Worst gain (95% interval)", "ESS", "p"


def write(study: Ablation, folder: Path) -> None:
    (folder / RESULTS).write_text(study.model_dump_json(indent=1), encoding="utf-8")
    (folder / REPORT).write_text(render(study), encoding="utf-8")


def finding(study: Ablation) -> str:
    full, *others = study.arms
    if not full.outcomes:
        return "No candidate reached the ESS floor, even with the full pipeline."
    text = (
        f"The full pipeline's policy gains an estimated {interval(full.outcomes[0].gain, 2)} "
        "points over the clinicians. The worst case"
    )
    worst = [
        f"without {arm.removed[0]} is "
        + (number(arm.outcomes[0].gain.estimate, 2) if arm.outcomes else "no usable policy")
        for arm in others
        if len(arm.removed) == 1
    ]
    return f"{text} {'; '.join(worst)}."


def summary_rows(study: Ablation) -> list[list[str]]:
    return [
        [arm.name, f"{len(arm.outcomes)} of {arm.choices}"]
        + (_figures(arm.outcomes[0]) if arm.outcomes else ["none reaches the ESS floor", "", ""])
        for arm in study.arms
    ]


def render(study: Ablation) -> str:
    caption = (
        "ESS is the effective number of test stays. p is the share of paired resamples in which "
        "the worst case is no worse than the full pipeline."
    )
    worst: list[Block] = [
        _plot(study),
        Table(SUMMARY_HEADER, summary_rows(study), caption, (1, 2, 3, 4)),
    ]
    return page(
        f"Ablation study: {study.task}",
        f"{shown(study.development_stays)} development stays · {shown(study.test_stays)} test "
        f"stays · seed {study.seed}",
        finding(study),
        [
            Section("Worst cases", worst),
            Section("Every choice", [_details(arm) for arm in study.arms if arm.outcomes]),
            Section("How to read this", [_method(study)]),
        ],
        simulated=study.simulated,
    )


def _figures(outcome: Outcome) -> list[str]:
    p = "" if outcome.p_below_full is None else p_value(outcome.p_below_full)
    return [interval(outcome.gain, 2), number(outcome.effective_stays, 0), p]


def _plot(study: Ablation) -> Block:
    def draw(axes: list[Axes]) -> None:
        (ax,) = axes
        ax.axvline(0, color="black", linewidth=0.8)
        for line, arm in enumerate(study.arms):
            gains = [outcome.gain for outcome in arm.outcomes]
            if not gains:
                place = {"transform": ax.get_yaxis_transform(), "va": "center"}
                ax.text(0.01, line, "no policy", color=figures.GREY, **place)  # type: ignore[arg-type]
                continue
            colour = figures.ORANGE if arm.removed else figures.BLUE
            ax.hlines(line, gains[0].low, gains[0].high, colour, linewidth=2)
            ax.plot([g.estimate for g in gains], [line] * len(gains), "|", ms=11, c=figures.GREY)
            ax.plot(gains[0].estimate, line, "o", color=colour)
        ax.set_yticks(range(len(study.arms)), [arm.name for arm in study.arms])
        ax.set(ylim=(len(study.arms) - 0.4, -0.6), xlabel=figures.GAIN_AXIS)

    return figures.plot(
        draw,
        "Dots are worst cases on the test patients, with 95% intervals. Ticks are the other "
        "choices of partition.",
    )


def _details(arm: Arm) -> Folded:
    header = "Partition", "States", "Constraint", "Gap", "Alerts", "Gain (95% interval)", "ESS", "p"
    rows = [
        [
            "all" if outcome.partition is None else str(outcome.partition),
            str(outcome.states),
            outcome.constraint,
            "off" if outcome.gap is None else f"{outcome.gap:g}",
            percent(outcome.alert_share),
            *_figures(outcome),
        ]
        for outcome in arm.outcomes
    ]
    return Folded(arm.name, [Table(header, rows, numeric=(3, 4, 5, 6, 7))])


def _method(study: Ablation) -> Bullets:
    settings = study.settings
    return Bullets(
        [
            "Without unimportant states, the policy advises wherever an action is supported.",
            "Without Split-Select-Retrain, one validation set chooses the policy, in place of the "
            f"mean over {settings['partitions']}.",
            "Without state tuning, the embedding and clusters are one partition's, and only their "
            "number is chosen.",
            f"A candidate needs an ESS of {percent(settings['ess_floor'])} of its validation "
            "stays. The chosen one is retrained on the whole development set, then scored on the "
            "test patients by weighted importance sampling. No alert budget applies.",
            "The worst of several noisy estimates is low partly by chance, and p does not allow "
            "for that. Read the spread beside the intervals.",
        ]
    )
