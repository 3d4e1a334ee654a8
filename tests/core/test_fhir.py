import gzip
import json

import duckdb
import numpy as np
import pytest

from tests.service import ehr
from titra.data.folder import read_cohort
from titra.fhir.bulk import import_fhir
from titra.task import Task
from titra.taskfile import load_task

PRESSORS = {
    "norepinephrine": ["221906"],
    "epinephrine": ["221289"],
    "dopamine": ["221662"],
    "phenylephrine": ["221749", "229630", "229632"],
    "vasopressin": ["222315"],
}
START, END = "2024-03-02T08:00:00Z", "2024-03-02T12:00:00Z"
WITHIN = {"start": "2024-03-02T09:00:00Z", "end": "2024-03-02T11:00:00Z"}
nan = pytest.approx(float("nan"), nan_ok=True)


def sepsis_by_encounter(**fhir):
    return load_task("sepsis").model_dump() | {"fhir": fhir, "max_windows": None}


def seen(code, value, unit, **more):
    when = {"effectiveDateTime": WITHIN["start"]}
    return ehr.observation(value, code=code, unit=unit) | when | more


def given(code, status="completed", **dosage):
    drug = {"medicationCodeableConcept": ehr.coded(ehr.RXNORM, code)}
    return ehr.resource(
        "MedicationAdministration", status, effectivePeriod=WITHIN, dosage=dosage, **drug
    )


@pytest.fixture
def imported(tmp_path):
    """One window's values by name, from a bulk export, and what was set aside."""

    def imported(*resources):
        stay = ehr.encounter() | {"status": "finished", "period": {"start": START, "end": END}}
        lines = map(json.dumps, [ehr.PATIENT | {"gender": "female"}, stay, *resources])
        (tmp_path / "all.ndjson").write_text("\n".join(lines))
        task = Task.model_validate(sepsis_by_encounter(names={"fluids": ["albumin"]}))
        import_fhir(tmp_path, tmp_path / "out", task)
        cohort = read_cohort(task, tmp_path / "out")
        (row,) = np.c_[cohort.windows.values, cohort.windows.doses].astype(float).round(4)
        names = [*task.columns, *task.treatments]
        return dict(zip(names, row, strict=True)), " ".join(cohort.ledger.notes)

    return imported


def test_observations_with_components_bounds_statuses_and_late_issue(imported):
    panel = seen("85354-9", None, None, component=[seen("8480-6", 120, "mm[Hg]")])
    del panel["valueQuantity"]
    bound = seen("2524-7", 0.5, "mmol/L")
    bound["valueQuantity"]["comparator"] = "<"
    found, notes = imported(
        panel,
        bound,
        seen("8310-5", 98.6, "[degF]"),
        seen("8867-4", 200, "/min", status="entered-in-error"),
        seen("2823-3", 4, "mmol/L", issued="2024-03-02T13:00:00Z"),
        seen("9279-1", 20, "/min", effectiveDateTime="2024-03-02"),
        seen("1234-5", 1, "mg"),
    )
    assert [found[n] for n in ("age", "systolic_bp", "lactate", "temperature")] == [
        69,
        120,
        0.5,
        37,
    ]
    assert [found[n] for n in ("heart_rate", "potassium", "respiratory_rate", "fluids")] == [
        nan
    ] * 4
    assert "1234-5" in notes


@pytest.mark.parametrize(("weights", "dose"), [([seen("29463-7", 80, "kg")], 0.1), ([], nan)])
def test_a_rate_in_millilitres_needs_a_concentration_and_a_weight(imported, weights, dose):
    """30 mL/h of 4 mg in 250 mL is 8 ug/min."""
    drip = given("7512", rateQuantity={"value": 30, "code": "mL/h"})
    strength = {
        "numerator": {"value": 4, "code": "mg"},
        "denominator": {"value": 250, "code": "mL"},
    }
    part = {"itemCodeableConcept": drip.pop("medicationCodeableConcept"), "strength": strength}
    bag = {"resourceType": "Medication", "id": "bag", "ingredient": [part]}
    drip["medicationReference"] = {"reference": "Medication/bag"}
    assert imported(bag, drip, *weights)[0]["vasopressor"] == dose


def test_a_dose_not_given_is_none_and_a_suspicious_unmapped_one_is_unknown(imported):
    albumin = given("999", dose={"value": 250, "code": "mL"})
    albumin["medicationCodeableConcept"]["text"] = "Albumin 5%"
    skipped = given("7512", "not-done", rateQuantity={"value": 0.3, "code": "ug/kg/min"})
    found, notes = imported(albumin, skipped)
    assert (found["fluids"], found["vasopressor"]) == (nan, 0)
    assert "999" in notes


def test_vasopressors_from_the_fhir_demo_equal_those_from_the_tables(open_data, tmp_path):
    fhir = open_data / "mimic-iv-clinical-database-demo-on-fhir-2.1.0/fhir"
    icu, export = open_data / "mimic-iv-clinical-database-demo-2.2/icu", tmp_path / "export"
    export.mkdir()
    for name in ("Patient", "Encounter", "EncounterICU", "MedicationAdministrationICU"):
        (export / f"{name}.ndjson.gz").symlink_to(fhir / f"Mimic{name}.ndjson.gz")
    described = sepsis_by_encounter(encounter_classes=["ACUTE"])
    for name, items in PRESSORS.items():
        described["treatments"]["vasopressor"]["agents"][name]["codes"] = items
    # The tables' times have no offset, and one stay crosses a change of the clocks.
    task = Task.model_validate(described | {"timezone": "America/New_York"})
    import_fhir(export, tmp_path / "fhir", task)
    (tables := tmp_path / "tables").mkdir()
    duckdb.execute(f"""
        COPY (SELECT stay_id, intime AS start, outtime AS "end", false AS died
            FROM '{icu}/icustays.csv.gz') TO '{tables}/stays.csv';
        COPY (SELECT stay_id, starttime AS time, endtime AS end_time, itemid AS code,
            rate AS value, rateuom AS unit FROM '{icu}/inputevents.csv.gz') TO '{tables}/events.csv'
    """)
    with gzip.open(fhir / "MimicEncounterICU.ndjson.gz") as lines:
        numbers = {e["id"]: e["identifier"][0]["value"] for e in map(json.loads, lines)}
    ours = {numbers[name]: doses for name, doses in pressors(task, tmp_path / "fhir").items()}
    theirs = pressors(task, tables)
    assert len(theirs) == 52
    assert {
        s for s in theirs if ours.get(s) != pytest.approx(theirs[s], 1e-3, nan_ok=True)
    } == set()


def pressors(task, folder):
    cohort = read_cohort(task, folder)
    doses = np.split(cohort.windows.doses[:, 1], cohort.windows.starts[1:])
    return {s: d.tolist() for s, d in zip(cohort.stay_ids, doses, strict=True) if (d > 0).any()}
