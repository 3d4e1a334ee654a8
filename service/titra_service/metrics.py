"""Prometheus metrics. Labels come from routes and models, never from a request's text."""

from collections import Counter as Tally
from collections.abc import Mapping, Sequence
from functools import cache

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from titra.actions import NONE
from titra.decision import reason_names
from titra_service.catalog import Entry
from titra_service.store.decisions import Record

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = here = CollectorRegistry()
        ProcessCollector(registry=here)
        version = ["model", "version"]
        requests = Histogram(
            "titra_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            buckets=SECONDS,
            registry=here,
        )
        decisions = Counter(
            "titra_decisions", "Decisions recorded.", [*version, "outcome"], registry=here
        )
        reasons = Counter(
            "titra_defer_reasons", "Reasons for deferring.", [*version, "reason"], registry=here
        )
        self.requests, self._decisions = cache(requests.labels), cache(decisions.labels)
        self._reasons = cache(reasons.labels)
        self.feedback = Counter(
            "titra_feedback", "Feedback recorded.", [*version, "outcome"], registry=here
        )
        self.queue = Gauge("titra_queue_length", "Single requests waiting.", registry=here)
        self._store = Gauge("titra_audit_store_up", "Whether the store works.", registry=here)
        self._live = Gauge("titra_model_live", "The versions being served.", version, registry=here)
        self._problems = Gauge(
            "titra_model_problem", "Whether a model failed to load.", ["model"], registry=here
        )

    def render(self, entries: Mapping[str, Entry], store_is_well: bool) -> bytes:
        self._store.set(store_is_well)
        self._live.clear()
        for name, entry in entries.items():
            self._problems.labels(name).set(entry.problem is not None)
            if entry.live:
                self._live.labels(name, entry.live.bundle.version).set(1)
        return generate_latest(self.registry)

    def count(self, records: Sequence[Record]) -> None:
        tally = Tally([(r.model, r.version, r.action == NONE, r.reasons) for r in records])
        for (model, version, deferred, reasons), count in tally.items():
            self._decisions(model, version, "deferral" if deferred else "alert").inc(count)
            for reason in reason_names(reasons):
                self._reasons(model, version, reason).inc(count)
