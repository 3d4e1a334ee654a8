"""The task file's `[mimic]` section: what `titra import mimic3` and `mimic4` take from MIMIC."""

from typing import Literal

from pydantic import Field, PositiveInt

from titra.schema import Section


class MimicSection(Section):
    cohort: Literal["sepsis", "diuretics"]
    """Whose rules choose the stays, and where each starts and ends."""
    items: dict[str, tuple[PositiveInt, ...]] = Field(default_factory=dict)
    """By feature: further item ids of `chartevents` or `labevents`, read in their charted unit."""
