"""Memory over a million requests, 500 connections at once, and replicas on one PostgreSQL."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks import common
from benchmarks.workload import REGISTRY, ROUTE, Stays, gru_model, written, wrk
from tests.service.processes import Postgres


def soak(bodies: Path, requests: int):
    database = f"sqlite:///{bodies.parent}/audit.db"
    with common.served(REGISTRY, database_url=database) as (url, process):
        done = 0.0
        while done < requests:
            rate = wrk(url + ROUTE, bodies, 500, 40 if requests > 10**5 else 5)
            done += rate.requests
            figures = done, rate.per_second, rate.errors, common.resident_mb(process.pid)
            yield [f"{figure:,.0f}" for figure in figures]


def replicas(bodies: Path, postgres: Postgres, count: int, seconds: int) -> list[object]:
    def used(processes: list[psutil.Process]) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in processes)

    database = postgres.new_database()
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        starting = (common.served(REGISTRY, database_url=database) for _ in range(count))
        urls, started = zip(*map(stack.enter_context, starting), strict=True)
        server, ours = psutil.Process(postgres.pid), [psutil.Process(p.pid) for p in started]
        before = used(ours), used([server, *server.children()])
        rates = list(pool.map(lambda url: wrk(url + ROUTE, bodies, 32, seconds), urls))
        after = used(ours), used([server, *server.children()])
    total = sum(rate.requests for rate in rates)
    costs = (f"{1e6 * (b - a) / total:.0f}" for a, b in zip(before, after, strict=True))
    return [count, f"{total / seconds:,.0f}", f"{sum(rate.errors for rate in rates):.0f}", *costs]


def main() -> None:
    quick = common.is_quick(__doc__)
    folder = common.scratch("endurance")
    short, bodies = (written(folder / str(n), Stays(gru_model(), 500, n).requests) for n in (1, 12))
    header = ["Requests so far", "Requests/s", "Errors", "MB"]
    common.table(header, soak(short, 30_000 if quick else 10**6))
    with tempfile.TemporaryDirectory() as folder:
        postgres = Postgres(max(Path("/usr/lib/postgresql").glob("*/bin")), folder)
        try:
            header = ["Replicas", "Requests/s", "Errors", "Titra, CPU µs each", "PostgreSQL's"]
            common.table(
                header, (replicas(bodies, postgres, n, 3 if quick else 10) for n in (1, 2))
            )
        finally:
            postgres.crash()
    common.scratch("endurance")


if __name__ == "__main__":
    main()
