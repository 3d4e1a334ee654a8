"""Deep batch-constrained Q-learning on a GRU's states, as in the study of time-step size."""

from dataclasses import asdict
from typing import Any

from pydantic_core import to_jsonable_python

from titra.evidence import Evidence
from titra.ledger import SMALLEST_COUNT
from titra_training.appraisal import appraise
from titra_training.bcq.evaluation import Estimates
from titra_training.bcq.fitting import Fitted, Parts, fit, split
from titra_training.bcq.settings import PRESETS
from titra_training.checkpoints import Checkpoints
from titra_training.logged import Logged
from titra_training.options import Learned, Options, Progress, one_thread

TOPIC = "bcq"


def learn(logged: Logged, options: Options, progress: Progress) -> Learned:
    parts, checkpoints = Parts.of(logged, split(logged, options.seed)), Checkpoints(None, progress)
    fitted = fit(parts, options, PRESETS[options.preset], checkpoints)
    with one_thread():
        chosen = fitted.choose(options.ess_floor)
        estimates = checkpoints.keep(
            "Estimating by WIS and FQE",
            "estimates",
            Estimates,
            lambda: fitted.test.estimates(fitted.test_advice(chosen), options.seed),
        )
    evidence = appraise(fitted.policy(chosen), parts.test, options.seed, progress)
    return learned(fitted, chosen, evidence, estimates)


def learned(fitted: Fitted, chosen: int, evidence: Evidence, estimates: Estimates) -> Learned:
    """The candidate as a version, with how it was chosen and what the paper's estimators say."""
    candidate, test = fitted.candidates[chosen], fitted.test.logged
    networks = candidate.head.networks
    selected = {name: getattr(networks, name) for name in ("mask", "threshold", "seed", "updates")}
    found: dict[str, Any] = {
        "candidates": len(fitted.candidates),
        "encoder": fitted.encoders.trials[0],
        "knn": {"k": fitted.cloning.trials[0].k, "metric": fitted.cloning.trials[0].metric},
    }
    if min(test.good.sum(), test.cohort.adverse.sum()) >= SMALLEST_COUNT:
        found["knn"] |= {"validation": fitted.cloning.validation}
        found["validation"] = fitted.validation.point(candidate.advice, candidate.gain)
        found["test"] = {"clinicians": test.returns.mean(), **asdict(estimates)}
    details = evidence.details | {TOPIC: to_jsonable_python(found)}
    settings = asdict(fitted.test.settings) | {"selected": selected}
    return Learned(
        fitted.policy(chosen), evidence.model_copy(update={"details": details}), settings
    )
