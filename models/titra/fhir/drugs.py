"""What a medication is made of, and how much of each mapped part a dose holds."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from titra.fhir.codes import Target, Vocabulary, label
from titra.fhir.record import Record
from titra.fhir.resources import (
    Concept,
    Dose,
    Medication,
    MedicationUse,
    Quantity,
    Ratio,
    Reference,
    id_of,
    only,
    parse,
)

_DEEPEST_MIX = 2
_MILLILITRES = {"ml": 1.0, "cc": 1.0, "cm3": 1.0, "dl": 100.0, "l": 1000.0}
_PER_TIME = re.compile(r".*[/.(](s|min|minute|h|hr|hour|d|day)\)?(/kg|\.kg\))?", re.IGNORECASE)
_ROUTES = {  # SNOMED CT
    **dict.fromkeys(("47625008", "255560000"), "intravenous"),
    **dict.fromkeys(("26643006", "447964005", "127492001", "127490009"), "oral"),
    **dict.fromkeys(("6064005", "46713006", "54485002", "10547007", "47056001"), "local"),
    "78421000": "intramuscular",
    "34206005": "subcutaneous",
    "447694001": "inhaled",
}


class Amount(NamedTuple):
    value: float
    unit: str | None


class Part(NamedTuple):
    concept: Concept
    strength: Ratio | None = None


@dataclass(frozen=True)
class Drug:
    parts: list[Part]
    """The product, if it has a code or a name, and its ingredients."""
    unresolved: list[str]
    """The ids of the `Medication` resources that it refers to and that are not at hand; an
    empty one where no server could supply it."""

    def targets(self, vocabulary: Vocabulary) -> dict[Target, Ratio | None]:
        """What it maps to, with the strength of each. An ingredient outranks the product."""
        strengths = [part.strength for part in self.parts if part.strength]
        sole = strengths[0] if len(strengths) == 1 and len(self.parts) == 2 else None
        found = {
            target: part.strength or sole
            for part in sorted(self.parts, key=lambda part: part.strength is not None)
            for target in vocabulary.match(part.concept)
        }
        by_agent = {target.treatment for target in found if target.name != target.treatment}
        return {t: s for t, s in found.items() if t.name != t.treatment or t.name not in by_agent}

    def strangers(self, vocabulary: Vocabulary) -> list[Concept]:
        """The parts that are neither mapped nor ignored."""
        concepts = [part.concept for part in self.parts]
        if concepts and vocabulary.ignores(concepts[0]):
            return []
        return [c for c in concepts if not (vocabulary.match(c) or vocabulary.ignores(c))]

    def label(self) -> str:
        return label(next((part.concept for part in self.parts if part.concept.codes()), None))


def drug_of(use: MedicationUse, record: Record) -> Drug:
    if use.medication_codeable_concept or not use.medication_reference:
        return Drug([Part(use.medication_codeable_concept or Concept())], [])
    contained = only(Medication, [parse(text) for text in use.contained or ()])
    drug, seen = Drug([], []), set[str | None]()

    def add(reference: Reference, strength: Ratio | None, depth: int) -> None:
        if reference.reference in seen:
            return
        seen.add(reference.reference)
        medication = next((m for m in contained if f"#{m.id}" == reference.reference), None)
        medication = medication or record.medication(id_of(reference))
        if medication is None or depth > _DEEPEST_MIX:
            elsewhere = medication is None and not (reference.reference or "#").startswith("#")
            drug.unresolved.append(str(id_of(reference)) if elsewhere else "")
            return
        if medication.code or not medication.ingredient:
            drug.parts.append(Part(medication.code or Concept(text=reference.display), strength))
        for ingredient in medication.ingredient or ():
            if ingredient.item_reference:
                add(ingredient.item_reference, ingredient.strength, depth + 1)
            else:
                concept = ingredient.item_codeable_concept or Concept()
                drug.parts.append(Part(concept, ingredient.strength))

    add(use.medication_reference, None, 0)
    return drug


def amount_and_rate(dose: Dose) -> tuple[Amount | None, Amount | None]:
    """Some systems write a rate where the amount belongs; its unit gives it away."""
    amount, rate = amount_of(dose.dose or dose.dose_quantity), amount_of(dose.rate_quantity)
    if dose.rate_ratio:
        given, per = amount_of(dose.rate_ratio.numerator), amount_of(dose.rate_ratio.denominator)
        if given and per and given.unit and per.unit and per.value > 0:
            rate = Amount(given.value / per.value, f"{given.unit}/{per.unit}")
    if amount and is_rate(amount.unit):
        return None, amount
    return amount, rate


def amount_of(quantity: Quantity | None) -> Amount | None:
    if quantity and quantity.value is not None and math.isfinite(quantity.value):
        return (
            None if quantity.comparator else Amount(quantity.value, quantity.code or quantity.unit)
        )
    return None


def of_drug(given: Amount, strength: Ratio | None, target: Target) -> Amount:
    """Millilitres or tablets as the drug in them, unless it is the volume that counts."""
    drug = amount_of(strength.numerator) if strength else None
    per = amount_of(strength.denominator) if strength else None
    if not (drug and drug.unit and per and per.value > 0) or is_volume(target.unit):
        return given
    measure, slash, rest = (given.unit or "").partition("/")
    ours, theirs = measure.casefold(), (per.unit or "").casefold()
    if ours in _MILLILITRES and theirs in _MILLILITRES:
        share = _MILLILITRES[ours] / _MILLILITRES[theirs]
    elif ours == theirs:
        share = 1.0
    else:
        return given
    return Amount(given.value * share * drug.value / per.value, f"{drug.unit}{slash}{rest}")


def counts_by(route: Concept | None, treatment: str | None, vocabulary: Vocabulary) -> bool:
    """Whether a route is one of the treatment's. One that is not recognised is taken to be."""
    allowed = vocabulary.section.routes.get(treatment or "")
    known = [_ROUTES[code] for code in (route.codes() if route else ()) if code in _ROUTES]
    return not (allowed and known) or known[0] in allowed


def is_rate(unit: str | None) -> bool:
    return bool(unit and _PER_TIME.fullmatch(unit[:40]))


def is_volume(unit: str | None) -> bool:
    return (unit or "").partition("/")[0].casefold() in _MILLILITRES
