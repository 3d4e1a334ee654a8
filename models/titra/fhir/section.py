"""The task file's `[fhir]` section: who is in the cohort, when the clock starts, further codes."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from titra.schema import Duration, Section

Route = Literal["intravenous", "oral", "intramuscular", "subcutaneous", "inhaled", "local"]


class CodeMap(Section):
    """What a site may add to a trained model. A code is written `code` or `system|code`."""

    codes: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Further codes, by the name of a feature, a treatment or an agent."""
    ignore: tuple[str, ...] = ()
    """Codes that are known to be none of the task's business."""
    encounter_classes: tuple[str, ...] = ()
    """The `Encounter.class` codes that make a stay. Without any, all but outpatient ones do."""
    admitted_from: tuple[str, ...] = ()
    """The `Encounter.hospitalization.admitSource` codes, if the cohort asks for one."""
    conditions: tuple[str, ...] = ()
    """The `Condition` codes, if the cohort asks for one. No advice precedes its recording."""
    died: tuple[str, ...] = ()
    """The `dischargeDisposition` codes that mean death, besides the usual ones."""


class FhirSection(CodeMap):
    start: Literal["encounter", "onset"] = "encounter"
    """Where the stay's clock starts: with the encounter, or at the onset of one of `conditions`."""
    before_onset: Duration | None = None
    """How long before the onset the clock starts, though never before the encounter."""
    min_age: Annotated[float, Field(ge=0)] | None = None
    settled_after: Duration | None = None
    """How long after the start `any_above` and `no_procedures` are judged and advice begins."""
    any_above: dict[str, float] = Field(default_factory=dict)
    """By feature: at least one must have been measured above its number."""
    no_procedures: tuple[str, ...] = ()
    """`Procedure.category` codes that exclude a stay."""
    names: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By treatment: words that betray it in the name of a medication whose code is not mapped."""
    routes: dict[str, tuple[Route, ...]] = Field(default_factory=dict)
    """By treatment: the routes that count. Without an entry, all do."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.start == "onset" and not self.conditions:
            raise ValueError('`start = "onset"` needs `conditions`')
        if self.before_onset and self.start != "onset":
            raise ValueError('`before_onset` needs `start = "onset"`')
        if (self.any_above or self.no_procedures) and not self.settled_after:
            raise ValueError("`any_above` and `no_procedures` need `settled_after`")
        return self
