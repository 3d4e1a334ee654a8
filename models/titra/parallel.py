"""Independent jobs on this machine's cores or on a Dask cluster, through one call."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import joblib

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_jobs(function: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Each job's result, in the jobs' order. LOKY_MAX_CPU_COUNT limits the cores used."""
    parallel = joblib.Parallel(n_jobs=-1, return_as="generator")
    yield from parallel(joblib.delayed(function)(job) for job in jobs)
