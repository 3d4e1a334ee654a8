"""Arguments and printing that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from rich.console import Console

    from titra.bundle import Bundle
    from titra.ledger import Ledger
    from titra.registry import Registry

DEFAULT_REGISTRY = Path("models/registry")
SIMULATED = "The data is simulated: this says nothing about real patients."

TaskArgument = Annotated[str, typer.Argument(help="sepsis, diuretics, or the path of a task file.")]
DataArgument = Annotated[Path, typer.Argument(help="A folder with windows, or stays and events.")]
ModelArgument = Annotated[str, typer.Argument(help="NAME for the live version, or NAME@VERSION.")]
RegistryOption = Annotated[Path, typer.Option(envvar="TITRA_REGISTRY", help="The models' folder.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31, help="Same seed, same result.")]
PresetOption = Annotated[Literal["quick", "default", "paper"], typer.Option(help="How to learn.")]
ClusterOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", envvar="TITRA_CLUSTER", help="Run on this Dask scheduler."),
]
BudgetOption = Annotated[
    float, typer.Option(min=0.01, max=1, help="The largest share of decisions that may alert.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def console(stderr: bool = False) -> Console:
    """A console that prints users' text as it is."""
    from rich.console import Console

    out = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not out.is_terminal:
        out.width = 120
    return out


def print_table(out: Console, header: list[str], rows: list[list[str]]) -> None:
    from rich import box
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    out.print(table)


def standing(registry: Registry, bundle: Bundle) -> str:
    """What became of a new version, as the end of a sentence."""
    if registry.pointer(bundle.name).live == bundle.version:
        return "is live"
    return f"waits for `titra models promote {bundle.name}@{bundle.version}`"


def print_ledger(out: Console, ledger: Ledger) -> None:
    """The attrition table, then what was set aside or could not be mapped."""
    if ledger.attrition:
        rows = [[e.rule, f"{e.removed:,}", f"{e.remaining:,}"] for e in ledger.attrition]
        print_table(out, ["Rule", "Removed", "Remaining"], rows)
    if ledger.notes:
        rows = [[reason, f"{count:,}"] for reason, count in ledger.notes.items()]
        print_table(out, ["Set aside, changed or unmapped", "Count"], rows)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """One bar per stage, on standard error."""
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console(stderr=True)) as bars:
        stages: dict[str, progress.TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage)
            bars.update(stages[stage], completed=done, total=total)

        yield report
