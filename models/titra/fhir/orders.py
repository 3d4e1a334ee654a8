"""What the window under way will hold if draft orders are signed."""

import math
from collections.abc import Iterator
from datetime import datetime

from titra.events import Event
from titra.fhir.codes import Vocabulary
from titra.fhir.drugs import amount_and_rate, drug_of
from titra.fhir.medications import administrations, dose_events
from titra.fhir.record import Record
from titra.fhir.resources import (
    Dose,
    Instruction,
    Medication,
    MedicationAdministration,
    MedicationRequest,
    Period,
    Reference,
    Repeat,
    Timing,
)
from titra.fhir.stays import Stay, given_in
from titra.fhir.times import after, instant
from titra.ledger import Ledger

MOST_REPEATS = 48
_WITHDRAWN = ("cancelled", "entered-in-error", "stopped", "on-hold")


def planned_doses(
    stay: Stay,
    record: Record,
    drafts: Record,
    vocabulary: Vocabulary,
    now: datetime,
    close: datetime,
) -> list[Event]:
    """Dose events up to `close`: what was given, what runs on, and what the drafts add.

    A peak is judged from now on, and a drafted rate replaces that drug's present one.
    """
    orders = [each for draft in drafts.all(MedicationRequest) for each in _fill(draft, now, close)]
    filled = Record([*orders, *drafts.all(Medication)], record.medication)
    new = dose_events(administrations(filled, now, close), vocabulary, now, close, Ledger())
    old = dose_events(given_in(stay, record, now), vocabulary, stay.start, close, Ledger())
    peaks = {
        target.name
        for target in vocabulary.targets
        if target.treatment and vocabulary.task.treatments[target.treatment].per_window == "peak"
    }
    replaced = peaks & {event.code for event in new}
    return new + [
        event
        for event in old
        if event.code not in replaced
        if event.code not in peaks or (event.end_time or close) > now
    ]


def unresolved_in(drafts: Record, record: Record) -> set[str]:
    """The ids of the medications that drafts refer to and that are not at hand."""
    known = Record(drafts.all(Medication), record.medication)
    drugs = [drug_of(draft, known) for draft in drafts.all(MedicationRequest)]
    return {id for drug in drugs for id in drug.unresolved if id}


def _fill(
    draft: MedicationRequest, now: datetime, close: datetime
) -> Iterator[MedicationAdministration]:
    """The administrations that an order asks for. One given as needed has an unknown dose."""
    if draft.do_not_perform or draft.status in _WITHDRAWN:
        return
    for instruction in draft.dosage_instruction or [Instruction()]:
        dose = next(iter(instruction.dose_and_rate or ()), Dose())
        dose.route = instruction.route
        as_needed = instruction.as_needed_boolean or instruction.as_needed_codeable_concept
        amount, rate = amount_and_rate(dose)
        timing = instruction.timing or Timing()
        repeat = timing.repeat or Repeat()
        for start in _starts(timing, now, close):
            end = after(start, repeat.duration, repeat.duration_unit)
            runs = bool(rate and not amount and not end)
            yield MedicationAdministration(
                status="unknown" if as_needed else "in-progress" if runs else "completed",
                contained=draft.contained,
                medication_codeable_concept=draft.medication_codeable_concept,
                medication_reference=draft.medication_reference,
                effective_date_time=start.isoformat(),
                effective_period=Period(end=end.isoformat()) if end else None,
                dosage=dose,
                request=Reference(draft.id),
            )


def _starts(timing: Timing, now: datetime, close: datetime) -> list[datetime]:
    if times := [instant(text) or now for text in (timing.event or ())[:MOST_REPEATS]]:
        return [max(time, now) for time in times]
    repeat = timing.repeat or Repeat()
    bounds = repeat.bounds_period or Period()
    starts, last = [max(instant(bounds.start) or now, now)], instant(bounds.end) or close
    every = (repeat.period or math.nan) / (repeat.frequency or 1)
    while len(starts) < min(repeat.count or MOST_REPEATS, MOST_REPEATS):
        following = after(starts[-1], every, repeat.period_unit)
        if following is None or following >= min(last, close):
            break
        starts.append(following)
    return starts
