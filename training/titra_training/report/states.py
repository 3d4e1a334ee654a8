"""The states: their map, the clinicians' habits and the policy across them, and who is in each."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from titra.actions import NONE
from titra.arrays import Floats, Ints
from titra.explain import describe_state
from titra_training.report import figures
from titra_training.report.atlas import Atlas
from titra_training.report.page import Block, Folded, Heading, Table, number, percent, words

MOST_TREATMENTS = 3
MOST_COMPARED = 120
FIRST_LISTED, MOST_LISTED = 8, 200
_TRENDS = 4


def blocks(atlas: Atlas) -> list[Block]:
    states, advising = len(atlas.advice), int((atlas.advice != NONE).sum())
    found: list[Block] = [
        f"The model sorts patients into {states:,} {'state' if states == 1 else 'states'} of at "
        f"least 11 patients each, and has advice in {advising:,}."
        + (
            " Its advice comes from a network, and can differ within a state: this section gives "
            "each state's commonest."
            if atlas.varies_within_states
            else ""
        )
    ]
    if states > 2:
        found += [Heading("The state map"), _map(atlas)]
        if np.isfinite(atlas.typical).any():
            found += [Heading("What clinicians act on"), _trends(atlas)]
        found += [Heading("The policy against the clinicians"), _comparison(atlas)]
    return [*found, Heading("The states in clinical terms"), *_descriptions(atlas)]


def _map(atlas: Atlas) -> Block:
    table, name = atlas.policy.table, words(atlas.policy.actions.names[0])
    centred = table.centroids - table.share @ table.centroids
    axes_of_spread = np.linalg.svd(centred, full_matrices=False)[2][:2]
    x, y = np.vstack([axes_of_spread @ centred.T, np.zeros(len(table))])[:2]
    risk = "Ended badly: too few to show" if np.isnan(atlas.risk).all() else "Ended badly, %"
    panels = [
        (risk, atlas.risk, "YlOrRd"),
        (*_severity(atlas), "Purples"),
        (f"Previous window, % given {name}", atlas.treated_before[:, 0], "GnBu"),
        (f"Next window, % given {name}", atlas.treated_next[:, 0], "GnBu"),
    ]

    def draw(axes: list[Axes]) -> None:
        for ax, (title, values, colours) in zip(axes, panels, strict=True):
            shades = matplotlib.colormaps[colours].with_extremes(bad="white")
            dots = ax.scatter(x, y, _sizes(atlas), values, cmap=shades, plotnonfinite=True)
            dots.set(edgecolor=figures.GREY, linewidth=0.3, rasterized=True)
            if np.isfinite(values).any():
                ax.figure.colorbar(dots, ax=ax, pad=0.02, aspect=25).outline.set_visible(False)
            ax.set(title=figures.short(title, 52), xticks=[], yticks=[])

    caption = (
        "Each dot is a state, sized by its share of decisions and placed on the first two "
        "principal components of the states' centres. Smooth shading means that neighbouring "
        "states hold like patients."
    )
    return figures.plot(draw, caption, (2, 2), 5.6)


def _severity(atlas: Atlas) -> tuple[str, Floats]:
    """SOFA if the task has it; else the feature that best follows the risk."""
    columns = atlas.following(np.nan_to_num(atlas.risk)).tolist()
    scores = [c for c, name in enumerate(atlas.policy.task.columns) if name.lower() == "sofa"]
    for column in [*(c for c in scores if c in columns), *columns]:
        return f"Severity: {_label(atlas, column)}", atlas.typical[:, column]
    return "Share of decisions, %", 100 * atlas.policy.table.share


def _trends(atlas: Atlas) -> Block:
    names = [words(name) for name in atlas.policy.actions.names[:MOST_TREATMENTS]]

    def draw(axes: list[Axes]) -> None:
        for row, name in enumerate(names):
            treated, line = atlas.treated_next[:, row], axes[row * _TRENDS : (row + 1) * _TRENDS]
            trends = [(_label(atlas, c), atlas.typical[:, c]) for c in atlas.following(treated)]
            trends.insert(0, ("given in the last window, %", atlas.treated_before[:, row]))
            for ax, (label, values) in zip(line, trends, strict=False):
                ax.scatter(values, treated, _sizes(atlas) / 3, alpha=0.5, lw=0, rasterized=True)
                ax.set_xlabel(figures.wrapped(label, 28))
                ax.locator_params(nbins=4)
            for ax in line[len(trends) :]:
                ax.set_visible(False)
            line[0].set_ylabel(figures.wrapped(f"% given {name} next", 24))

    caption = (
        "The behaviour policy: each dot is a state. It is set against the previous treatment and "
        "the features that it follows most closely. These trends should make clinical sense."
    )
    return figures.plot(draw, caption, (len(names), _TRENDS), 2.1 * len(names), sharey="row")


def _comparison(atlas: Atlas) -> Block:
    table, actions = atlas.policy.table, atlas.policy.actions
    common = np.argsort(-table.share, kind="stable")[:MOST_COMPARED]
    treatments = min(len(actions.names), MOST_TREATMENTS)

    def draw(axes: list[Axes]) -> None:
        for column, ax in enumerate(axes):
            levels = actions.levels[:, column]
            states = common[np.argsort(table.behaviour[common] @ levels)]
            usual, advice = table.behaviour[states] @ levels, atlas.advice[states]
            at, quiet = np.flatnonzero(advice != NONE), np.flatnonzero(advice == NONE)
            ax.vlines(at, usual[at], levels[advice[at]], figures.ORANGE, linewidth=0.7, alpha=0.6)
            ax.plot(quiet, usual[quiet], ".", c=figures.GREY, label="clinicians, where it defers")
            ax.plot(at, usual[at], ".", c=figures.BLUE, label="clinicians, where it advises")
            ax.plot(at, levels[advice[at]], "D", c=figures.ORANGE, ms=3.5, label="its advice")
            ticks = range(actions.shape[column])
            ax.set_yticks(ticks, [figures.short(actions.level_label(column, t), 44) for t in ticks])
            ax.set(xticks=[], ylim=(-0.06 * len(ticks), 1.06 * len(ticks) - 1))
        axes[0].legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.1)
        axes[-1].set_xlabel("States, from the least treated to the most")

    which = "every state" if len(common) == len(table) else f"the {len(common)} commonest states"
    caption = (
        f"The clinicians' mean level in {which}, and the level advised. Long lines are the "
        "largest changes to practice."
    )
    return figures.plot(draw, caption, (treatments, 1), 0.7 + 1.8 * treatments)


def _descriptions(atlas: Atlas) -> list[Block]:
    order = np.lexsort([-atlas.policy.table.share, atlas.advice == NONE])[:MOST_LISTED]
    first, rest = order[:FIRST_LISTED], order[FIRST_LISTED:]
    caption = (
        "States with advice come first, the commonest at the top. Values are typical for the "
        "state, and compared with the whole cohort: they describe it, and are not criteria. "
        "Brackets say how often clinicians made that choice."
    )
    more = [Folded(f"{len(rest)} more states", [_listing(atlas, rest)])] if len(rest) else []
    return [_listing(atlas, first, caption), *more]


def _listing(atlas: Atlas, states: Ints, caption: str = "") -> Table:
    policy, table = atlas.policy, atlas.policy.table

    def choice(state: int, action: int) -> str:
        if action == NONE:
            return "defers"
        label = policy.actions.describe(action)["label"]
        known = table.support[state, action]
        return f"{label} ({percent(table.behaviour[state, action]) if known else '<11 patients'})"

    rows = [
        [
            str(state),
            describe_state(policy, state),
            percent(table.share[state], 1),
            "" if np.isnan(atlas.risk[state]) else number(atlas.risk[state], 0) + "%",
            choice(state, int(table.behaviour[state].argmax())),
            choice(state, int(atlas.advice[state])),
        ]
        for state in states.tolist()
    ]
    choices = "Clinicians' usual choice", "Advice"
    return Table(("State", "Patients", "Share", "Risk", *choices), rows, caption, (2, 3))


def _label(atlas: Atlas, column: int) -> str:
    name, feature = list(atlas.policy.task.columns.items())[column]
    return f"{words(name)}, {feature.unit}" if feature.unit else words(name)


def _sizes(atlas: Atlas) -> Floats:
    share = atlas.policy.table.share
    return (4000 * share).clip(5, 140)
