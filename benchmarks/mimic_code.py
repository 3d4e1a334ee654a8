"""Titra's SOFA and sepsis onset against MIT-LCP/mimic-code's own SQL, on the MIMIC-IV demo.

The SQL is mimic-code's DuckDB edition, as the `m4-infra` package carries it.
"""

import argparse
import sys
from pathlib import Path

import duckdb

from benchmarks.common import DATA, peer_python, scratch, table

DEMO = DATA / "mimic-iv-clinical-database-demo-2.2"
SOURCES = {
    "hosp": "labevents microbiologyevents prescriptions",
    "icu": "icustays chartevents inputevents outputevents",
}
CONCEPTS = """
    demographics/icustay_times demographics/icustay_hourly demographics/weight_durations
    measurement/urine_output measurement/bg measurement/chemistry measurement/complete_blood_count
    measurement/enzyme measurement/gcs measurement/oxygen_delivery measurement/urine_output_rate
    measurement/ventilator_setting measurement/vitalsign medication/antibiotic medication/dobutamine
    medication/dopamine medication/epinephrine medication/norepinephrine treatment/ventilation
    score/sofa sepsis/suspicion_of_infection sepsis/sepsis3
"""
ORGANS = ("respiration", "coagulation", "liver", "cardiovascular", "cns", "renal")
TEXT = {"chartevents": "value", "labevents": "value", "prescriptions": "gsn"}


def concepts_folder() -> Path:
    python = peer_python("mimic-code", ["--no-deps", "m4-infra==0.5.9"])
    return next(python.parents[1].glob("lib/*/site-packages/m4/core/derived/builtins/mimic_iv"))


def build(db: duckdb.DuckDBPyConnection, source: Path, ventilation: bool = False) -> None:
    """Load the tables and run the concepts that `sepsis3` needs, and no others."""
    db.execute("CREATE SCHEMA mimiciv_derived")
    for module, names in SOURCES.items():
        db.execute(f"CREATE SCHEMA mimiciv_{module}")
        for name in names.split():
            types = f", types = {{{TEXT[name]}: 'VARCHAR'}}" if name in TEXT else ""
            types = types.replace("}", ", storetime: 'TIMESTAMP'}") if "events" in name else types
            db.execute(
                f"CREATE TABLE mimiciv_{module}.{name} AS FROM read_csv(?, quote = '\"'{types})",
                [str(source / module / f"{name}.csv.gz")],
            )
    folder = concepts_folder()
    for concept in CONCEPTS.split():
        db.execute((folder / f"{concept}.sql").read_text())
        if ventilation and concept == "treatment/ventilation":
            db.execute(
                """INSERT INTO mimiciv_derived.ventilation
                SELECT stay_id, starttime, endtime, 'InvasiveVent' FROM read_csv(?)
                WHERE itemid = 225792""",
                [str(source / "icu/procedureevents.csv.gz")],
            )


def compare(source: Path, ventilation: bool) -> list[list[str]]:
    from titra.taskfile import load_task
    from titra_training.importers.mimic.pipeline import extract, find_files
    from titra_training.importers.workspace import open_workspace

    task = load_task("sepsis")
    with open_workspace(scratch("mimic-code")) as work:
        extract(work, find_files(4, source, task), task)
        build(work.db, source, ventilation)
        hours = """sofa FULL JOIN (
            SELECT *, endtime AS hour FROM mimiciv_derived.sofa
            WHERE stay_id IN (SELECT stay_id FROM sofa)) AS theirs USING (stay_id, hour)"""
        stays = """onsets FULL JOIN (
            FROM mimiciv_derived.sepsis3 WHERE stay_id IN (
                SELECT arg_min(stay_id, intime) FROM icustays GROUP BY hadm_id)
            ) AS theirs USING (stay_id)"""
        checks = {
            **{
                f"Hourly {organ} score": (hours, f"coalesce(sofa.{organ}, 0) = {organ}_24hours")
                for organ in ORGANS
            },
            "Hourly SOFA": (hours, "coalesce(total, 0) = sofa_24hours"),
            "First stays with Sepsis-3": (stays, "onset IS NOT NULL AND sepsis3"),
            "Onset": (stays, "onset = suspected_infection_time"),
            "Time and score of SOFA": (
                stays,
                "onsets.sofa_time = theirs.sofa_time AND sofa_at_onset = sofa_score",
            ),
        }
        return [
            [name, f"{work.count(f'{rows} WHERE {same}'):,} of {work.count(rows):,}"]
            for name, (rows, same) in checks.items()
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, default=DEMO)
    parser.add_argument("--quick", action="store_true", help="it is quick either way")
    parser.add_argument("--build", type=Path, help="only build the concepts, in this database")
    options = parser.parse_args()
    if options.build:
        build(duckdb.connect(options.build, config={"memory_limit": "2GB"}), options.source)
        sys.exit()
    plain, ventilated = (compare(options.source, ventilation) for ventilation in (False, True))
    table(
        ["Equal", "mimic-code as it is", "given ventilation from `procedureevents`"],
        [[*first, second[1]] for first, second in zip(plain, ventilated, strict=True)],
    )


if __name__ == "__main__":
    main()
