"""Times as whole microseconds since 1970 in UTC, and the way there from a local clock."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from titra.arrays import Ints

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
NEVER = int(np.iinfo(np.int64).min)
"""Stands for a time that is not given. It is NumPy's NaT."""

_TICK = timedelta(microseconds=1)
_EPOCH, _WALL_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
_FIRST_DAY, _LAST_DAY = -719_000, 2_932_000


def instant(moment: datetime | None, zone: str | None) -> int:
    """A datetime's instant. One without an offset is read on the zone's clock."""
    if moment is None:
        return NEVER
    if moment.tzinfo:
        return (moment - _EPOCH) // _TICK
    return int(from_wall(np.array([(moment - _WALL_EPOCH) // _TICK]), zone)[0])


def as_datetime(time: int, zone: str | None) -> datetime:
    return (_EPOCH + time * _TICK).astimezone(ZoneInfo(zone) if zone else UTC)


def from_wall(wall: Ints, zone: str | None) -> Ints:
    """The instants at which the zone's clock showed these times. Order is kept.

    In a repeated hour it is the second showing, so that nothing is known before it happened.
    A time in a skipped hour is the moment of the change.
    """
    given = wall != NEVER
    if zone is None or not given.any():
        return wall
    days = (wall[given] // DAY).clip(_FIRST_DAY, _LAST_DAY)
    first = int(days.min())
    present = np.zeros(int(days.max()) - first + 1, bool)
    present[days - first] = True
    rules = np.array([_offsets(zone, first + day) for day in np.flatnonzero(present).tolist()])
    before, after, change = rules.T[:, (np.cumsum(present) - 1)[days - first]]
    shown, times = wall[given], wall.copy()
    later = np.maximum(shown - after, change - before)
    times[given] = np.where(shown < change, shown - before, later)
    return times


@lru_cache(maxsize=65_536)
def _offsets(zone: str, day: int) -> tuple[int, int, int]:
    """The offset from UTC as a day begins and as it ends, and the clock time of the change."""
    midnight = (_WALL_EPOCH + timedelta(day)).replace(tzinfo=ZoneInfo(zone))

    def offset(minute: int) -> int:
        moment = (midnight + timedelta(minutes=minute)).replace(fold=1)
        return (moment.utcoffset() or timedelta()) // _TICK

    before, after = offset(-1), offset(1439)
    minute = 0 if before == after else bisect_left(range(1440), 1, key=lambda m: offset(m) == after)
    return before, after, day * DAY + minute * MINUTE
