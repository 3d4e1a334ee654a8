from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.peers import pandas_windowing
from titra.data.folder import read_cohort
from titra.events import Event, edges_of, window_stay
from titra.taskfile import load_task
from titra_training.simulators import Simulation

SEPSIS, START = load_task("sepsis"), datetime(2026, 1, 5, 8, tzinfo=UTC)
nan = pytest.approx(float("nan"), nan_ok=True)


def at(hours):
    return None if hours is None else START + timedelta(hours=hours)


def event(hours, code, value, unit=None, until=None, known=None):
    return Event(at(hours), code, value, unit, at(until), at(known))


def windowed(*events, hours=12):
    """Each column's values by its name, and what was set aside."""
    windows, ledger = window_stay(SEPSIS, START, at(hours), events, {}, True)
    table = np.c_[windows.values, windows.doses].T.round(4).tolist()
    return dict(zip([*SEPSIS.columns, *SEPSIS.treatments], table, strict=True)), ledger.notes


def test_windows_are_half_open_and_a_late_result_joins_the_window_that_saw_it():
    rates = [event(hours, "heart_rate", rate) for hours, rate in ((0, 80), (3.99, 100), (4, 120))]
    found, _ = windowed(*rates, rates[0], event(1, "lactate", 3, known=9))
    assert found["heart_rate"] == [90, 120, nan]
    assert found["lactate"] == [nan, nan, 3]


def test_fluids_are_spread_over_the_time_they_ran():
    found, _ = windowed(event(3, "fluids", 1.2, "L", 9), event(10, "fluids", 100, "mL/h", 11.5))
    assert found["fluids"] == [200, 800, 350]


def test_a_peak_sums_only_what_ran_at_the_same_time():
    found, _ = windowed(
        event(0, "norepinephrine", 0.1, until=2),
        event(2, "norepinephrine", 0.2, until=5),
        event(4.5, "phenylephrine", 1, until=8),
    )
    assert found["vasopressor"] == pytest.approx([0.2, 0.3, 0])


def test_vasopressin_is_the_same_dose_by_the_hour_and_by_the_minute():
    found, _ = windowed(
        event(0, "vasopressin", 2.4, "U/h", 4), event(4, "vasopressin", 0.04, "U/min", 8)
    )
    assert found["vasopressor"] == pytest.approx([0.1, 0.1, 0])


def test_what_cannot_be_believed_or_worked_out_is_unknown_and_counted():
    found, notes = windowed(
        event(0, "norepinephrine", 50, "mcg/kg/min", 1),
        event(4, "norepinephrine", 8, "mcg/min", 5),
        event(8, "weight", 80),
        event(8, "norepinephrine", 8, "mcg/min", 9),
        event(1, "fluids", -300),
        event(1, "levophed", 0.3),
    )
    assert found["vasopressor"] == [nan, nan, pytest.approx(0.1)]
    assert found["fluids"] == [nan, 0, 0]
    assert notes == {
        "Events with a code that the task does not map: levophed": 1,
        "Unknown dose, its unit needs a weight: norepinephrine": 1,
        "Unknown dose, it is implausible: fluids": 1,
        "Set aside, outside the plausible range: vasopressor": 1,
    }


def test_derived_features_need_all_their_parts():
    parts = [event(1, f"gcs_{part}", 3) for part in ("eye", "verbal")]
    found, _ = windowed(
        *parts, event(5, "gcs_motor", 6), event(1, "pao2", 80), event(2, "fio2", 40)
    )
    assert (found["gcs"], found["pf_ratio"]) == ([nan, 12, nan], [200, nan, nan])


@pytest.mark.parametrize(
    ("start", "lengths"),
    [
        ("2026-03-07T00:00-05:00", [6, 23, 24]),
        ("2026-10-31T00:00-04:00", [6, 25, 24]),
        ("2026-06-01T00:30-04:00", [29.5, 24, 24]),
    ],
)
def test_anchored_windows_end_at_six_local_time_when_the_clocks_change(start, lengths):
    edges = edges_of(load_task("diuretics"), datetime.fromisoformat(start), 3)
    assert [edge.hour for edge in edges[1:]] == [6, 6, 6]
    assert [(b.timestamp() - a.timestamp()) / 3600 for a, b in pairwise(edges)] == lengths


HOURS = st.integers(-8, 80).map(lambda quarters: quarters / 4)
CODES = st.sampled_from(["heart_rate", "pao2", "fio2", "weight", "fluids", "norepinephrine"])


@given(st.lists(st.tuples(HOURS, CODES, st.integers(1, 60), st.none() | HOURS), max_size=25))
def test_nothing_after_a_window_changes_it(rows):
    events = [event(hours, code, value, known=known) for hours, code, value, known in rows]
    early, late = (windowed(*events, hours=hours)[0] for hours in (8, 20))
    np.testing.assert_equal(early, {name: values[:2] for name, values in late.items()})


def test_a_cohort_is_windowed_as_plain_pandas_does_it(tmp_path):
    Simulation("sepsis").write(tmp_path, 40, 3)
    windows = read_cohort(SEPSIS, tmp_path).windows
    plain = pandas_windowing.read_windows(SEPSIS, tmp_path)
    np.testing.assert_allclose(np.c_[windows.values, windows.doses], plain, 1e-5, 1e-5)
