"""The task file's `[meds]` section: what a MEDS dataset does not say about itself.

Every code here is a pattern, in which `*` stands for any text.
"""

from typing import Annotated

from pydantic import BeforeValidator, Field

from titra.schema import Duration, Section

Patterns = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda given: (given,) if isinstance(given, str) else given),
    Field(min_length=1),
]


class Reading(Section):
    """How the events of one code are read."""

    name: str
    """The feature, component, treatment or agent that they give."""
    unit: str | None = None
    """Their unit. Without it, the dataset's `unit` column counts, and then the task's unit."""
    value: float | str | None = None
    """The value of each, where the code itself is the fact, as in GENDER//F."""
    until: str | None = None
    """The code that ends what this one starts."""


def _reading(given: object) -> object:
    return {"name": given} if isinstance(given, str) else given


class MedsSection(Section):
    start: Patterns
    end: Patterns
    """A stay runs from a `start` code to the subject's next `end` code."""
    adverse: Patterns = ("MEDS_DEATH",)
    follow_until: Patterns | None = None
    """An `adverse` code counts until the stay's end, or the first of these after its start."""
    follow_for: Duration | None = None
    """And for this much longer."""
    min_age: Annotated[float, Field(ge=0)] | None = None
    times_in_utc: bool = False
    """MEDS times carry no zone. Unless this is set, they are in the task's `timezone`."""
    events: dict[str, Annotated[Reading, BeforeValidator(_reading)]] = Field(default_factory=dict)
    """By code. The task's own names and `codes` need no entry."""
