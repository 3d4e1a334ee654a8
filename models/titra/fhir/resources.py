"""The elements of FHIR R4 that Titra reads. All are optional, and all others are skipped."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from titra.errors import DataError


class Element(Struct, rename="camel", gc=False):
    pass


class Coding(Element):
    system: str | None = None
    code: str | None = None
    display: str | None = None


class Concept(Element):
    coding: list[Coding] | None = None
    text: str | None = None

    def codes(self) -> list[str]:
        return [coding.code for coding in self.coding or () if coding.code]

    def words(self) -> list[str]:
        """Every name that the concept is given."""
        return [word for word in (self.text, *(c.display for c in self.coding or ())) if word]


class Reference(Element):
    reference: str | None = None
    display: str | None = None


class Quantity(Element):
    value: float | None = None
    comparator: str | None = None
    unit: str | None = None
    code: str | None = None


class Ratio(Element):
    numerator: Quantity | None = None
    denominator: Quantity | None = None


class Period(Element):
    start: str | None = None
    end: str | None = None


class Meta(Element):
    version_id: str | int | None = None
    last_updated: str | None = None


class Resource(Element):
    id: str | None = None
    meta: Meta | None = None
    status: str | None = None
    subject: Reference | None = None


class Patient(Resource):
    gender: str | None = None
    birth_date: str | None = None
    deceased_boolean: bool | None = None
    deceased_date_time: str | None = None


class Hospitalization(Element):
    admit_source: Concept | None = None
    discharge_disposition: Concept | None = None


class Encounter(Resource):
    kind: Coding | None = field(default=None, name="class")
    period: Period | None = None
    part_of: Reference | None = None
    hospitalization: Hospitalization | None = None


class Condition(Resource):
    code: Concept | None = None
    clinical_status: Concept | None = None
    verification_status: Concept | None = None
    encounter: Reference | None = None
    onset_date_time: str | None = None
    onset_period: Period | None = None
    recorded_date: str | None = None


class Procedure(Resource):
    category: Concept | None = None
    performed_date_time: str | None = None
    performed_period: Period | None = None


class Observation(Resource):
    """An observation, or one of its components."""

    code: Concept | None = None
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: Period | None = None
    issued: str | None = None
    value_quantity: Quantity | None = None
    value_integer: int | None = None
    value_boolean: bool | None = None
    value_string: str | None = None
    value_codeable_concept: Concept | None = None
    component: list[Observation] | None = None

    def effective(self) -> str | None:
        period = self.effective_period
        spanned = period and (period.end or period.start)
        return self.effective_date_time or self.effective_instant or spanned or None


class Ingredient(Element):
    item_codeable_concept: Concept | None = None
    item_reference: Reference | None = None
    strength: Ratio | None = None


class Medication(Resource):
    code: Concept | None = None
    ingredient: list[Ingredient] | None = None


class MedicationUse(Resource):
    contained: list[Raw] | None = None
    medication_codeable_concept: Concept | None = None
    medication_reference: Reference | None = None


class Dose(Element):
    """`MedicationAdministration.dosage`, or an order's `doseAndRate`."""

    dose: Quantity | None = None
    dose_quantity: Quantity | None = None
    rate_quantity: Quantity | None = None
    rate_ratio: Ratio | None = None
    route: Concept | None = None
    method: Concept | None = None


class Extension(Element):
    url: str | None = None
    value_quantity: Quantity | None = None


class MedicationAdministration(MedicationUse):
    effective_date_time: str | None = None
    effective_period: Period | None = None
    dosage: Dose | None = None
    request: Reference | None = None
    extension: list[Extension] | None = None


class Repeat(Element):
    frequency: float | None = None
    period: float | None = None
    period_unit: str | None = None
    count: float | None = None
    duration: float | None = None
    duration_unit: str | None = None
    bounds_period: Period | None = None


class Timing(Element):
    event: list[str] | None = None
    repeat: Repeat | None = None


class Instruction(Element):
    dose_and_rate: list[Dose] | None = None
    route: Concept | None = None
    timing: Timing | None = None
    as_needed_boolean: bool | None = None
    as_needed_codeable_concept: Concept | None = None


class MedicationRequest(MedicationUse):
    do_not_perform: bool | None = None
    dosage_instruction: list[Instruction] | None = None


class Issue(Element):
    severity: str | None = None
    code: str | None = None


class OperationOutcome(Resource):
    issue: list[Issue] | None = None


class Link(Element):
    relation: str | None = None
    url: str | None = None


class Entry(Element):
    full_url: str | None = None
    resource: Raw = Raw(b"null")


class Bundle(Resource):
    total: int | None = None
    link: list[Link] | None = None
    entry: list[Entry] | None = None

    def url(self, relation: str) -> str | None:
        return next((link.url for link in self.link or () if link.relation == relation), None)

    def resources(self) -> list[Resource]:
        """The entries that Titra reads. One without an id takes its `fullUrl`'s."""
        found = []
        for entry in self.entry or ():
            if resource := parse(entry.resource):
                if entry.full_url and not resource.id:
                    resource.id = id_in(entry.full_url)
                found.append(resource)
        return found


class Unreadable(Resource):
    """Stands for an observation that is not valid FHIR."""


class _Head(Element):
    resource_type: str


_KINDS = (
    *(Patient, Encounter, Condition, Procedure, Observation, Medication),
    *(MedicationAdministration, MedicationRequest, OperationOutcome, Bundle),
)
_DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    kind.__name__: msgspec.json.Decoder(kind, strict=False) for kind in _KINDS
}
_HEAD = msgspec.json.Decoder(_Head | None)


def parse(text: bytes | Raw) -> Resource | None:
    """One resource from its JSON; None for `null` and for the types that Titra does not read."""
    kind = "resource"
    try:
        head = _HEAD.decode(text)
        if head is None or head.resource_type not in _DECODERS:
            return None
        kind = head.resource_type
        return _DECODERS[kind].decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        if kind == "Observation":
            return Unreadable()
        raise DataError(f"A FHIR {kind} cannot be read as R4 JSON: {error}") from None


def only[T](kind: type[T], resources: Sequence[object]) -> list[T]:
    return [resource for resource in resources if isinstance(resource, kind)]


def id_in(url: str) -> str:
    """The id in a relative, absolute, versioned or `urn:uuid:` reference."""
    return url.partition("/_history/")[0].removeprefix("urn:uuid:").rpartition("/")[2]


def id_of(reference: Reference | None) -> str | None:
    return id_in(reference.reference) if reference and reference.reference else None
