"""Matplotlib figures as inline SVG, in one style."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from titra.evidence import Interval
from titra_training.report.page import Plot

BLUE, ORANGE, GREEN, PURPLE, GREY = "#1f6f9f", "#d1701c", "#23805a", "#7a5bb5", "#8a96a3"
PALETTE = BLUE, ORANGE, GREEN, PURPLE, GREY
GAIN_AXIS = "Gain: fewer adverse outcomes per 100 stays"
WIDTH = 9.0
_INK, _LINE = "#1c2630", "#e6eaee"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "titra",
    "text.parse_math": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=PALETTE),
    "grid.color": _LINE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
    "legend.frameon": False,
}


def plot(
    draw: Callable[[list[Axes]], object],
    caption: str,
    grid: tuple[int, int] = (1, 1),
    height: float = 3.0,
    **sharing: Any,
) -> Plot:
    """Hand `draw` the axes of a grid, row by row. `sharing` goes to `Figure.subplots`."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, text = Figure((WIDTH, height), layout="constrained"), io.StringIO()
        draw(list(figure.subplots(*grid, squeeze=False, **sharing).ravel()))
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    svg = text.getvalue()
    return Plot(svg[svg.index("<svg") :].replace("'DejaVu Sans'", "system-ui"), caption)


def forest(
    labels: Sequence[str], gains: Sequence[Interval], caption: str, emphasised: int = 1
) -> Plot:
    """Estimates with their intervals, one to a line. The first `emphasised` stand out."""

    def draw(axes: list[Axes]) -> None:
        (ax,), lines = axes, np.arange(len(gains))
        colours = [BLUE if line < emphasised else GREY for line in lines]
        ax.axvline(0, color=_INK, linewidth=0.8)
        ax.hlines(lines, [g.low for g in gains], [g.high for g in gains], colours, linewidth=2)
        ax.scatter([g.estimate for g in gains], lines, 36, colours, zorder=3)
        ax.set_yticks(lines, [short(label, 58) for label in labels])
        ax.set(ylim=(len(gains) - 0.4, -0.6), xlabel=GAIN_AXIS)
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)

    return plot(draw, caption, height=0.65 + 0.25 * len(gains))


def short(text: str, width: int) -> str:
    """A label on one line, cut to fit."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return text if len(text) <= width else text[: width - 1] + "\N{HORIZONTAL ELLIPSIS}"


def wrapped(text: str, width: int) -> str:
    """A label on two lines at most."""
    return textwrap.fill(short(text, 2 * width), width, max_lines=2, placeholder="...")
