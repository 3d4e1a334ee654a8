"""Whole columns as instants. A date that can be read two ways is never guessed."""

import re
from collections.abc import Iterable
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from titra import cells
from titra.arrays import Bools, Ints
from titra.clock import DAY, HOUR, MINUTE, NEVER, SECOND, from_wall
from titra.data.columns import Numbers, as_text, distinct, is_numeric
from titra.data.tables import Batch, Column
from titra.ledger import Ledger
from titra.task import Task

_UNITS = {"s": SECOND, "min": MINUTE, "h": HOUR, "d": DAY}
_EPOCH = date(1970, 1, 1).toordinal()
_EARLIEST, _LATEST = -62_000_000_000 * SECOND, 253_402_300_800 * SECOND
_PARTS = r"(?s)^(?P<day>.*?)(?:[Tt ,:_]+(?P<clock>\d{1,2}:\d\d.*))?$"
_DATE = re.compile(r"(\d{1,4}|[a-z]+)[-/., ]+(\d{1,2}|[a-z]+)[-/., ]+(\d{1,4})\.?", re.ASCII)
_PACKED = re.compile(r"(\d{1,2})([a-z]{3})(\d{2,4})", re.ASCII)
_CLOCK = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)? ?"
    r"(z|utc|gmt|([+-])([01]\d):?([0-5]\d)?)?",
    re.ASCII,
)
_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:size]: n for n, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_NO_TIME = "is not a date and time. Write times as 2024-01-31 08:00, and remove what is not data."
_TWO_WAYS = (
    "has a date such as 01/02/2024 or 01/02/24, which can be read in more than one way. Add "
    'date_order = "day_first" or date_order = "month_first" under [data] in the task file.'
)
_A_NUMBER = (
    "is a plain number. Export dates and times as 2024-01-31 08:00. If the numbers count from a "
    'fixed moment, add time_unit = "s", "min", "h" or "d" under [data] in the task file.'
)


class Times:
    """Reads the times of one data folder as those of `titra.clock`."""

    def __init__(self, task: Task, ledger: Ledger) -> None:
        self.task, self.ledger, self.numbers = task, ledger, Numbers(task, ledger)
        self._file: object = None
        self._order: str | None = None
        self._kinds: set[str] = set()

    def __call__(self, batch: Batch, names: Iterable[str]) -> dict[str, Ints]:
        """These columns' instants; NEVER where a cell is empty or the column is not there."""
        if batch.file is not self._file:
            self._file, self._order = batch.file, self.task.data.date_order
        present = [name for name in names if name in batch.columns]
        times = {name: self._column(batch, name, present) for name in present}
        return {
            name: times[name] if name in times else np.full(len(batch), NEVER) for name in names
        }

    def _column(self, batch: Batch, name: str, others: list[str]) -> Ints:
        column = batch.columns[name]
        if column.null_count == len(column):
            return np.full(len(column), NEVER)
        if self.task.data.time_unit and not pa.types.is_temporal(column.type):
            times, zoned = self._counted(batch, name), np.ones(len(column), bool)
        elif (stamps := _stamps(column)) is not None:
            times = stamps.view(pa.int64()).fill_null(NEVER).to_numpy()
            zoned = np.full(len(column), bool(stamps.type.tz))
        else:
            times, zoned = self._written(batch, name, others)
        given = times != NEVER
        if (wild := given & ((times < _EARLIEST) | (times >= _LATEST))).any():
            raise batch.fault(name, wild.argmax(), _NO_TIME)
        self._check_zones(batch, name, given & zoned, given & ~zoned)
        if zoned.all() or not self.task.timezone:
            return times
        return np.where(zoned, times, from_wall(times, self.task.timezone))

    def _counted(self, batch: Batch, name: str) -> Ints:
        self.numbers.look(batch, [name])
        values, remarks = self.numbers.remarked(batch, name)
        for rows in remarks.values():
            raise batch.fault(name, rows[0], "must be a number, since the task has a `time_unit`.")
        unit = _UNITS[self.task.data.time_unit or "s"]
        ticks = np.nan_to_num(values).clip(-_LATEST / unit * 2, _LATEST / unit * 2) * unit
        # Fractions of a day or an hour are not exact, and would fall just short of a window's edge.
        grain = SECOND if unit > SECOND else 1
        return np.where(np.isnan(values), NEVER, (ticks / grain).round().astype(np.int64) * grain)

    def _written(self, batch: Batch, name: str, others: list[str]) -> tuple[Ints, Bools]:
        """Dates and clock times are read apart, since each has few distinct values."""
        (days, day), (clocks, clock) = _split(batch.columns[name])
        if not self._order and any(map(_is_numeric_date, days)):
            self._order = _order_shown(d for n in others for d in _split(batch.columns[n])[0][0])
        stated = bool(self.task.data.date_order)
        read = [_day(text, self._order, stated) for text in days]
        for index, result in enumerate(read):
            if isinstance(result, str):
                raise batch.fault(name, (day == index).argmax(), result)
        ticks, zoned = np.array([_clock(text) for text in clocks], np.int64).T[:, clock]
        midnight, bare = np.array(read, np.int64)[day], np.array([not c for c in clocks])[clock]
        given = midnight != NEVER
        if (faulty := (ticks == NEVER) | (~given & ~bare)).any():
            raise batch.fault(name, faulty.argmax(), _NO_TIME)
        self.ledger.note(f"Dates without a time, read as 00:00: {name}", (given & bare).sum())
        return midnight + ticks, zoned == 1

    def _check_zones(self, batch: Batch, name: str, zoned: Bools, local: Bools) -> None:
        for kind, rows in {"zoned": zoned, "local": local}.items():
            if rows.any():
                self._kinds.add(kind)
                if len(self._kinds) > 1 and not self.task.timezone:
                    raise batch.fault(
                        name,
                        int(rows.argmax()),
                        "mixes times with and without an offset from UTC. Say whose clock the "
                        'latter are on, as in timezone = "America/Detroit" in the task file.',
                    )


