"""`titra study`."""

from pathlib import Path
from typing import Annotated

import typer

from titra_cli import common
from titra_cli.study_steps import step_size

app = typer.Typer()
studies = typer.Typer(help="Ask how much a choice of method matters.", no_args_is_help=True)
app.add_typer(studies, name="study")
studies.command("step-size")(step_size)


@studies.command()
def ablation(
    task: common.TaskArgument,
    data: common.DataArgument,
    out: Annotated[Path, typer.Option(help="A folder for the results and the report.")],
    preset: common.PresetOption = "default",
    seed: common.SeedOption = 0,
    cluster: common.ClusterOption = None,
) -> None:
    """Remove each of PROP-RL's three elements, and report the worst case."""
    from titra import parallel
    from titra.data.folder import read_cohort
    from titra.taskfile import load_task
    from titra_training.pipeline import usable
    from titra_training.proprl.ablation import ablate
    from titra_training.proprl.settings import PRESETS
    from titra_training.report import ablation as report

    logged = usable(read_cohort(load_task(task), data))
    out.mkdir(parents=True, exist_ok=True)
    with parallel.cluster(cluster), common.progress_bars() as progress:
        study = ablate(logged, PRESETS[preset], seed, progress)
    report.write(study, out)
    console = common.console()
    common.print_table(console, list(report.SUMMARY_HEADER), report.summary_rows(study))
    console.print(report.finding(study))
    if study.simulated:
        console.print(common.SIMULATED)
    console.print(f"Results: {out / report.RESULTS}\nReport: {out / report.REPORT}", soft_wrap=True)
