"""Units as hospitals spell them, and the conversions that hold whatever is being measured.

What depends on the substance, such as mmol/L to mg/dL or mEq to mmol, goes in the task's `units`.
"""

import re
import unicodedata
from functools import lru_cache
from math import nan
from typing import NamedTuple

from titra.task import Source


class Conversion(NamedTuple):
    """value * factor * duration**hours * weight**kilos + offset."""

    factor: float
    offset: float = 0
    hours: int = 0
    kilos: int = 0


SAME, IMPOSSIBLE = Conversion(1), Conversion(nan)

_SPELLINGS = {
    "": "score points point ph inr none na n/a",
    "1": "fraction {fraction} decfrc ratio",
    "%": "percent pct",
    "/min": "bpm 1/min beats/min breaths/min insp/min rpm",
    "cel": "c °c ?c degc deg.c celsius degreesc degreescelsius",
    "degf": "f °f ?f deg.f fahrenheit degreesf degreesfahrenheit",
    "ug/kg/min": "mcgkgmin ugkgmin",
    "ug/min": "mcgmin",
    "u/min": "umin",
    "u/h": "uhr",
    "l/min": "lpm",
}
_SCALES = {
    "mass": {"kg kgs": 1e3, "g gm gram grams": 1, "mg": 1e-3, "ug mcg": 1e-6, "ng": 1e-9}
    | {"pg": 1e-12, "lb lbs lb_av": 453.59237, "oz oz_av": 28.349523125},
    "volume": {"l liter liters litre litres": 1, "dl": 0.1, "ml cc": 1e-3, "ul mcl mm3": 1e-6},
    "substance": {"mol": 1, "mmol": 1e-3, "umol": 1e-6, "nmol": 1e-9, "pmol": 1e-12},
    "activity": {"u iu unit units": 1, "milliunit milliunits": 1e-3},
    "time": {"s sec second seconds": 1 / 3600, "min minute minutes": 1 / 60}
    | {"h hr hour hours": 1, "d day days": 24, "a y yr yrs year years": 8766},
    "pressure": {"mmhg": 1, "kpa": 7.50062},
    "length": {"m": 1, "cm": 0.01, "in inch inches in_i": 0.0254},
    "number": {"1": 1, "%": 0.01, "10*3 k thou": 1e3, "10*6": 1e6, "10*9": 1e9, "10*12": 1e12},
}
_CANONICAL = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
_ATOMS = {
    word: (dimension, scale)
    for dimension, scales in _SCALES.items()
    for words, scale in scales.items()
    for word in words.split()
}
_TEMPERATURES = {
    ("degf", "cel"): Conversion(1 / 1.8, -32 / 1.8),
    ("cel", "degf"): Conversion(1.8, 32),
}


@lru_cache(maxsize=1024)
def spelling(unit: str | None) -> str:
    """One spelling for each unit; empty for what only annotates a plain number."""
    text = (unit or "").replace("³", "*3").replace("⁹", "*9").replace("º", "°")
    text = unicodedata.normalize("NFKC", text).casefold().replace("μ", "u")
    text = re.sub(r"[\s\[\]()]", "", re.sub(r"\bper\b", "/", text))
    if text not in _CANONICAL:
        text = re.sub(r"^x?10[*^e]", "10*", re.sub(r"\{[^{}]*\}", "", text))
    return _CANONICAL.get(text, text.replace("/kg.", "/kg/"))


def conversion(unit: str | None, source: Source) -> Conversion:
    """How a value in `unit` becomes one in the source's. No unit on either side means the same."""
    given, wanted = spelling(unit), spelling(source.unit)
    for alias, rule in source.units.items():
        if given and spelling(alias) == given:
            return Conversion(rule[0], rule[1]) if isinstance(rule, tuple) else Conversion(rule)
    if not given or not wanted or given == wanted:
        return SAME
    if (given, wanted) in _TEMPERATURES:
        return _TEMPERATURES[given, wanted]
    have, want = _parse(given), _parse(wanted)
    if have.dimensions != want.dimensions:
        return IMPOSSIBLE
    hours, kilos = have.per_time - want.per_time, have.per_kg - want.per_kg
    return Conversion(have.scale / want.scale, 0, hours, kilos)


def plain_conversion(unit: str | None, source: Source) -> Conversion:
    """`conversion`, where neither a duration nor a weight is at hand."""
    rule = conversion(unit, source)
    return IMPOSSIBLE if rule.hours or rule.kilos else rule


def convert(value: float, unit: str | None, source: Source) -> float:
    """The value in the source's unit; NaN if it does not convert."""
    rule = plain_conversion(unit, source)
    return value * rule.factor + rule.offset


class _Unit(NamedTuple):
    scale: float
    dimensions: tuple[str, ...]
    per_time: bool
    per_kg: bool


def _parse(unit: str) -> _Unit:
    first, *divisors = unit.split("/")
    dimension, scale = _ATOMS.get(first or "1", (f"?{first}", 1))
    dimensions, per_time, per_kg = [dimension], False, False
    for word in divisors:
        dimension, size = _ATOMS.get(word, (f"?{word}", 1))
        if word == "kg" and not per_kg:
            per_kg, size = True, 1
        elif dimension == "time" and not per_time:
            per_time = True
        else:
            dimensions.append(dimension)
        scale /= size
    return _Unit(scale, tuple(dimensions), per_time, per_kg)
