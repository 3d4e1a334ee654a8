"""Building blocks for the sections of a task file."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

_HOURS = {"min": 1 / 60, "m": 1 / 60, "h": 1.0, "d": 24.0}


class Section(BaseModel):
    """Frozen, and strict about unknown keys so that a misspelling is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, with a space before it; or none."""
    by_case = {option.casefold(): option for option in known}
    nearest = get_close_matches(name.casefold(), by_case, n=1, cutoff=0.7)
    return f" Did you mean `{by_case[nearest[0]]}`?" if nearest else ""


def hours(duration: str) -> float:
    """The length of a duration such as "30min", "4h" or "1d"."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d{1,6})?) ?(min|m|h|d)", duration.strip().lower())
    if not match or float(match[1]) == 0:
        raise ValueError('write a duration above zero with its unit, such as "30min", "4h" or "1d"')
    return float(match[1]) * _HOURS[match[2]]


def _canonical(duration: str) -> str:
    length = hours(duration)
    return f"{length:.0f}h" if length.is_integer() else f"{length * 60:g}min"


Duration = Annotated[str, AfterValidator(_canonical)]
Positive = Annotated[float, Field(gt=0)]
Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
"""A code or a label, which may be written as a bare whole number."""
