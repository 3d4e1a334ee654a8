"""The commands: start-up, `score` and `train`, with time and peak memory."""

import compileall
import time
from collections.abc import Iterator
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks import common
from benchmarks.workload import REGISTRY, Stays, gru_model
from benchmarks.worlds import judge, world


def row(name: str, usage: common.Usage) -> list[str]:
    return [name, f"{usage.wall:.2f}", f"{usage.peak_mb:,.0f}"]


def ready() -> tuple[float, float]:
    start = time.perf_counter()
    with common.served(REGISTRY) as (_, process):
        return time.perf_counter() - start, common.resident_mb(process.pid)


def scoring(windows: int) -> list[str]:
    folder, block = common.scratch("score"), Stays(gru_model(), 5000, 20).table
    with pa.parquet.ParquetWriter(folder / "windows.parquet", block.schema) as file:
        for first in range(0, windows, len(block)):
            ids = pa.array((first + np.arange(len(block))) // 20)
            file.write_table(block.set_column(0, "stay_id", ids))
    options = "--registry", REGISTRY, "--out", folder / "scores.parquet"
    usage = common.measure(common.titra("score", "sepsis", folder, *options))
    return row(f"`titra score`, GRU model, {windows:,} windows", usage)


def training(stays: int) -> list[str]:
    folder = common.scratch("train")
    judge().write_cohort(world("icu-sepsis"), "icu-sepsis", folder, stays, 900)
    command = common.titra("train", folder / "task.toml", folder, "--registry", folder / "registry")
    return row(f"`titra train`, icu-sepsis, {stays:,} stays", common.measure(command))


def rows(quick: bool) -> Iterator[list[str]]:
    gru_model()
    for folder in ("models", "training", "service", "cli"):  # as an installed wheel has them
        compileall.compile_dir(common.ROOT / folder, quiet=1)
    helps = sorted((common.measure(common.titra("--help")) for _ in range(7)), key=lambda u: u.wall)
    yield row("`titra --help`", helps[3])
    seconds, size = map(median, zip(*(ready() for _ in range(7)), strict=True))
    yield ["`titra serve`, until ready", f"{seconds:.2f}", f"{size:.0f}"]
    yield row("`titra demo`, without serving", common.measure(common.titra("demo", "--no-serve")))
    yield from map(scoring, [10**5] if quick else [10**5, 10**6, 10**7])
    yield from map(training, [1838] if quick else [1838, 18_377])


def main() -> None:
    common.table(["Command", "Seconds", "Peak MB"], rows(common.is_quick(__doc__)))


if __name__ == "__main__":
    main()
