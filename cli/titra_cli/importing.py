"""`titra import`: published datasets to a folder of stays and events."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from titra_cli.common import console, print_ledger, progress_bars

if TYPE_CHECKING:
    from titra.ledger import Ledger

app = typer.Typer()
sources = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(sources, name="import", help="Turn MIMIC, MEDS or FHIR files into a data folder.")

Source = Annotated[Path, typer.Argument(help="The dataset's folder.")]
Out = Annotated[Path, typer.Argument(help="A new or empty folder.")]
TaskOption = Annotated[
    str, typer.Option("--task", help="sepsis, diuretics, or the path of a task file.")
]


@sources.command()
def mimic3(source: Source, out: Out, task: TaskOption) -> None:
    """MIMIC-III, CareVue and MetaVision, as PhysioNet ships it."""
    _mimic(3, source, out, task)


@sources.command()
def mimic4(source: Source, out: Out, task: TaskOption) -> None:
    """MIMIC-IV, as PhysioNet ships it."""
    _mimic(4, source, out, task)


@sources.command()
def meds(source: Source, out: Out, task: TaskOption) -> None:
    """A MEDS 0.4 dataset. The task needs a [meds] section."""
    from titra.taskfile import load_task
    from titra_training.importers.meds import import_meds

    _report(import_meds(source, out, load_task(task)), out, task)


@sources.command()
def fhir(
    source: Source,
    out: Out,
    task: TaskOption,
    code_map: Annotated[Path | None, typer.Option(help="The site's further codes.")] = None,
) -> None:
    """A FHIR R4 bulk export."""
    from titra.fhir.bulk import import_fhir
    from titra.taskfile import load_task

    _report(import_fhir(source, out, load_task(task), code_map), out, task)


def _mimic(version: Literal[3, 4], source: Path, out: Path, task: str) -> None:
    from titra.taskfile import load_task
    from titra_training.importers.mimic import import_mimic

    loaded = load_task(task)
    with progress_bars() as progress:
        ledger = import_mimic(version, source, out, loaded, progress)
    _report(ledger, out, task)


def _report(ledger: Ledger, out: Path, task: str) -> None:
    import shlex

    print_ledger(console(), ledger)
    stays = f"{ledger.attrition[-1].remaining:,} stays" if ledger.attrition else "the stays"
    print(f"Wrote {stays} to {out}. Next: {shlex.join(['titra', 'train', task, str(out)])}")
