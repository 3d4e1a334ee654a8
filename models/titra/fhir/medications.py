"""Medication administrations to dose events. What cannot be worked out is an unknown dose."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from titra.events import Event
from titra.fhir.codes import Target, Vocabulary
from titra.fhir.drugs import (
    Amount,
    Drug,
    amount_and_rate,
    amount_of,
    counts_by,
    drug_of,
    is_rate,
    is_volume,
    of_drug,
)
from titra.fhir.record import Record
from titra.fhir.resources import Dose, MedicationAdministration, Period, Ratio, id_of
from titra.fhir.times import DAY, after, bounds, instant
from titra.ledger import Ledger

_NOT_GIVEN = re.compile(r"not given|not flushed|hold dose", re.IGNORECASE)


@dataclass(frozen=True)
class Given:
    """One administration."""

    drug: Drug
    start: datetime
    end: datetime | None
    """None for a moment, and for what has not ended."""
    open: bool
    """Whether it went on for a time that the resource does not state."""
    running: bool
    doubt: str | None
    """Why its dose is unknown, whatever it says."""
    amount: Amount | None
    rate: Amount | None
    resource: MedicationAdministration


def administrations(record: Record, since: datetime, until: datetime) -> list[Given]:
    """Those that may bear on a span of time, oldest first."""
    found = [_given(each, record, since, until) for each in record.all(MedicationAdministration)]
    return sorted(filter(None, found), key=lambda given: given.start)


def dose_events(
    doses: list[Given], vocabulary: Vocabulary, since: datetime, until: datetime, ledger: Ledger
) -> list[Event]:
    """Events for the treatments, and for the features that are read from medications."""
    drugs: dict[Event, set[str]] = {}
    next_start: dict[tuple[str, str | None], datetime] = {}
    for given in reversed(doses):
        route, events = (given.resource.dosage or Dose()).route, list[Event]()
        targets = given.drug.targets(vocabulary)
        for target, strength in _once_per_volume(targets).items():
            if counts_by(route, target.treatment, vocabulary):
                line = target.name, id_of(given.resource.request)
                replaced = next_start.get(line)
                events += _events(given, target, strength, replaced, until, vocabulary, ledger)
                if given.rate or given.resource.status == "stopped":
                    next_start[line] = given.start
        for name in _suspected(given, list(targets), vocabulary, ledger):
            if counts_by(route, name, vocabulary):
                events.append(Event(given.start, name, math.nan, None, _last_end(given, until)))
        for event in events:
            drugs.setdefault(event, set()).add(given.drug.label())
    # Windowing counts equal events once, so two drugs' equal doses are added up here.
    return [
        event._replace(value=float(event.value or 0) * len(labels))
        if event.value == event.value
        else event._replace(time=max(event.time, since))
        for event, labels in reversed(drugs.items())
        if (event.end_time or event.time) >= since or _is_held(event)
    ]


def _is_held(event: Event) -> bool:
    """Whether it is a rate with no end, which windowing may run on into the stay."""
    return event.end_time is None and is_rate(event.unit)


def _given(
    resource: MedicationAdministration, record: Record, since: datetime, until: datetime
) -> Given | None:
    dosage, period = resource.dosage or Dose(), resource.effective_period or Period()
    method = dosage.method.codes() + dosage.method.words() if dosage.method else []
    if resource.status in ("not-done", "entered-in-error") or any(map(_NOT_GIVEN.match, method)):
        return None
    amount, rate = amount_and_rate(dosage)
    written = resource.effective_date_time or period.start
    start, end, doubt = instant(written), instant(period.end), None
    if start is None or (period.end and (end is None or end < start)):
        times = (*bounds(written), *bounds(period.end or written))
        start, end, doubt = min(times), max(times), "no usable time"
    elif resource.status not in ("completed", "in-progress", "stopped", "on-hold"):
        doubt = "an unknown status"
    elif resource.status == "on-hold" and end is None:
        doubt = "a hold and no end"
    end = end or _worked_out_end(resource, start, amount, rate)
    running = end is None and resource.status == "in-progress"
    is_open = end is None and bool(running or rate or resource.effective_period)
    if start > until or not (running or (end or start + is_open * DAY) >= since):
        return None
    drug = drug_of(resource, record)
    return Given(drug, start, end, is_open, running, doubt, amount, rate, resource)


def _worked_out_end(
    resource: MedicationAdministration, start: datetime, amount: Amount | None, rate: Amount | None
) -> datetime | None:
    """From Cerner's `infuse-over-time`, or from how long the amount lasts at the rate."""
    for extension in resource.extension or ():
        over = amount_of(extension.value_quantity)
        if over and (extension.url or "").endswith("/infuse-over-time"):
            return after(start, *over)
    if amount and rate and rate.value > 0 and resource.status != "in-progress":
        measure, _, per = (rate.unit or "").partition("/")
        if measure.casefold() == (amount.unit or "").casefold():
            return after(start, amount.value / rate.value, per)
    return None


