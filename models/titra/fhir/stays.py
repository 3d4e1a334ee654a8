"""Encounters to stays: who is in the cohort, where the clock starts, and what happened."""

import math
import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from titra.events import Event
from titra.fhir.codes import Vocabulary, listed
from titra.fhir.medications import Given, administrations, dose_events
from titra.fhir.observations import observation_events
from titra.fhir.record import Record
from titra.fhir.resources import (
    Concept,
    Condition,
    Encounter,
    Hospitalization,
    Patient,
    Period,
    Procedure,
    id_of,
)
from titra.fhir.times import DAY, LOOKBACK, bounds, days, instant
from titra.ledger import Ledger
from titra.schema import hours
from titra.units import convert

RULES = {
    "untimed": "No start, with a time and a zone, before the end",
    "age": "Too young, or of unknown age",
    "source": "Not admitted from where the task asks",
    "condition": "None of the task's conditions, with a time, in the encounter",
    "finding": "None of the task's findings by the time they are judged",
    "procedure": "One of the task's excluded procedures",
}
_OUTPATIENT = ("AMB", "HH", "VR", "FLD", "PRENC")
_NEVER_HAPPENED = ("planned", "cancelled", "entered-in-error")
_OVER = ("inactive", "remission", "resolved", "refuted")
_SEXES = {"male": ("male", "m", "man"), "female": ("female", "f", "woman")}


class Outside(Exception):
    """A stay is outside the task's cohort by one of `RULES`."""

    def __init__(self, rule: str) -> None:
        self.rule = rule


@dataclass(frozen=True)
class Stay:
    id: str
    admitted: datetime
    """When the patient came into hospital."""
    start: datetime
    eligible_from: datetime | None
    static: dict[str, float | str | None]


def encounters_of(record: Record, vocabulary: Vocabulary) -> list[Encounter]:
    """The encounters of the task's kind that are not part of another such."""
    wanted = vocabulary.section.encounter_classes
    found = [
        encounter
        for encounter in record.all(Encounter)
        if encounter.id and encounter.status not in _NEVER_HAPPENED
        for kind in [Concept([encounter.kind] if encounter.kind else None)]
        if (listed(kind, wanted) if wanted else not listed(kind, _OUTPATIENT))
    ]
    ids = {encounter.id for encounter in found}
    return [encounter for encounter in found if id_of(encounter.part_of) not in ids]


def admission_of(encounter: Encounter, record: Record) -> Encounter:
    """The encounter that this one is part of, or else itself."""
    return record.get(Encounter, id_of(encounter.part_of)) or encounter


def admit(encounter: Encounter, record: Record, vocabulary: Vocabulary) -> datetime:
    """When the encounter began, if what is known on admission puts it in the cohort."""
    section, begun = vocabulary.section, instant((encounter.period or Period()).start)
    if begun is None:
        raise Outside("untimed")
    if section.min_age and not _age(patient_of(record), begun) >= section.min_age:
        raise Outside("age")
    sources = [
        (e.hospitalization or Hospitalization()).admit_source
        for e in (encounter, admission_of(encounter, record))
    ]
    if section.admitted_from and not any(listed(s, section.admitted_from) for s in sources):
        raise Outside("source")
    return begun


def stay_of(
    encounter: Encounter, record: Record, vocabulary: Vocabulary, until: datetime, *, live: bool
) -> Stay:
    """The stay within an encounter. Only a `live` one is ended by its condition's being over:
    in past records that is hindsight."""
    section, start, known = vocabulary.section, admit(encounter, record, vocabulary), []
    admitted = min(
        start, instant((admission_of(encounter, record).period or Period()).start) or start
    )
    if section.conditions:
        conditions = [
            times
            for condition in record.all(Condition)
            if _is_the_tasks(condition, section.conditions, live)
            if (times := _recorded_and_onset(condition, encounter, start, until, live))
        ]
        if not conditions:
            raise Outside("condition")
        recorded, onset = min(conditions)
        known.append(recorded)
        if section.start == "onset":
            start += max(timedelta(0), onset - _length(section.before_onset) - start)
    if section.settled_after:
        known.append(start + _length(section.settled_after))
    static = _static(patient_of(record), vocabulary, start)
    return Stay(str(encounter.id), admitted, start, max(known, default=None), static)


