"""The parts of a page. All text is escaped; the page has no script and fetches nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import jinja2

from titra.evidence import Interval
from titra.ledger import SMALLEST_COUNT


@dataclass(frozen=True)
class Bar:
    """An interval drawn at the end of a table's row."""

    gain: Interval
    tone: Literal["main", "plain", "doubtful"] = "plain"
    """Doubtful bars do not set the table's scale."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    numeric: Sequence[int] = ()
    """The columns that are set flush right."""
    bars: Sequence[Bar | None] = ()

    def place(self, gain: float) -> float:
        """Where a gain lies across the column of bars, in percent."""
        bars = [bar for bar in self.bars if bar]
        trusted = [bar for bar in bars if bar.tone != "doubtful"] or bars
        ends = [0.0, *(end for bar in trusted for end in (bar.gain.low, bar.gain.high))]
        span = max(ends) - min(ends)
        return round(10 + 80 * (gain - min(ends)) / span, 1) if span else 50 + 1e3 * gain


@dataclass(frozen=True)
class Plot:
    """Made by `figures.plot`."""

    svg: str
    caption: str


@dataclass(frozen=True)
class Tiles:
    """Headline figures, each (figure, what it is)."""

    tiles: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Bullets:
    points: Sequence[str]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Folded:
    """Closed until the reader opens it."""

    summary: str
    blocks: Sequence[Block]


Block = str | Table | Plot | Tiles | Bullets | Heading | Folded
"""A string is a paragraph."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def page(
    title: str,
    subtitle: str,
    finding: str,
    sections: Sequence[Section],
    *,
    simulated: bool,
    supported: bool | None = None,
    opening: Sequence[Block] = (),
) -> str:
    """A whole page. `finding` is for someone who reads nothing else; `supported` colours it."""
    return _template().render(
        title=title,
        subtitle=subtitle,
        finding=finding,
        sections=[section for section in sections if section.blocks],
        simulated=simulated,
        tone={True: "supported", False: "unsupported", None: "neutral"}[supported],
        opening=opening,
    )


def number(value: float, digits: int = 1) -> str:
    """With a true minus sign, and never minus zero."""
    return f"{value:z,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def percent(share: float, digits: int = 0) -> str:
    return number(100 * share, digits) + "%"


def rate(share: float, total: int) -> str:
    """A share of `total` stays, unless a small count could be worked out from it."""
    count = round(share * total)
    if 0 < count < SMALLEST_COUNT or total < SMALLEST_COUNT:
        return f"<{SMALLEST_COUNT} stays"
    return f"all but <{SMALLEST_COUNT}" if 0 < total - count < SMALLEST_COUNT else percent(share, 1)


def amount(value: float, unit: str | None = None) -> str:
    """To three significant figures."""
    digits = f"{float(f'{value:.3g}'):z,g}".replace("-", "\N{MINUS SIGN}", int(value < 0))
    return f"{digits} {unit or ''}".strip()


def words(name: str) -> str:
    return name.replace("_", " ")


def interval(gain: Interval, digits: int = 1) -> str:
    estimate, low, high = (number(x, digits) for x in (gain.estimate, gain.low, gain.high))
    return f"{estimate} ({low} to {high})"


def p_value(p: float) -> str:
    return f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")
