"""Each way of asking the service, on small, usual and ten-times inputs, one call at a time."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np

from benchmarks import common
from benchmarks.workload import AUTH, REGISTRY, ROUTE, Stays, gru_model
from titra.bundle import Bundle
from titra.fhir.codes import Vocabulary
from titra_service.batch.formats import ARROW, CSV, JSON, NDJSON, PARQUET
from titra_service.cds.sample import sample_call
from titra_service.cds.settings import CdsSettings

FORMS = {"JSON": JSON, "NDJSON": NDJSON, "Arrow": ARROW, "Parquet": PARQUET, "CSV": CSV}
Case = tuple[str, str, str, list[bytes]]
"""A name, a path, a media type, and bodies of each size."""


def events(bundle: Bundle, count: int) -> dict:
    (stay,), start = Stays(bundle, 1).requests, datetime(2026, 1, 5, tzinfo=UTC)
    values = list(stay.pop("windows")[0]["features"].items()) * count
    times = [(start + timedelta(hours=48 * n / count)).isoformat() for n in range(count + 1)]
    rows = [{"time": t, "code": c, "value": v} for t, (c, v) in zip(times, values, strict=False)]
    span = {"start": times[0], "decision_time": times[-1], "treatments_recorded": True}
    return stay | span | {"events": rows[:count]}


def hook(bundle: Bundle, count: int) -> dict:
    """Each observation is repeated at later seconds until the call holds `count` resources."""
    (stay,) = Stays(bundle, 1, 4).requests
    call = sample_call(Vocabulary(bundle.task, None), stay, CdsSettings(), datetime.now(UTC))
    page = call["prefetch"]["observations"]
    seen, page["entry"], page["total"] = page["entry"], [], count
    for number in range(count):
        later, place = divmod(number, len(seen))
        first = seen[place]["resource"]
        time = datetime.fromisoformat(first["effectiveDateTime"]) + timedelta(seconds=later)
        copy = first | {"id": str(number), "effectiveDateTime": time.isoformat()}
        page["entry"].append({"resource": copy})
    return call


def cases(bundle: Bundle) -> Iterator[Case]:
    def encoded(bodies: Iterator[dict]) -> list[bytes]:
        return [json.dumps(body).encode() for body in bodies]

    singles = encoded(Stays(bundle, 1, windows).requests[0] for windows in (1, 12, 120))
    yield "Single: 1, 12, 120 windows", ROUTE, JSON, singles
    yield "Events: 50, 500, 5,000", ROUTE, JSON, encoded(events(bundle, n) for n in (50, 500, 5000))
    calls = encoded(hook(bundle, count) for count in (200, 2000, 20_000))
    yield "CDS Hooks: 200, 2,000, 20,000 resources", "/cds-services/sepsis", JSON, calls
    batches = [Stays(bundle, count) for count in (100, 1000, 10_000)]
    for name, form in FORMS.items():
        bodies = [stays.body(form) for stays in batches]
        yield f"{name} batch: 100, 1,000, 10,000 stays", f"{ROUTE}/batch", form, bodies


def timed(case: Case, seconds: float) -> list[str]:
    name, path, form, bodies = case
    database, cells = f"sqlite:///{common.scratch('interfaces')}/audit.db", []
    with (
        common.served(REGISTRY, database_url=database) as (url, process),
        httpx.Client(headers=AUTH | {"Content-Type": form}, timeout=60, trust_env=False) as client,
    ):
        for body in bodies:
            times: list[float] = []
            while len(times) < 4 or sum(times) < seconds:
                start = time.perf_counter()
                reply = client.post(url + path, content=body).raise_for_status()
                times.append(time.perf_counter() - start)
                assert "outside" not in reply.headers.get("titra-outcome", "")
            cells.append(f"{1000 * np.median(times[1:]):,.1f}")
        return [name, *cells, f"{common.peak_mb(process.pid):.0f}"]


@common.awake()
def main() -> None:
    seconds = 0 if common.is_quick(__doc__) else 1
    header = ["Interface", "Small, ms", "Usual, ms", "Ten times, ms", "Peak MB"]
    common.table(header, (timed(case, seconds) for case in cases(gru_model())))


if __name__ == "__main__":
    main()