def events_of(
    stay: Stay,
    record: Record,
    given: list[Given],
    vocabulary: Vocabulary,
    until: datetime,
    ledger: Ledger,
) -> list[Event]:
    """The stay's events, if they keep it in the cohort."""
    events = [
        *observation_events(record, vocabulary, stay.start, until, ledger),
        *dose_events(given, vocabulary, stay.start, until, ledger),
    ]
    settled = stay.start + _length(vocabulary.section.settled_after)
    if settled <= until:
        _judge(stay, events, record, vocabulary, settled)
    return events


def given_in(stay: Stay, record: Record, until: datetime) -> list[Given]:
    """The administrations that may bear on a stay, oldest first. One that an earlier admission
    left open does not."""
    return [
        given
        for given in administrations(record, stay.start, until)
        if not given.running or given.start >= stay.admitted - LOOKBACK
    ]


def _judge(
    stay: Stay, events: list[Event], record: Record, vocabulary: Vocabulary, settled: datetime
) -> None:
    section, features = vocabulary.section, vocabulary.task.features
    if section.any_above and not any(
        convert(float(event.value or 0), event.unit, features[event.code]) > floor
        for event in events
        if (floor := section.any_above.get(event.code)) is not None
        if (event.available_time or event.time) < settled
    ):
        raise Outside("finding")
    for procedure in record.all(Procedure):
        earliest, latest = bounds(
            procedure.performed_date_time or (procedure.performed_period or Period()).start
        )
        done = procedure.status in ("completed", "in-progress", "stopped", "on-hold")
        timed = latest - earliest < 3 * DAY and earliest < settled and latest >= stay.start
        if done and timed and listed(procedure.category, section.no_procedures):
            raise Outside("procedure")


def _is_the_tasks(condition: Condition, codes: tuple[str, ...], live: bool) -> bool:
    void = ("entered-in-error", *(_OVER if live else ()))
    statuses = (condition.verification_status, condition.clinical_status)
    return listed(condition.code, codes) and not any(listed(status, void) for status in statuses)


def _recorded_and_onset(
    condition: Condition, encounter: Encounter, begun: datetime, until: datetime, live: bool
) -> tuple[datetime, datetime] | None:
    """When a condition of this encounter became known, and when it began.

    A date alone is read in the encounter's zone: an onset at its start, a recording at its end.
    """
    written = condition.onset_date_time or (condition.onset_period or Period()).start
    onset = _moment(written, begun, time.min) or _moment(condition.recorded_date, begun, time.min)
    recorded = _moment(condition.recorded_date, begun, time.max) or _moment(
        written, begun, time.max
    )
    if onset is None or recorded is None or onset > until or (recorded > until and not live):
        return None
    if recorded < begun - DAY and id_of(condition.encounter) != encounter.id:
        return None
    return min(max(recorded, onset), until), onset


def _moment(text: str | None, zoned: datetime, hour: time) -> datetime | None:
    span = days(text)
    if span and span[0] == span[1]:
        return instant(text) or datetime.combine(span[0], hour, zoned.tzinfo)
    return None


def _static(
    patient: Patient, vocabulary: Vocabulary, start: datetime
) -> dict[str, float | str | None]:
    """Age and sex, for the static features whose names say that they hold them."""
    static: dict[str, float | str | None] = {}
    spellings = _SEXES.get(patient.gender or "", ())
    for name, feature in vocabulary.task.features.items():
        key = re.sub(r"^(is|sex|gender|patient)_|_(in_)?years$", "", name.casefold())
        if not feature.static:
            continue
        if key == "age" and not math.isnan(age := _age(patient, start)):
            static[name] = age
        elif key in ("sex", "gender"):
            static[name] = next((c for c in feature.categories if c.casefold() in spellings), None)
        elif key in _SEXES and spellings and not feature.categories:
            static[name] = float(key == patient.gender)
    return {name: value for name, value in static.items() if value is not None}


def _age(patient: Patient, at: datetime) -> float:
    """Completed years: the fewest, where the birth date is only a year or a month."""
    if not (span := days(patient.birth_date)):
        return math.nan
    born = span[1]
    return float(at.year - born.year - ((at.month, at.day) < (born.month, born.day)))


def patient_of(record: Record) -> Patient:
    return next(iter(record.all(Patient)), Patient())


def _length(duration: str | None) -> timedelta:
    return timedelta(hours=hours(duration) if duration else 0)
