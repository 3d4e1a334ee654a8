"""Matplotlib figures as inline SVG, in one style."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from titra_training.report.page import Plot

BLUE, ORANGE, GREEN, PURPLE, GREY = "#1f6f9f", "#d1701c", "#23805a", "#7a5bb5", "#8a96a3"
PALETTE = BLUE, ORANGE, GREEN, PURPLE, GREY
GAIN_AXIS = "Gain: fewer adverse outcomes per 100 stays"
WIDTH = 9.0
_DOTS_PER_INCH = 170
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))
_STANDALONE = re.compile(r' xmlns(:xlink)?="http://www.w3.org/[^"]*"|(?<=<g) id="[^"]*"')
"""What only a file needs: a page knows the namespaces, and its figures' names would clash."""
INK, _LINE = "#1c2630", "#e6eaee"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "titra",
    "text.parse_math": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "grid.color": _LINE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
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
        figure.savefig(text, format="svg", dpi=_DOTS_PER_INCH, metadata=_NO_METADATA)
    svg = _STANDALONE.sub("", text.getvalue()).replace("'DejaVu Sans'", "system-ui, sans-serif")
    return Plot(svg[svg.index("<svg") :], caption)


def short(text: str, width: int) -> str:
    """A label on one line, cut to fit."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return text if len(text) <= width else text[: width - 1] + "\N{HORIZONTAL ELLIPSIS}"


def wrapped(text: str, width: int) -> str:
    """A label on two lines at most."""
    return textwrap.fill(short(text, 2 * width), width, max_lines=2, placeholder="...")