def _events(
    given: Given,
    target: Target,
    strength: Ratio | None,
    replaced: datetime | None,
    until: datetime,
    vocabulary: Vocabulary,
    ledger: Ledger,
) -> Iterator[Event]:
    """The events of one administration. A later one of the same order has `replaced` its rate."""
    treatment = vocabulary.task.treatments.get(target.treatment or "")
    peak = treatment is not None and treatment.per_window == "peak"
    dose = (given.rate or given.amount) if peak or given.open else (given.amount or given.rate)
    start, end, doubt = given.start, given.end, given.doubt
    if dose and dose.value == 0 and not doubt:
        return
    if given.open and replaced and (given.running or replaced - start <= DAY):
        end = replaced
    elif given.running:
        end = until
    unended = given.open and end is None and not (treatment and treatment.hold and given.rate)
    if _is_yes_or_no(target, vocabulary) and not doubt:
        yield Event(start, target.name, 1.0, None, end)
    elif (
        not doubt and dose and (dose.unit or not target.unit) and _fits(dose, given, peak, unended)
    ):
        value, unit = of_drug(dose, strength, target)
        yield Event(start, target.name, value, unit, end)
    else:
        ledger.note(f"{target.name}: administrations with {doubt or 'no usable dose'}", 1)
        if treatment:
            yield Event(start, target.name, math.nan, None, end or _last_end(given, until))
        return
    lapsed = start + timedelta(hours=vocabulary.task.step_hours)
    if treatment and unended and given.rate and lapsed < until:
        ledger.note(f"{target.name}: rates with no end, after which the dose is unknown", 1)
        yield Event(lapsed, target.name, math.nan, None, min(replaced or until, until))


def _fits(dose: Amount, given: Given, peak: bool, unended: bool) -> bool:
    """Whether the dose says enough: a total needs to know how long an infusion ran."""
    if is_rate(dose.unit):
        return peak or not unended
    return not given.running


def _last_end(given: Given, until: datetime) -> datetime | None:
    return until if given.open else given.end


def _is_yes_or_no(target: Target, vocabulary: Vocabulary) -> bool:
    if target.treatment:
        return not vocabulary.task.treatments[target.treatment].cuts_at(1)
    return target.unit is None


def _once_per_volume(targets: dict[Target, Ratio | None]) -> dict[Target, Ratio | None]:
    """A bag is one volume, however many of its ingredients a treatment lists."""
    first = {t.treatment: t for t in reversed(targets) if t.treatment and is_volume(t.unit)}
    return {
        target: strength
        for target, strength in targets.items()
        if not is_volume(target.unit) or first.get(target.treatment or "", target) is target
    }


def _suspected(
    given: Given, targets: list[Target], vocabulary: Vocabulary, ledger: Ledger
) -> list[str]:
    """The treatments that an administration may be, though none of its codes says so."""
    drug, strangers = given.drug, given.drug.strangers(vocabulary)
    names = [word for concept in strangers for word in concept.words()]
    anything = drug.unresolved or (strangers and not names and not targets)
    suspects = _could_be(given, vocabulary) if anything else vocabulary.betrayed_by(names)
    if strangers and not targets:
        suspects = list(dict.fromkeys(suspects + vocabulary.uncoded_treatments))
    suspects = [name for name in suspects if all(t.treatment != name for t in targets)]
    what = f"unmapped medication code {drug.label()}"
    if drug.unresolved:
        what = "medications that refer to a Medication that is not there"
    if suspects:
        ledger.note(f"{what}, which may be {' or '.join(suspects)}: dose unknown", 1)
    elif drug.unresolved or (strangers and not targets):
        ledger.note(what, 1)
    return suspects


def _could_be(given: Given, vocabulary: Vocabulary) -> list[str]:
    """The treatments whose doses look like that of a medication about which nothing is known."""
    units = [dose.unit for dose in (given.amount, given.rate) if dose]
    infused = bool(given.rate or given.open or given.end)
    poured = infused or not units or any(map(is_volume, units))
    return [
        name
        for name, treatment in vocabulary.task.treatments.items()
        if (infused if is_rate(treatment.unit) else poured or not is_volume(treatment.unit))
    ]
