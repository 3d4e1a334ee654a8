from math import isnan, nan

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from titra.cells import Remark, number
from titra.taskfile import load_task
from titra.units import convert

FEATURES = load_task("sepsis").features


@pytest.mark.parametrize(
    ("cell", "value", "remark"),
    [
        (" NA ", nan, None),
        ("1,5", 1.5, None),
        ("TRUE", 1, None),
        ("1.234,5", 1234.5, None),
        ("\N{MINUS SIGN}2e-1", -0.2, None),
        ("<0.01", 0.01, Remark.BOUND),
        ("> 89", 89, Remark.BOUND),
        ("1,234", nan, Remark.AMBIGUOUS),
        ("120/80", nan, Remark.TEXT),
        ("haemolysed", nan, Remark.TEXT),
    ],
)
def test_what_a_cell_means(cell, value, remark):
    assert number(cell) == (pytest.approx(value, nan_ok=True), remark)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_number_that_python_writes_reads_back(value):
    assert number(repr(value)) == (value, None)


@settings(max_examples=400)
@given(st.text("0123456789.,' e+-<>kg/%", max_size=12) | st.text(max_size=8))
def test_what_is_set_aside_is_never_a_number(cell):
    value, remark = number(cell, source=FEATURES["weight"])
    assert isnan(value) or remark in (None, Remark.BOUND)


@pytest.mark.parametrize(
    ("feature", "value", "unit", "expected"),
    [
        ("temperature", 98.6, "[degF]", 37),
        ("temperature", 98.6, "F", 37),
        ("weight", 220.462, "lb", 100),
        ("creatinine", 88.4, "µmol/L", 1),
        ("wbc", 7, "K/uL", 7),
        ("wbc", 7, "10^9/L", 7),
        ("pao2", 10, "kPa", 75.006),
        ("hemoglobin", 120, "g/L", 12),
        ("lactate", 2, "mm[Hg]", nan),
    ],
)
def test_units_convert_by_feature(feature, value, unit, expected):
    assert convert(value, unit, FEATURES[feature]) == pytest.approx(expected, 1e-4, nan_ok=True)
