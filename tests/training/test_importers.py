"""The real MIMIC demos."""

import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from tests.core.test_fhir import PRESSORS
from tests.service.harness import client_of
from titra import scoring
from titra.data.folder import read_cohort
from titra.errors import DataError, TaskError
from titra.registry import Registry
from titra.taskfile import load_task, parse_task
from titra_training.importers.meds import import_meds
from titra_training.importers.mimic import import_mimic
from titra_training.options import Options
from titra_training.pipeline import train
from titra_training.step_study import run_study
from titra_training.step_study.cohorts import tasks_at

DEMOS = {3: "mimic-iii-clinical-database-demo-1.4", 4: "mimic-iv-clinical-database-demo-2.2"}
MEDS_TASK = Path(__file__).parents[2] / "examples/meds-pressors.toml"
EQUIVALENTS = {"norepinephrine": 1, "epinephrine": 1, "dopamine": 0.01, "phenylephrine": 0.1}


@pytest.fixture(scope="module")
def imported(open_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("imported")

    def imported(version, task):
        if not (folder := root / f"{task}{version}").exists():
            import_mimic(version, open_data / DEMOS[version], folder, load_task(task))
        return folder

    return imported


@pytest.fixture(scope="module")
def meds(open_data, tmp_path_factory):
    """The MEDS demo, laid out in shards as MEDS 0.4 has it."""
    (shards := tmp_path_factory.mktemp("meds") / "data/train").mkdir(parents=True)
    for shard in (0, 1):
        duckdb.execute(f"""COPY (
            SELECT subject_id, time, code, value AS numeric_value
            FROM '{open_data}/mimic-iv-demo-meds/*.parquet' WHERE subject_id % 2 = {shard}
        ) TO '{shards}/{shard}.parquet'""")
    return shards.parents[1]


def check_trains_and_scores(cohort, folder, tmp_path):
    bundle = train(cohort, Options(preset="quick"), Registry(tmp_path / "registry"))
    assert "too small" in bundle.manifest.evidence.reasons[0]
    tally = scoring.score(bundle, folder, tmp_path / "scores.parquet")
    assert (tally.windows, tally.advised) == (len(cohort.windows), 0)


@pytest.mark.parametrize(
    ("version", "task", "counts"),
    [
        (3, "sepsis", [136, 129, 128, 94, 88, 85, 73, 65]),
        (4, "sepsis", [140, 128, 128, 85, 73, 73, 53, 50]),
        (3, "diuretics", [129, 92, 91, 65, 63]),
        (4, "diuretics", [275, 182, 182, 43, 34]),
    ],
)
def test_each_cohort_imports_trains_and_scores(imported, tmp_path, version, task, counts):
    cohort = read_cohort(load_task(task), imported(version, task))
    assert [rule.remaining for rule in cohort.ledger.attrition[:-1]] == counts
    check_trains_and_scores(cohort, imported(version, task), tmp_path)


def test_three_stays_traced_minute_by_minute_from_the_raw_rows(imported, open_data):
    icu, folder = open_data / DEMOS[4] / "icu", imported(4, "sepsis")
    cohort, stays = (
        read_cohort(load_task("sepsis"), folder),
        pd.read_parquet(folder / "stays.parquet"),
    )
    inputs = pd.read_csv(icu / "inputevents.csv.gz", parse_dates=["starttime", "endtime"])
    rates = duckdb.sql(f"FROM '{icu}/chartevents.csv.gz' WHERE itemid = 220045").df()
    factors = {int(item): f for name, f in EQUIVALENTS.items() for item in PRESSORS[name]}
    factors[222315] = 2.5 / 60
    most = np.add.reduceat(cohort.windows.doses[:, 1] > 0, cohort.windows.starts).argsort()[-3:]
    for number in most:
        stay = stays[stays.stay_id == int(cohort.stay_ids[number])].iloc[0]
        windows = cohort.windows.take(np.array([number]))
        minutes = pd.date_range(stay.start, periods=240 * len(windows) * 60, freq="s")
        fluid, pressor = np.zeros((2, len(minutes)))
        for row in inputs[inputs.stay_id == stay.stay_id].itertuples():
            running = (minutes >= row.starttime) & (minutes < row.endtime)
            if row.itemid in factors:
                pressor += running * row.rate * factors[row.itemid]
            elif (
                row.amountuom == "ml"
                and row.ordercategoryname[:2] not in ("08x", "13", "14", "15", "16")
                and "Non IV" not in row.ordercategoryname
            ):
                fluid += running * row.amount / (row.endtime - row.starttime).total_seconds()
        whole = len(windows) - int(cohort.cut_short[number])
        fluid, pressor = (each.reshape(len(windows), -1)[:whole] for each in (fluid, pressor))
        np.testing.assert_allclose(windows.doses[:whole], np.c_[fluid.sum(1), pressor.max(1)], 1e-3)
        own = rates[rates.stay_id == stay.stay_id]
        means = own.groupby((own.charttime - stay.start) // pd.Timedelta("4h")).valuenum.mean()
        traced = means.reindex(range(1, whole))
        column = list(cohort.task.columns).index("heart_rate")
        np.testing.assert_allclose(windows.values[1:whole, column], traced, 1e-5)


def test_a_real_stay_over_http_gets_what_score_wrote_for_every_window(imported, tmp_path):
    folder = imported(4, "sepsis")
    check_trains_and_scores(read_cohort(load_task("sepsis"), folder), folder, tmp_path)
    stays, events, scores = (
        pd.read_parquet(path)
        for path in (
            folder / "stays.parquet",
            folder / "events.parquet",
            tmp_path / "scores.parquet",
        )
    )
    stay = stays.loc[(stays.end - stays.start).idxmax()]
    own = events[events.stay_id == stay.stay_id].drop(columns="stay_id")
    body = {
        "stay_id": "real",
        "static": {"age": int(stay.age), "sex": stay.sex, "readmission": int(stay.readmission)},
        "start": f"{stay.start.isoformat()}Z",
        "eligible_from": f"{stay.eligible_from.isoformat()}Z",
        "treatments_recorded": True,
        "events": json.loads(
            own.to_json(orient="records", date_format="iso").replace('.000"', 'Z"')
        ),
    }
    with client_of(Registry(tmp_path / "registry")) as client:
        for row in scores[scores.stay_id == stay.stay_id].iloc[:-1].itertuples():
            now = f"{(stay.start + pd.Timedelta(hours=4 * row.window + 4)).isoformat()}Z"
            reply = client.post("/v1/models/sepsis/recommend", json=body | {"decision_time": now})
            answer = reply.json()
            assert " ".join(answer["defer_reasons"]) == row.defer_reasons
            assert answer["state"] == (None if np.isnan(row.state) else row.state)


def test_the_step_study_runs_on_the_demo_and_says_that_it_is_too_small(imported, tmp_path):
    tasks = tasks_at(load_task("sepsis"), ["4h", "8h"])
    study = run_study(tasks, imported(3, "sepsis"), Options("bcq", "quick"), tmp_path)
    assert "too small" in study.recommendation.finding


def test_meds_gives_the_tables_stays_outcomes_and_doses(meds, open_data, tmp_path):
    task, tables = load_task(MEDS_TASK), open_data / DEMOS[4]
    import_meds(meds, tmp_path / "data", task)
    cohort = read_cohort(task, tmp_path / "data")
    expected = duckdb.sql(f"""
        SELECT hospital_expire_flag, stay_id IN (
            SELECT stay_id FROM '{tables}/icu/inputevents.csv.gz' WHERE itemid = 221906)
        FROM '{tables}/icu/icustays.csv.gz' stays
        JOIN '{tables}/hosp/admissions.csv.gz' USING (hadm_id)
        ORDER BY stays.subject_id, intime""").fetchall()
    treated = np.logical_or.reduceat(cohort.windows.doses[:, 0] > 0, cohort.windows.starts)
    assert np.c_[cohort.adverse, treated].tolist() == [list(row) for row in expected]
    check_trains_and_scores(cohort, tmp_path / "data", tmp_path)


def test_a_meds_pattern_that_matches_nothing_is_refused(meds, tmp_path):
    task = parse_task(MEDS_TASK.read_text().replace("START//221906", "START//22190"))
    with pytest.raises(TaskError, match="no code in the dataset matches"):
        import_meds(meds, tmp_path / "data", task)
    assert not list(tmp_path.iterdir())


def test_an_import_never_writes_over_anything(open_data, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(DataError, match="new or empty folder"):
        import_mimic(4, open_data / DEMOS[4], tmp_path, load_task("sepsis"))
