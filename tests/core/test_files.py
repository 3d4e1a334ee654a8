"""Tables as people save them."""

import contextlib
import gzip

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.toy import TASK
from titra.data.drafting import draft_task
from titra.data.folder import read_cohort
from titra.data.survey import Hints
from titra.errors import DataError
from titra.taskfile import parse_task

WINDOWS = """stay_id,window,age,heart_rate,lactate,potassium,fluids,vasopressor,died
A1,0,71,101.5,2.1,4.2,1500,0,false
A1,1,71,99,,3.9,250.5,0.08,false
B2,0,55,130,4.25,,0,0.45,true
B2,1,55,140,5.5,5.1,2000,0.2,true
"""
STAYS = "stay_id,start,end,age,died\nA1,2024-03-02 08:00,2024-03-02 18:00,71,no\n"
EVENTS = (
    "stay_id,time,code,value\nA1,2024-03-02 13:15,heart_rate,90\nA1,2024-03-02 17:00,fluids,9\n"
)
HEADER, *ROWS = WINDOWS.splitlines(keepends=True)


@pytest.fixture
def read(tmp_path):
    def read(settings="", **tables):
        for name, text in tables.items():
            (tmp_path / f"{name}.csv").write_bytes(text.encode())
        return read_cohort(parse_task(TASK + settings), tmp_path)

    return read


@pytest.mark.parametrize(
    "saved",
    [
        WINDOWS.replace(",", ";").replace(".", ","),
        WINDOWS.replace(",", "\t"),
        "\ufeff" + WINDOWS.replace("\n", "\r\n"),
        WINDOWS.upper().replace("HEART_RATE", "Heart Rate"),
        f"ICU extract\n\n{WINDOWS},,,,,,,,\n\n",
        WINDOWS.replace(",,", ",NA,").replace("false", "0").replace("true", "Yes"),
        "".join([HEADER, *ROWS[::-1], ROWS[0]]),
    ],
)
def test_ordinary_forms_read_like_the_clean_file(read, saved):
    assert read(windows=saved).digest() == read(windows=WINDOWS).digest()


def test_a_table_may_be_a_folder_of_gzipped_parts(read, tmp_path):
    clean, parts = read(windows=WINDOWS), tmp_path / "parts/windows"
    parts.mkdir(parents=True)
    for number, row in enumerate(ROWS):
        (parts / f"{number}.csv.gz").write_bytes(gzip.compress((HEADER + row).encode()))
    assert read_cohort(clean.task, parts.parent).digest() == clean.digest()


def test_gaps_disagreements_and_text_are_unknown_and_counted(read):
    cohort = read(windows=WINDOWS + "A1,3,71,high,<0.5,4,0,0,\nB2,0,55,60,4.25,,0,0.45,true\n")
    assert cohort.windows.lengths.tolist() == [4, 2]
    np.testing.assert_equal(cohort.windows.values[:, 1], [101.5, 99, np.nan, np.nan, np.nan, 140])
    assert np.isnan(cohort.windows.doses[2]).all()
    for reason in ("Gaps", "not a number: heart_rate", "read as the bound: lactate", "disagree"):
        assert [count for note, count in cohort.ledger.notes.items() if reason in note] == [1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("heart_rate", "hart_rate", "no column `heart_rate`. Did you mean `hart_rate`"),
        ("1500", '"1,500"', "decimals or thousands"),
        ("A1,1,", "A1,1.5,", "data row 2: `window`"),
        ("0,false", "0,perhaps", "must be true or false"),
        ("A1,1,71,", "A1,1,71,7,", "line 3"),
        ("A1,", "1.23E+11,", "rounded by a spreadsheet"),
    ],
)
def test_a_fault_is_named_without_the_patients_values(read, old, new, cause):
    with pytest.raises(DataError, match=cause) as caught:
        read(windows=WINDOWS.replace(old, new))
    assert "101.5" not in str(caught.value)


def test_a_stay_that_ends_inside_a_window_has_no_dose_there(read):
    cohort = read(stays=STAYS, events=EVENTS)
    np.testing.assert_equal(cohort.windows.doses[:, 0], [0, 0, np.nan])
    assert cohort.cut_short.tolist() == [True]


@pytest.mark.parametrize("day", ["2 Mar 2024", "2024/03/02", "March 2, 2024", "02.03.2024"])
def test_dates_in_any_clear_spelling(read, day):
    saved = EVENTS.replace("2024-03-02 13:15", f'"{day} 1:15 PM"')
    cohort = read('[data]\ndate_order = "day_first"', stays=STAYS, events=saved)
    np.testing.assert_equal(cohort.windows.values[:, 1], [np.nan, 90, np.nan])


def test_a_date_that_reads_two_ways_is_not_guessed(read):
    with pytest.raises(DataError, match="date_order"):
        read(stays=STAYS, events=EVENTS.replace("2024-03-02", "02/03/2024"))


def test_a_sites_own_column_names(read):
    saved = WINDOWS.replace("stay_id", "visit").replace("heart_rate", "HR")
    cohort = read('[data.columns]\nstay_id = "visit"\nheart_rate = "HR"', windows=saved)
    assert cohort.digest() == read(windows=WINDOWS).digest()


def test_a_drafted_task_reads_the_data_that_it_came_from(tmp_path):
    (tmp_path / "windows.csv").write_text(WINDOWS)
    draft = draft_task(tmp_path, Hints("4h", None, ("fluids", "vasopressor"), {}))
    task = parse_task(draft.text)
    assert (task.outcome.adverse, list(task.treatments)) == ("died", ["fluids", "vasopressor"])
    assert [name for name, feature in task.features.items() if feature.static] == ["age"]
    assert read_cohort(task, tmp_path).adverse.tolist() == [0, 1]


NOISE = st.text(',;"\n\0 .-:/9eT', max_size=3)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.integers(0, len(EVENTS)), st.integers(0, 5), NOISE)
def test_damaged_events_are_read_or_refused(read, place, lost, noise):
    with contextlib.suppress(DataError):
        assert len(read(stays=STAYS, events=EVENTS[:place] + noise + EVENTS[place + lost :])) == 1


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.integers(0, len(WINDOWS)), st.integers(0, 5), NOISE)
def test_damaged_windows_are_read_or_refused(read, place, lost, noise):
    with contextlib.suppress(DataError):
        assert len(read(windows=WINDOWS[:place] + noise + WINDOWS[place + lost :]))
