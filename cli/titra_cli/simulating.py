from pathlib import Path
from typing import Annotated, Literal

import typer

from titra_cli.common import SeedOption, console

app = typer.Typer()


@app.command()
def simulate(
    task: Annotated[Literal["sepsis", "diuretics"], typer.Argument(help="A built-in task.")],
    out: Annotated[Path, typer.Argument(help="The data folder to write.")],
    stays: Annotated[int, typer.Option(min=1, max=100_000, help="How many stays.")] = 5000,
    seed: SeedOption = 0,
    effect: Annotated[
        float, typer.Option(min=0, max=3, help="Scales what treatments do; 0 makes them inert.")
    ] = 1.0,
) -> None:
    """Write a cohort of simulated patients."""
    from titra_training.simulators import Simulation

    summary = Simulation(task, effect).write(out, stays, seed)
    console().print(
        f"Simulated {summary.stays:,} stays of {summary.patients:,} patients, with "
        f"{summary.events:,} events; {summary.adverse_rate:.1%} ended in death.\n"
        f"Next: titra train {task} {out}",
        soft_wrap=True,
    )
