"""`titra study step-size`."""

from pathlib import Path
from typing import Annotated

import typer

from titra_cli import common


def step_size(
    task: common.TaskArgument,
    data: Annotated[Path, typer.Argument(help="A folder with stays and events.")],
    out: Annotated[Path, typer.Option(help="A folder for the results. A rerun resumes from it.")],
    preset: common.PresetOption = "default",
    steps: Annotated[str, typer.Option(help="The steps to compare.")] = "1h,2h,4h,8h",
    alert_budget: common.BudgetOption = 0.4,
    ess_floor: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The ESS cutoff, as a share of the validation stays."),
    ] = None,
    register: Annotated[
        list[str] | None,
        typer.Option(
            metavar="POLICY",
            help="Register `recommended`, a step such as 2h, or a row such as knn-2h-on-4h.",
        ),
    ] = None,
    registry: common.RegistryOption = common.DEFAULT_REGISTRY,
    seed: common.SeedOption = 0,
    cluster: common.ClusterOption = None,
) -> None:
    """Learn deep BCQ policies at several steps, and ask how often to decide."""
    from titra import parallel
    from titra.registry import Registry
    from titra.taskfile import load_task
    from titra_training.options import Options
    from titra_training.step_study import registering, report, results, run_study
    from titra_training.step_study.cohorts import tasks_at

    tasks, models = tasks_at(load_task(task), steps.split(",")), Registry(registry)
    registering.check(register or [], tasks, models)
    options = Options("bcq", preset, seed, alert_budget, "gru", ess_floor)
    with parallel.cluster(cluster), common.progress_bars() as progress:
        study = run_study(tasks, data, options, out, progress)
    paths = results.write(study, out), report.write(study, out)
    console = common.console()
    common.print_table(console, *report.summary(study))
    console.print(study.recommendation.finding)
    if study.simulated:
        console.print(common.SIMULATED)
    console.print(f"Results: {paths[0]}\nReport: {paths[1]}", soft_wrap=True)
    for name in register or []:
        bundle = registering.register(study, name, models)
        model, status = f"{bundle.name}@{bundle.version}", common.standing(models, bundle)
        console.print(f"Registered {name} as {model}, which {status}.", soft_wrap=True)
        console.print(bundle.manifest.evidence.sentence())
