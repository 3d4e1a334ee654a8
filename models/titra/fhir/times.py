"""FHIR's dates and times, which may be as vague as a year."""

import re
from datetime import UTC, date, datetime, timedelta

EARLIEST, LATEST = datetime(1800, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)
LOOKBACK = DAY
"""How long before a stay a specimen may be taken, or an infusion begun, and still count in it."""
_WIDEST_OFFSET = timedelta(hours=14)
_MINUTES = {"s": 1 / 60, "min": 1, "h": 60, "hr": 60, "hour": 60, "d": 1440, "wk": 10_080}
_MOST_MINUTES = 500_000


def instant(text: str | None) -> datetime | None:
    """A time with its zone. A date alone fits no window, and gives None."""
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(
            f"{text[:17]}59{text[19:]}" if text[16:19] == ":60" else text
        )
    except ValueError:
        return None
    return moment if moment.tzinfo and 1800 < moment.year < 8999 else None


def days(text: str | None) -> tuple[date, date] | None:
    """The first and last day that a year, a month, a date or a time may mean."""
    match = re.match(r"([12]\d{3})(?:-(\d\d)(?:-(\d\d))?)?(?:$|T)", text or "")
    if not match:
        return None
    year, month, day = (int(part or 0) for part in match.groups())
    try:
        first = date(year, month or 1, day or 1)
    except ValueError:
        return None
    if day:
        return first, first
    return first, (first + 31 * DAY).replace(day=1) - DAY if month else date(year, 12, 31)


def bounds(text: str | None) -> tuple[datetime, datetime]:
    """The earliest and the latest that a time may be, in whatever zone it was written."""
    if moment := instant(text):
        return moment, moment
    if span := days(text):
        first, last = (datetime(day.year, day.month, day.day, tzinfo=UTC) for day in span)
        return first - _WIDEST_OFFSET, last + DAY + _WIDEST_OFFSET
    return EARLIEST, LATEST


def after(start: datetime, length: float | None, unit: str | None) -> datetime | None:
    """The end of a duration, if it has a believable length in a known unit."""
    minutes = (length or 0) * _MINUTES.get((unit or "").casefold(), 0)
    return start + timedelta(minutes=minutes) if 0 < minutes < _MOST_MINUTES else None
