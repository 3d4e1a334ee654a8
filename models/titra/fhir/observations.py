"""Observations to events."""

import math
import re
from collections.abc import Iterator
from datetime import datetime

from titra.events import Event
from titra.fhir.codes import Target, Vocabulary, label
from titra.fhir.record import Record
from titra.fhir.resources import Observation, Unreadable
from titra.fhir.times import LOOKBACK, bounds, instant
from titra.ledger import Ledger

_NO_RESULT = {"cancelled", "entered-in-error", "registered"}
_NEEDS_NO_UNIT = re.compile(r"1|\{.*\}|\[?ph\]?|points?|score", re.IGNORECASE)


def observation_events(
    record: Record, vocabulary: Vocabulary, since: datetime, until: datetime, ledger: Ledger
) -> Iterator[Event]:
    ledger.note("observations that are not valid FHIR", len(record.all(Unreadable)))
    for observation in record.all(Observation):
        if observation.status in _NO_RESULT:
            continue
        written = observation.effective()
        time, issued = instant(written), instant(observation.issued)
        if time is None:
            earliest, latest = bounds(written or observation.issued)
            if earliest <= until and latest >= since:
                ledger.note("observations without a time of day and a zone", 1)
        elif since - LOOKBACK <= time <= until and max(time, issued or time) >= since:
            late = issued if issued and issued > time else None
            for target, value, unit in _results(observation, vocabulary, ledger):
                period = observation.effective_period
                start = instant(period.start) if period and _is_total(target) else None
                if start and start < time:
                    yield Event(start, target.name, value, unit, time, late)
                else:
                    yield Event(time, target.name, value, unit, None, late)


def _results(
    observation: Observation, vocabulary: Vocabulary, ledger: Ledger
) -> Iterator[tuple[Target, float | str, str | None]]:
    for part in (observation, *(observation.component or ())):
        is_panel = part is observation and observation.component and not part.value_quantity
        targets = vocabulary.match(part.code)
        if not (targets or is_panel or vocabulary.ignores(part.code)):
            ledger.note(f"unmapped observation code {label(part.code)}", 1)
        for target in targets:
            value, unit, remark = _value(part, target)
            if remark and not is_panel:
                ledger.note(f"{target.name}: {remark}", 1)
            if value is not None:
                yield target, value, unit
            elif target.treatment:
                yield target, math.nan, None


def _value(part: Observation, target: Target) -> tuple[float | str | None, str | None, str | None]:
    """The value, its unit, and what there is to report about it."""
    quantity = part.value_quantity
    if categories := getattr(target.source, "categories", ()):
        category = _category(part, categories)
        return category, None, None if category else "results that are none of its categories"
    if part.value_boolean is not None:
        return float(part.value_boolean), None, None
    number = quantity.value if quantity else part.value_integer
    if number is None or not abs(number) < 1e30:
        return None, None, "results without a number"
    unit = quantity and (quantity.code or quantity.unit)
    if not unit and target.unit and not _NEEDS_NO_UNIT.fullmatch(target.unit):
        return None, None, "results without a unit"
    bounded = quantity and quantity.comparator
    return number, unit or None, "results given as a bound, which was used" if bounded else None


def _category(part: Observation, categories: tuple[str, ...]) -> str | None:
    concept = part.value_codeable_concept
    said = [*concept.codes(), *concept.words()] if concept else []
    said += [str(value) for value in (part.value_string, part.value_integer) if value is not None]
    words = {word.strip().casefold() for word in said}
    return next((name for name in categories if name.casefold() in words), None)


def _is_total(target: Target) -> bool:
    return bool(target.treatment) or getattr(target.source, "per_window", None) == "total"
