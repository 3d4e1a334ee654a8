"""A study's policy as a version in the registry."""

from itertools import product

from titra.bundle import Bundle
from titra.errors import RegistryError
from titra.registry import Registry
from titra.task import Task
from titra_training.bcq import learned
from titra_training.bcq.settings import MASKS
from titra_training.options import one_thread
from titra_training.pipeline import publish
from titra_training.step_study.findings import Study, policy_name

RECOMMENDED = "recommended"


def check(names: list[str], tasks: list[Task], registry: Registry) -> None:
    """Refuse now what could not be registered after hours of work."""
    steps = [task.step for task in tasks]
    known = {RECOMMENDED, *steps, *(policy_name(*cell) for cell in product(MASKS, steps, steps))}
    if unknown := [name for name in names if name not in known]:
        raise RegistryError(
            f"The study has no policy `{unknown[0]}`. Give `{RECOMMENDED}`, a step "
            f"({', '.join(steps)}), or a row such as {policy_name(MASKS[0], *steps[:2])}."
        )
    for task in tasks if names else ():
        registry.check_meaning(task)


def register(study: Study, name: str, registry: Registry) -> Bundle:
    if name == RECOMMENDED and not (name := study.recommendation.step or ""):
        raise RegistryError(
            "The study recommends no step, so nothing was registered. To choose one yourself, "
            f"run it again with --register {[*study.steps][-1]}; the finished work is kept."
        )
    cell = (study.best | {cell.selection.name: cell for cell in study.cells})[name]
    step, candidate = study.steps[cell.selection.policy_step], cell.selection.candidate
    fitted, options = step.fitted, study.options
    with one_thread():
        estimates = fitted.test.estimates(fitted.test_advice(candidate), options.seed)
    version = learned(fitted, candidate, cell.served.evidence, estimates)
    return publish(version, step.data.logged, options, registry)
