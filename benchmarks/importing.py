"""`titra import mimic4` on the demo, repeated under new ids up to 75 million chart rows."""

import subprocess
from pathlib import Path

import duckdb

from benchmarks import common
from titra_training.importers.mimic.files import TABLES

DEMO = common.DATA / "mimic-iv-clinical-database-demo-2.2"
IDS, CHART_ROWS = ("subject_id", "hadm_id", "stay_id"), 668_862


def repeated(copies: int) -> Path:
    folder = common.scratch("importing")
    for file in DEMO.glob("*/*.csv.gz"):
        if file.name.removesuffix(".csv.gz") in TABLES:
            plain = folder / "source" / file.parent.name / file.stem
            plain.parent.mkdir(parents=True, exist_ok=True)
            rows = duckdb.read_csv(str(file), all_varchar=True, quotechar='"').to_arrow_table()
            ids = [f"{n}::BIGINT + copy * 10000000 AS {n}" for n in IDS if n in rows.column_names]
            ids += ["emar_id || '-' || copy AS emar_id"] * ("emar_id" in rows.column_names)
            query = f"SELECT rows.* REPLACE ({', '.join(ids)}) FROM range({copies}) t(copy), rows"
            duckdb.execute("SET preserve_insertion_order = false")
            duckdb.execute(f"COPY ({query if ids else 'FROM rows'}) TO '{plain}'")
            subprocess.run(["gzip", "-1", plain], check=True)
    return folder


def timed(copies: int) -> list[str]:
    folder = repeated(copies)
    command = common.titra(
        "import", "mimic4", folder / "source", folder / "out", "--task", "sepsis"
    )
    usage = common.measure(command)
    assert f"Wrote {50 * copies:,} stays" in usage.output
    return [f"{copies * CHART_ROWS:,}", f"{usage.wall:.1f}", f"{usage.peak_mb:,.0f}"]


def main() -> None:
    sizes = [1, 3] if common.is_quick(__doc__) else [1, 11, 113]
    common.table(["Chart rows", "Seconds", "Peak MB"], map(timed, sizes))
    common.scratch("importing")


if __name__ == "__main__":
    main()
