from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from tests.training.cohorts import Clinic, cohort_of, logged_of
from titra.actions import NONE
from titra.errors import DataError
from titra_training.leakage import check_leakage
from titra_training.logged import Logged
from titra_training.splits import hold_out, patient_folds


def test_the_decision_after_a_window_is_the_next_windows_dose_and_the_last_has_the_outcome():
    logged = logged_of(([1], True), ([0, np.nan, 1], False))
    assert logged.rows.tolist() == [0, 2, 3, 4]
    assert logged.action.tolist() == [1, 0, NONE, 1]
    assert logged.reward.tolist() == [0, 0, 0, 100]
    assert logged.cohort.ledger.notes == {"Decisions left out: the next dose is unknown": 1}


@pytest.mark.parametrize("left_out", [([], False), ([1], np.nan)])
def test_an_exclusion_takes_exactly_its_stay(left_out):
    cohort = logged_of(([1], True), left_out, ([0], False)).cohort
    assert cohort.stay_ids.tolist() == ["900", "902"]
    assert sum(rule.removed for rule in cohort.ledger.attrition) == 1


def test_windows_before_eligibility_are_history_only():
    cohort = logged_of(([1, 0, 1], False)).cohort
    windows = replace(cohort.windows, first_eligible=np.array([2]))
    assert Logged.of(replace(cohort, windows=windows)).rows.tolist() == [2]


def test_no_patient_is_on_both_sides_of_a_split():
    logged = Logged.of(replace(Clinic(0).cohort(200), patients=np.arange(200) % 70))
    folds, patients = patient_folds(logged, 5, 0), logged.cohort.patients
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(200))
    assert not any(set(patients[rest]) & set(patients[held]) for rest, held in folds)


def test_a_temporal_test_set_drops_the_earlier_stays_of_its_patients():
    cohort = cohort_of([2] * 3, np.zeros((6, 2)), np.zeros(6), [0, 0, 1], patients=[0, 1, 1])
    started = np.array(["2020", "2020", "2022"], "datetime64[us]")
    task = cohort.task.model_copy(update={"test_from": date(2021, 1, 1)})
    parts = hold_out(Logged.of(replace(cohort, task=task, started=started)), 0.2, 0)
    assert [part.tolist() for part in parts] == [[0], [2]]


@pytest.mark.parametrize("secret", ["the outcome", "the next window's pill"])
def test_a_column_that_knows_the_future_is_named(secret):
    cohort = Clinic(0).cohort(600)
    check_leakage(Logged.of(cohort))
    future = cohort.adverse.repeat(4) if "outcome" in secret else np.roll(cohort.windows.doses, -1)
    cohort.windows.values[:, 1] = future.ravel()
    with pytest.raises(DataError, match=f"`kind` gives away {secret}"):
        check_leakage(Logged.of(cohort))
