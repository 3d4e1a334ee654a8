"""The study's figures."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from titra.ledger import SMALLEST_COUNT
from titra_training.bcq.selection import frontier
from titra_training.bcq.settings import MASKS
from titra_training.report import figures
from titra_training.report.page import Plot, words
from titra_training.step_study.findings import Study

MASK_NAMES = {"knn": "kNN", "nn": "NN"}
_COLOURS = (*figures.PALETTE, figures.INK)


def frontiers(study: Study, mask: str) -> Plot:
    steps = list(study.steps)

    def draw(axes: list[Axes]) -> None:
        for chosen in (cell.selection for cell in study.cells if cell.selection.mask == mask):
            ax = axes[steps.index(chosen.data_step)]
            colour = _COLOURS[steps.index(chosen.policy_step)]
            ess, wis = np.array([(point.ess, point.wis) for point in chosen.points]).T
            best = frontier(chosen.points)
            ax.plot(ess, wis, ".", color=colour, alpha=0.3)
            ax.plot(ess[best], wis[best], ".-", color=colour, label=f"{chosen.policy_step} policy")
            ax.plot(chosen.point.ess, chosen.point.wis, "o", ms=9, mfc="none", color=colour)
        for ax, step in zip(axes, study.steps.values(), strict=True):
            usual = float(step.data.parts.validation.returns.mean())
            ax.axhline(usual, color=figures.INK, linewidth=0.8, linestyle="--")
            ax.set(title=f"{step.name} data", xlabel="ESS", xscale="log")
            ax.xaxis.set(major_formatter="{x:g}", minor_formatter="")
        axes[0].set_ylabel("WIS")
        lines = axes[0].get_legend_handles_labels()
        axes[0].figure.legend(*lines, loc="outside upper right", ncols=len(steps))

    caption = (
        f"{MASK_NAMES[mask]} policies on the validation stays. Lines are the contenders' Pareto "
        "frontiers, rings the selected policies, and dashes the clinicians' mean return."
    )
    return figures.plot(draw, caption, (1, len(steps)), sharey=True)


def heatmaps(study: Study) -> Plot:
    actions = study.finest.logged.actions
    counts = {
        ("Clinicians", name): step.data.parts.test.habit for name, step in study.steps.items()
    }
    for cell in study.cells:
        if (chosen := cell.selection).policy_step == chosen.data_step:
            counts[f"{MASK_NAMES[chosen.mask]} policy", chosen.data_step] = cell.served.actions
    shares = [np.where(c < SMALLEST_COUNT, np.nan, 100 * c / c.sum()) for c in counts.values()]
    scale = PowerNorm(0.5, 0, np.nan_to_num(shares).max() or 1)
    first, *others = (figures.short(words(name), 18) for name in actions.names)

    def draw(axes: list[Axes]) -> None:
        for ax, title, share in zip(axes, counts, shares, strict=True):
            grid = share.reshape(actions.shape[0], -1)
            ax.imshow(grid, cmap="Blues", norm=scale, origin="lower", aspect="auto")
            for (row, column), value in np.ndenumerate(grid if grid.size <= 36 else []):
                if not np.isnan(value):
                    ink = "white" if scale(value) > 0.6 else figures.INK
                    ax.text(
                        column, row, f"{value:.0f}", ha="center", va="center", color=ink, size=8
                    )
            ax.set(title=", ".join(title), yticks=range(len(grid)), ylabel=f"{first} level")
            ax.set(xticks=range(grid.shape[1])[:12] if others else [], xlabel=", ".join(others))
            ax.grid(False)
            ax.label_outer()

    caption = (
        "Each action's percentage of the test decisions. A policy's panel counts its advice, and "
        f"the clinicians' action where it defers. Blank cells hold under {SMALLEST_COUNT}."
    )
    return figures.plot(draw, caption, (1 + len(MASKS), len(study.steps)), height=6.6)


def calibration(study: Study) -> Plot:
    def draw(axes: list[Axes]) -> None:
        (ax,) = axes
        ax.axline((0, 0), slope=1, color=figures.INK, linewidth=0.8, linestyle="--")
        for step, colour in zip(study.steps.values(), _COLOURS, strict=False):
            bins = np.reshape(step.fitted.cloning.validation.calibration, (-1, 2))
            ax.plot(*bins.T, ".-", color=colour, label=step.name)
        ax.set(xlabel="The kNN's probability of an action", ylabel="How often it was taken")
        ax.legend()

    return figures.plot(draw, "Calibration of the kNN on the validation stays.")
