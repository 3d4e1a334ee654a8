"""The study's page, with the paper's Tables 3 to 7."""

from pathlib import Path

import numpy as np

from titra.ledger import SMALLEST_COUNT, shown
from titra_training.bcq.settings import MASKS, PRESETS
from titra_training.checkpoints import write_whole
from titra_training.report.page import (
    Bar,
    Block,
    Bullets,
    Heading,
    Section,
    Table,
    interval,
    number,
    page,
    percent,
    rate,
    words,
)
from titra_training.step_study import plots
from titra_training.step_study.findings import Cell, Study

REPORT = "report.html"


def write(study: Study, folder: Path) -> Path:
    write_whole(folder / REPORT, render(study).encode())
    return folder / REPORT


def summary(study: Study) -> tuple[list[str], list[list[str]]]:
    """Each step's own policy, as it would be served."""
    header = ["Step", "Policy", "Alerts", "Gain (95%)", "Behind the best", "Verdict", *_true(study)]
    rows = []
    for step, cell in study.best.items():
        evidence, behind = cell.served.evidence, study.recommendation.behind[step]
        figures = percent(evidence.alert_share), interval(evidence.gain), interval(behind)
        rows.append([step, cell.selection.name, *figures, evidence.verdict, *_truth(study, cell)])
    return header, rows


def render(study: Study) -> str:
    logged, options = study.finest.logged, study.options
    sizes = (f"{shown(part.n_stays)} {name}" for name, part in study.finest.parts._asdict().items())
    bars = [Bar(cell.served.evidence.gain, "main") for cell in study.best.values()]
    caption = (
        "Gains are fewer adverse outcomes per 100 test stays than under the clinicians, by a "
        "doubly robust estimate. Differences between steps are paired by patient."
    )
    opening: list[Block] = [Table(*summary(study), caption, (1, 2, 3, 4, 5, 6), bars)]
    if why := [f"{s}: {r}" for s, cell in study.best.items() for r in cell.served.evidence.reasons]:
        opening.append(Bullets(why))
    results: list[Block] = []
    for mask in MASKS:
        results += [Heading(f"{plots.MASK_NAMES[mask]} policies"), _cells(study, mask)]
    sections = [
        Section("Every policy on every step", results),
        Section("Selection", [plots.frontiers(study, mask) for mask in MASKS]),
        Section("Actions", [plots.heatmaps(study)]),
        Section("Cohort", [_cohort(study), _sizes(study)]),
        Section("Encoders", [_encoders(study)]),
        Section("Models of the clinicians", [_cloning(study), plots.calibration(study)]),
        Section("How to read this", [_method(study)]),
    ]
    return page(
        f"Step-size study: {logged.task.name.removesuffix(f'-{logged.task.step}')}",
        f"{', '.join(sizes)} stays · preset {options.preset} · seed {options.seed}",
        study.recommendation.finding,
        sections,
        simulated=study.simulated,
        opening=opening,
    )


def _true(study: Study) -> list[str]:
    return ["True gain"] if any(cell.truth for cell in study.cells) else []


def _truth(study: Study, cell: Cell) -> list[str]:
    truth = cell.truth
    return [
        f"{number(truth.gain)} ± {number(truth.standard_error)}" if truth else ""
        for _ in _true(study)
    ]


def _cells(study: Study, mask: str) -> Table:
    header = ["Data", "Policy", "PHWIS", "ESS", "WIS", "FQE", "Capped", "Gain", *_true(study)]
    rows = [
        [
            *(cell.selection.data_step, cell.selection.policy_step),
            *(interval(cell.estimates.phwis.value), interval(cell.estimates.phwis.ess, 0)),
            *(number(cell.estimates.wis.value.estimate), interval(cell.estimates.fqe)),
            percent(cell.estimates.capped_share),
            number(cell.served.evidence.gain.estimate),
            *_truth(study, cell),
        ]
        for cell in study.cells
        if cell.selection.mask == mask
    ]
    test = study.finest.parts.test
    usual = f" The clinicians' is {number(float(test.returns.mean()))}."
    few = min(test.good.sum(), test.cohort.adverse.sum()) < SMALLEST_COUNT
    caption = (
        f"The paper's Table 6: the expected final reward, with 95% intervals.{'' if few else usual}"
        " Gains are the policy's as served at its own step; ± is a standard error."
    )
    return Table(header, rows, caption, range(2, len(header)))


