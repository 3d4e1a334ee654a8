"""What one cell of text means as a number or a category. Files and requests both end up here."""

import re
import unicodedata
from collections.abc import Iterable
from enum import Enum
from math import isnan, nan

from titra.task import Source
from titra.units import convert, spelling

_NOTHING = "na n/a n.a. nan nat null none nil missing unknown #n/a <na> \\n - -- . ? ___"
MISSING = frozenset([*_NOTHING.split(), ""])
_TRUTH = {"true": 1, "t": 1, "yes": 1, "y": 1, "false": 0, "f": 0, "no": 0, "n": 0}
_LONGEST = 100
_DASHES = str.maketrans(dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}", "-"))
_NUMBER = re.compile(
    r"(?P<bound>[<>]=?|[≤≥]|(?:less|greater|more) than)? *(?P<sign>[+-]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>e[+-]?\d+)?(?P<more>\+)? *(?P<unit>.*)",
    re.ASCII,
)
_GROUPED = re.compile(r"([1-9]\d{0,2}([., '])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_UNGROUPED = re.compile(r"\d*[.,]?\d*")
_EITHER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


class Remark(Enum):
    """What is worth counting about a cell."""

    BOUND = "Bounds such as <0.01, read as the bound"
    TEXT = "Set aside, not a number"
    AMBIGUOUS = "Set aside, a mark that may be for decimals or for thousands"
    CATEGORY = "Set aside, not one of the categories"


def tidy(cell: str) -> str:
    """A cell as it is compared: one letter case, plain characters, no padding."""
    text = unicodedata.normalize("NFKC", cell).translate(_DASHES).replace("\u2019", "'")
    return " ".join(text.casefold().split())


def label(cell: object) -> str:
    """An id, a code or a category as text: 17, 17.0 and " 17" are the same one."""
    if cell is None or (isinstance(cell, float) and isnan(cell)):
        return ""
    text = (f"{cell:.0f}" if isinstance(cell, float) and cell.is_integer() else str(cell)).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def word(cell: object) -> str:
    """A code or a category as it is compared."""
    text = label(cell)
    return (text.lower() if text.isascii() and " " not in text else tidy(text)).rstrip(".")


def number(
    cell: str, marks: str = ".", source: Source | None = None
) -> tuple[float, Remark | None]:
    """A cell's number, or NaN. `marks` says how 1.234 and 1,234 are read: see `_decimal`.

    A unit after the number is converted to that of the `source`.
    """
    text = tidy(cell[: _LONGEST + 1])
    if text in MISSING or text in _TRUTH:
        return _TRUTH.get(text, nan), None
    match = _NUMBER.fullmatch(text)
    if not match or len(cell) > _LONGEST:
        return nan, Remark.TEXT
    digits = _decimal(match["digits"], marks)
    if isinstance(digits, Remark):
        return nan, digits
    value = float(match["sign"] + digits + (match["exponent"] or ""))
    if match["unit"]:
        comparable = source and spelling(source.unit) and spelling(match["unit"])
        value = convert(value, match["unit"], source) if source and comparable else nan
    if isnan(value):
        return nan, Remark.TEXT
    return value, Remark.BOUND if match["bound"] or match["more"] else None


def category(cell: object, categories: tuple[str, ...]) -> tuple[float, Remark | None]:
    """A cell's position among the categories, or NaN."""
    text = word(cell)
    for position, name in enumerate(categories):
        if word(name) == text:
            return position, None
    return nan, None if tidy(label(cell)) in MISSING else Remark.CATEGORY


def _decimal(digits: str, marks: str) -> str | Remark:
    """The digits as Python writes them.

    Only one mark before three digits can be read two ways. `marks` holds the decimal mark and
    then, if it is known, the mark for thousands.
    """
    if either := _EITHER.fullmatch(digits):
        if either[1] not in marks:
            return Remark.AMBIGUOUS
        return digits.replace(either[1], "." if either[1] == marks[0] else "")
    if _UNGROUPED.fullmatch(digits):
        return digits.replace(",", ".")
    if grouped := _GROUPED.fullmatch(digits):
        return f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    return Remark.TEXT


def marks_of(decimal: str | None) -> str:
    """The `marks` for a task's `data.decimal`."""
    return {".": ".,", ",": ",.", None: "."}[decimal]


def marks_shown(sample: Iterable[str]) -> str:
    """The `marks` that cells such as 1,5 and 1.234,5 prove; none if they prove nothing."""
    decimals, thousands = set(), set()
    for cell in sample:
        match = _NUMBER.fullmatch(tidy(cell[:_LONGEST]))
        if not match or _EITHER.fullmatch(digits := match["digits"]):
            continue
        if _UNGROUPED.fullmatch(digits):
            decimals |= set(digits) & {".", ","}
        elif grouped := _GROUPED.fullmatch(digits):
            thousands.add(grouped[2])
            decimals |= set(digits) & {".", ","} - {grouped[2]}
    if len(decimals) != 1:
        return "." if decimals else ""
    (decimal,) = decimals
    return decimal + "".join(thousands & {".", ","} - decimals)