def _stamps(column: Column) -> Column | None:
    """The column as Arrow timestamps, if it holds them, or ISO 8601 times written all alike."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", column.type.tz), safe=False)
    if is_numeric(column) or pc.min(pc.binary_length(text := as_text(column))).as_py() < 16:
        return None
    for zone in (None, "UTC"):
        try:
            return text[:100].cast(kind := pa.timestamp("us", zone)) and text.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _split(column: Column) -> list[tuple[list[str], Ints]]:
    """The distinct dates and the distinct clock times, each with every row's place among them."""
    parts = pc.extract_regex(pc.utf8_trim_whitespace(as_text(column)).fill_null(""), _PARTS)
    found = [distinct(parts.field(field)) for field in ("day", "clock")]
    return [([cells.tidy((text or "")[:60]) for text in texts], place) for texts, place in found]


def _is_numeric_date(text: str) -> re.Match[str] | None:
    return re.fullmatch(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d{4}\.?", text, re.ASCII)


def _order_shown(days: Iterable[str]) -> str | None:
    """The order that dates such as 31/01/2024 prove, if they prove just one."""
    pairs = [(int(match[1]), int(match[2])) for match in map(_is_numeric_date, days) if match]
    day_first, month_first = (any(pair[place] > 12 for pair in pairs) for place in (0, 1))
    return None if day_first == month_first else "day_first" if day_first else "month_first"


def _day(text: str, order: str | None, stated: bool) -> int | str:
    """A date's midnight, or else what is wrong with it."""
    if text in cells.MISSING:
        return NEVER
    if not (match := _DATE.fullmatch(text) or _PACKED.fullmatch(text)):
        return _A_NUMBER if re.fullmatch(r"-?[\d.,e+]+", text) else _NO_TIME
    day, month, year = match.groups()
    if day.isdigit() and len(day) == 4:
        day, year = year, day
    elif day.isalpha():
        day, month = month, day
    elif not (stated or len(year) == 4) or (month.isdigit() and not order):
        return _TWO_WAYS
    elif month.isdigit() and order == "month_first":
        day, month = month, day
    try:
        century = 2000 if len(year) == 2 else 0 if len(year) == 4 else -9999
        found = date(century + int(year), _MONTH.get(month) or int(month), int(day))
    except ValueError:
        return f"has a date that does not exist{' in the order of the others' * bool(order)}."
    return (found.toordinal() - _EPOCH) * DAY


def _clock(text: str) -> tuple[int, bool]:
    """The time since midnight, less any offset, and whether there is one; NEVER if unreadable."""
    if not (match := _CLOCK.fullmatch(text or "0:00")):
        return NEVER, False
    hour, minute, second, fraction, half, zone, sign, *offset = match.groups(default="")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    ticks = hours * HOUR + int(minute) * MINUTE + int(second or 0) * SECOND
    ticks += int(fraction[:6].ljust(6, "0"))
    if ticks > DAY or (half and int(hour) > 12):
        return NEVER, False
    ahead = int(offset[0] or 0) * HOUR + int(offset[1] or 0) * MINUTE
    return ticks + (ahead if sign == "-" else -ahead), bool(zone)
