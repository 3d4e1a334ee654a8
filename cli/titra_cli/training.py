"""`titra train` and `titra evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from titra_cli import common

if TYPE_CHECKING:
    from rich.console import Console

    from titra.bundle import Bundle
    from titra.evidence import Evidence
    from titra.task import Task
    from titra_training.options import Options

app = typer.Typer()


@app.command()
def train(
    task: common.TaskArgument,
    data: common.DataArgument,
    registry: common.RegistryOption = common.DEFAULT_REGISTRY,
    preset: common.PresetOption = "default",
    method: Annotated[
        Literal["tabular", "bcq"], typer.Option(help="A Q-table, or a deep Q-network.")
    ] = "tabular",
    step: Annotated[
        str | None, typer.Option(help="Decide this often, such as 2h, under a new model name.")
    ] = None,
    encoder: Annotated[
        Literal["feedforward", "gru"], typer.Option(help="The tabular method's encoder.")
    ] = "feedforward",
    alert_budget: common.BudgetOption = 0.4,
    ess_floor: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="For paper and bcq: the least ESS, as a share of stays."),
    ] = None,
    seed: common.SeedOption = 0,
    cluster: common.ClusterOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Learn a policy, weigh the evidence for it, and register it as a new version."""
    from titra import parallel
    from titra.taskfile import load_task
    from titra_training.options import Options

    chosen = load_task(task).with_step(step) if step else load_task(task)
    options = Options(method, preset, seed, alert_budget, encoder, ess_floor)
    with parallel.cluster(cluster):
        bundle = train_and_tell(chosen, data, registry, options, common.console(stderr=as_json))
    if as_json:
        print(_as_json(bundle, bundle.manifest.evidence, bundle.manifest.simulated))


@app.command()
def evaluate(
    model: common.ModelArgument,
    data: common.DataArgument,
    registry: common.RegistryOption = common.DEFAULT_REGISTRY,
    seed: common.SeedOption = 0,
    as_json: common.JsonOption = False,
) -> None:
    """Estimate a model's gain on another site's or a later year's patients."""
    from titra.data.folder import read_cohort
    from titra.registry import Registry
    from titra_training import pipeline

    bundle, out = Registry(registry).load(model), common.console(stderr=as_json)
    cohort = read_cohort(bundle.task, data)
    with common.progress_bars() as progress:
        evidence = pipeline.evaluate(bundle, cohort, seed, progress)
    common.print_ledger(out, cohort.ledger)
    out.print(f"{bundle.name}@{bundle.version} on {data}. Its own verdict does not change.")
    _print_evidence(out, evidence, cohort.simulated)
    if as_json:
        print(_as_json(bundle, evidence, cohort.simulated))


def train_and_tell(task: Task, data: Path, folder: Path, options: Options, out: Console) -> Bundle:
    from titra.bundle import REPORT
    from titra.data.folder import read_cohort
    from titra.registry import Registry
    from titra_training import pipeline

    registry = Registry(folder)
    with common.progress_bars() as progress:
        progress("Reading the data", 0, 1)
        cohort = read_cohort(task, data)
        progress("Reading the data", 1, 1)
        bundle = pipeline.train(cohort, options, registry, progress)
    common.print_ledger(out, cohort.ledger)
    model, status = f"{bundle.name}@{bundle.version}", common.standing(registry, bundle)
    out.print(f"{model} has {len(bundle.policy.table):,} states and {status}.")
    out.print(bundle.manifest.evidence.sentence())
    _print_evidence(out, bundle.manifest.evidence, cohort.simulated, headline=False)
    out.print(f"Report: {bundle.path / REPORT}", soft_wrap=True)
    return bundle


def _print_evidence(
    out: Console, evidence: Evidence, simulated: bool, headline: bool = True
) -> None:
    if headline:
        out.print(f"{evidence.verdict.capitalize()} here: the advice gives {evidence.finding()}.")
    for reason in evidence.reasons:
        out.print(f"- {reason}")
    out.print(
        f"The figure is {evidence.method}, from {evidence.patients:,} patients. "
        f"The policy has advice at {evidence.alert_share:.0%} of decisions."
    )
    if simulated:
        out.print(common.SIMULATED)


def _as_json(bundle: Bundle, evidence: Evidence, simulated: bool) -> str:
    model = {"name": bundle.name, "version": bundle.version, "path": str(bundle.path.resolve())}
    return json.dumps(model | {"simulated": simulated} | evidence.model_dump(mode="json"))