def _cohort(study: Study) -> Table:
    logged = study.finest.logged
    hours = np.minimum(logged.windows.lengths, logged.horizon) * logged.task.step_hours
    first = logged.windows.values[logged.windows.starts]
    groups = {
        f"{words(name)}: {feature.categories[0]}": first[:, column] == 0
        for column, (name, feature) in enumerate(logged.task.columns.items())
        if feature.static and len(feature.categories) == 2
    }
    rows = []
    for name, stays in {"Ended well": logged.good == 1, "Ended badly": logged.good == 0}.items():
        count, cells = int(stays.sum()), [""] * (len(groups) + 1)
        if count >= SMALLEST_COUNT:
            cells = [rate(float(group[stays].mean()), count) for group in groups.values()]
            cells.append(number(hours[stays].mean()))
        rows.append([name, shown(count), *cells])
    header = ["Outcome", "Stays", *groups, "Mean hours"]
    return Table(header, rows, "The paper's Table 3: the common cohort.", range(1, len(header)))


def _sizes(study: Study) -> Table:
    rows = [
        [name, shown(step.data.usable_stays), shown(len(step.data.logged.rows))]
        for name, step in study.steps.items()
    ]
    header = "Step", "Stays with a decision", "Decisions in the common cohort"
    return Table(header, rows, "The paper's Table 7: the cohort at each step.", (1, 2))


def _encoders(study: Study) -> Table:
    trials = {name: step.fitted.encoders.trials for name, step in study.steps.items()}
    rows = [
        [
            name,
            str(best.width),
            f"{best.learning_rate:g}",
            interval(best.mse, 3),
            str(1 + len(rest)),
        ]
        for name, (best, *rest) in trials.items()
    ]
    header = "Step", "Width", "Learning rate", "MSE of the forecast", "Encoders tried"
    return Table(header, rows, "The paper's Table 4, on the validation stays.", (1, 2, 3, 4))


def _cloning(study: Study) -> Table:
    rows = []
    for name, step in study.steps.items():
        knn, scores = step.fitted.cloning.trials[0], step.fitted.cloning.validation
        aurocs = interval(scores.macro, 3), interval(scores.micro, 3)
        rows.append([name, str(knn.k), knn.metric, *aurocs, percent(scores.calibration_error, 1)])
    header = "Step", "k", "Metric", "Macro AUROC", "Micro AUROC", "Calibration error"
    return Table(header, rows, "The paper's Table 5, on the validation stays.", (1, 3, 4, 5))


def _method(study: Study) -> Bullets:
    settings, floor = PRESETS[study.options.preset], study.options.ess_floor
    cutoff = "half the frontier's highest, or a tenth of the stays if that is less"
    screen = ""
    if any(cell.selection.point.gain for cell in study.cells):
        screen = " Only candidates near the best doubly robust validation gain compete."
    return Bullets(
        [
            "A step is recommended only if its policy is supported, and its gain exceeds each "
            "other step's by a paired 95% interval above 0.",
            "Each row's policy has the highest validation WIS among those whose ESS reaches "
            f"{cutoff if floor is None else f'{percent(floor)} of the stays'}.{screen}",
            "A policy reads the events through its own windows and encoder. On a shorter step's "
            "data its advice is held. On a longer step's data it advises once in each window, so "
            "those rows cannot show what deciding more often would add.",
            f"PHWIS, WIS and FQE leave {percent(settings.softening)} of each alert to the "
            f"clinicians. A stay's weight is capped, at {settings.cap:,.0f} for a full stay; "
            "Capped is the share of stays that this affects.",
            "PHWIS and WIS rest on ESS stays. Where that is a few dozen, they are mostly noise, "
            "and their intervals are too narrow.",
        ]
    )
