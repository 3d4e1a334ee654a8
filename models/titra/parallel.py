"""Independent jobs on this machine's cores or on a Dask cluster, through one call."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import joblib

from titra.errors import TitraError

PATIENCE = 20.0
"""Seconds to wait for a scheduler to answer, or for it to have a worker."""

_client: ContextVar[Any] = ContextVar("client", default=None)


class ClusterError(TitraError):
    """A Dask cluster cannot be reached, or cannot finish a job."""


def run_jobs[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[Result]:
    """Each job's result, in the jobs' order, taking only a few jobs ahead from `jobs`.

    They run on the `cluster` in force, else on this machine's cores, which LOKY_MAX_CPU_COUNT
    limits. A job may be run twice if its worker dies. Jobs that a job starts run one by one.
    """
    calls = (partial(function, job) for job in jobs)
    if (client := _client.get()) is not None:
        yield from _on_cluster(client, calls)
    else:
        # Large arrays are shared as copy-on-write, so a job may change them as it could anywhere.
        parallel = joblib.Parallel(n_jobs=-1, return_as="generator", mmap_mode="c")
        yield from parallel(joblib.delayed(_alone)(call) for call in calls)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Within this block, send jobs to the Dask scheduler at `address`, if there is one."""
    if not address:
        yield
        return
    try:
        import dask.config
        from distributed import Client
    except ModuleNotFoundError:
        raise ClusterError(
            '--cluster needs the `cluster` extra: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(f"Cannot connect to a Dask scheduler at {address}: {error}") from None
    token = _client.set(client)
    try:
        with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            yield
    finally:
        _client.reset(token)


def _alone[Result](call: Callable[[], Result]) -> Result:
    with joblib.parallel_config(backend="sequential"):
        return call()


def _on_cluster[Result](client: Any, calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """Each call travels with its data, which the scheduler keeps until the result is fetched.

    joblib's own Dask backend leaves the data with a worker, and it is lost if that worker dies.
    """
    waiting: deque[Any] = deque()
    for call in calls:
        waiting.append(client.submit(_alone, call, pure=False))
        if len(waiting) > 2 * max(1, sum(client.nthreads().values())):
            yield _result(client, waiting.popleft())
    while waiting:
        yield _result(client, waiting.popleft())


def _result(client: Any, future: Any) -> Any:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        while True:
            try:
                future.exception(timeout=1)
                break
            except TimeoutError:
                client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        raise ClusterError(f"The Dask cluster has had no worker for {PATIENCE:g} s.") from None
    except CancelledError, OSError:
        raise ClusterError("The connection to the Dask scheduler was lost.") from None
    try:
        return future.result()
    except KilledWorker:
        raise ClusterError("A job ended several Dask workers: give them more memory.") from None
