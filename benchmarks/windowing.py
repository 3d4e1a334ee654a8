"""Events to windows: Titra beside plain pandas, from the same files to the same table."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import common
from benchmarks.peers import pandas_windowing
from titra.data.folder import read_cohort
from titra.taskfile import load_task
from titra_training.simulators import Simulation


def timed(call: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - wall, time.process_time() - cpu


def compare(stays: int, rounds: int) -> list[object]:
    task, folder = load_task("sepsis"), common.scratch("windowing")
    Simulation("sepsis").write(folder, stays, 0)
    ours = partial(read_cohort, task, folder)
    theirs = partial(pandas_windowing.read_windows, task, folder)
    windows = ours().windows
    np.testing.assert_allclose(np.c_[windows.values, windows.doses], theirs(), 1e-5, 1e-5)
    times = np.median([[timed(ours), timed(theirs)] for _ in range(rounds)], axis=0)
    cells = [f"{wall:.2f} ({cpu:.2f})" for wall, cpu in times]
    wall, cpu = times[1] / times[0]
    return [f"{stays:,}", f"{len(windows):,}", *cells, f"{wall:.1f} ({cpu:.1f})"]


def main() -> None:
    sizes = [2_000] if common.is_quick(__doc__) else [200, 2_000, 20_000]
    header = ["Stays", "Windows", "Titra, s (CPU s)", "pandas, s (CPU s)", "Times as fast (by CPU)"]
    common.table(header, [compare(stays, rounds=3) for stays in sizes])


if __name__ == "__main__":
    main()
