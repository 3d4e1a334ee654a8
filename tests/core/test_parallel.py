import os
import signal
import time
from functools import partial
from math import factorial

import numpy as np
import pytest
from distributed import LocalCluster

from titra import parallel, scoring
from titra.data.folder import read_cohort
from titra.taskfile import load_task
from titra_training.options import Options
from titra_training.pipeline import train
from titra_training.simulators import Simulation


@pytest.fixture(scope="module")
def address():
    """A real scheduler and two worker processes."""
    only_here = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **only_here) as cluster:
        yield cluster.scheduler_address


def test_results_keep_their_order():
    assert list(parallel.run_jobs(factorial, range(6))) == [1, 1, 2, 6, 24, 120]


def test_a_worker_killed_in_mid_run_loses_no_result(address, tmp_path):
    def square(marker, number):
        if number == 3 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.01)
        return number**2

    with parallel.cluster(address):
        squares = list(parallel.run_jobs(partial(square, tmp_path / "killed"), range(12)))
    assert (tmp_path / "killed").exists()
    assert squares == [number**2 for number in range(12)]


def test_training_and_scoring_on_a_cluster_give_the_local_results(address, registry, tmp_path):
    Simulation("diuretics").write(data := tmp_path / "data", 300)

    def run(address, out):
        with parallel.cluster(address):
            cohort = read_cohort(load_task("diuretics"), data)
            bundle = train(cohort, Options(preset="quick"), registry)
        scoring.score(registry.load("diuretics"), data, out, address)
        return bundle.manifest.evidence, out.read_bytes()

    assert run(None, tmp_path / "here.csv") == run(address, tmp_path / "there.csv")


def test_a_job_on_another_core_may_change_its_large_array(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    given = np.ones(500_000)
    found = parallel.run_jobs(partial(np.nan_to_num, copy=False), [given, given])
    assert [array.sum() for array in found] == [500_000, 500_000]
