"""A training run, from a cohort to a registered version."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import import_module
from importlib.metadata import version

from pydantic_core import to_jsonable_python

from titra.bundle import Bundle, Manifest, bundle_files
from titra.cohort import Cohort
from titra.errors import DataError
from titra.evidence import Evidence
from titra.ledger import SMALLEST_COUNT, Ledger, shown
from titra.registry import Registry
from titra_training.appraisal import appraise
from titra_training.examples import make_examples
from titra_training.leakage import check_leakage
from titra_training.logged import Logged
from titra_training.options import Learned, Options, Progress, one_thread, quietly
from titra_training.report import render
from titra_training.tables import with_gain

LIBRARIES = ("titra", "numpy", "scipy", "torch", "onnx", "onnxruntime", "duckdb")


def train(
    cohort: Cohort, options: Options, registry: Registry, progress: Progress = quietly
) -> Bundle:
    registry.check_meaning(cohort.task)
    logged = usable(cohort)
    learned = _learner(options)(logged, options, progress)
    progress("Writing the bundle and its report", 0, 1)
    bundle = publish(learned, logged, options, registry)
    progress("Writing the bundle and its report", 1, 1)
    return bundle


def evaluate(
    bundle: Bundle, cohort: Cohort, seed: int = 0, progress: Progress = quietly
) -> Evidence:
    """The evidence that other patients give for the bundle's advice, whatever its own verdict."""
    logged = usable(cohort)
    if logged.cohort.digest() == bundle.manifest.data_hash:
        raise DataError(
            f"{bundle.name}@{bundle.version} was trained on this data, which would flatter it. "
            "Evaluate it on another site's or a later year's patients."
        )
    return appraise(bundle.policy, logged, seed, progress)


def usable(cohort: Cohort) -> Logged:
    """The cohort's decisions, if they can teach or test anything at all."""
    logged = Logged.of(cohort)
    if logged.n_patients < SMALLEST_COUNT:
        lost = "; ".join(f"{e.rule}: {e.removed:,}" for e in cohort.ledger.attrition if e.removed)
        raise DataError(
            f"Only {logged.n_patients} patients have a known outcome and a decision, and Titra "
            f"needs at least {SMALLEST_COUNT}. Stays left out: {lost or 'none'}."
        )
    if not logged.known.any():
        raise DataError(
            f"No decision has a known dose of {' and '.join(cohort.task.treatments)}. "
            "Write 0 for none: an empty dose means that it is unknown."
        )
    check_leakage(logged)
    return logged


def publish(learned: Learned, logged: Logged, options: Options, registry: Registry) -> Bundle:
    """Register a learned policy as a new version, with its manifest and report."""
    cohort = logged.cohort
    with one_thread():
        policy = with_gain(learned.policy, logged, learned.evidence.gain)
    manifest = Manifest(
        created=datetime.now(UTC),
        method=options.method,
        preset=options.preset,
        seed=options.seed,
        settings=to_jsonable_python(asdict(options) | learned.settings),
        data_hash=cohort.digest(),
        simulated=cohort.simulated,
        libraries={name: version(name) for name in LIBRARIES},
        evidence=learned.evidence,
        attrition=_attrition(cohort.ledger),
        notes={reason: shown(count) for reason, count in cohort.ledger.notes.items()},
        examples=make_examples(policy),
    )
    return registry.add(
        logged.task, bundle_files(policy, manifest, render(policy, manifest, logged))
    )


def _learner(options: Options) -> Callable[[Logged, Options, Progress], Learned]:
    tabular = "proprl" if options.preset == "paper" else "shrunk"
    return import_module(f"titra_training.{'bcq' if options.method == 'bcq' else tabular}").learn


def _attrition(ledger: Ledger) -> list[dict[str, str]]:
    """Where a small count is hidden, the totals are rounded so that it cannot be worked out."""
    hides = any(0 < rule.removed < SMALLEST_COUNT for rule in ledger.attrition)

    def total(count: int) -> str:
        return f"about {round(count, -1):,}" if hides and count >= SMALLEST_COUNT else shown(count)

    return [
        {"rule": e.rule, "removed": shown(e.removed), "remaining": total(e.remaining)}
        for e in ledger.attrition
    ]
