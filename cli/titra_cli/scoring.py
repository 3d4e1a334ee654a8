"""`titra init` and `titra score`."""

from pathlib import Path
from typing import Annotated

import typer

from titra.errors import TaskError
from titra_cli import common

app = typer.Typer()


@app.command()
def init(
    data: common.DataArgument,
    out: Annotated[
        Path | None, typer.Option(help="Write this new file, not to the screen.")
    ] = None,
    outcome: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that says how a stay ended.")
    ] = None,
    treatment: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column or event code that is a dose. Repeatable."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="OURS=YOURS", help="Such as stay_id=visit. Repeatable."),
    ] = None,
    step: Annotated[str, typer.Option(help="The length of a window.")] = "4h",
) -> None:
    """Draft a commented task file from your tables."""
    from titra.data.drafting import draft_task
    from titra.data.survey import Hints

    if out and out.exists():
        raise TaskError(f"{out} exists already. Give the name of a new file.")
    if not all("=" in pair for pair in column or ()):
        raise TaskError("Write --column with Titra's name first, as in --column stay_id=visit")
    columns = dict(pair.split("=", 1) for pair in column or ())
    draft = draft_task(data, Hints(step, outcome, tuple(treatment or ()), columns))
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(draft.text, encoding="utf-8")
    else:
        typer.echo(draft.text.encode(), nl=False)
    tell = common.console(stderr=True)
    if draft.problem:
        tell.print(f"The data cannot be read with this draft yet. {draft.problem}", soft_wrap=True)
    first = f"Review the lines marked CHECK in {out}" if out else "Save this, review each CHECK"
    tell.print(f"{first}, then run: titra train {out or 'task.toml'} {data}", soft_wrap=True)


@app.command()
def score(
    model: common.ModelArgument,
    data: common.DataArgument,
    out: Annotated[Path, typer.Option(help="A .csv, .csv.gz or .parquet file to write.")],
    registry: common.RegistryOption = common.DEFAULT_REGISTRY,
    cluster: common.ClusterOption = None,
) -> None:
    """Write the model's decision after every window of every stay."""
    from titra import scoring
    from titra.registry import Registry

    bundle, tell = Registry(registry).load(model), common.console()
    with common.progress_bars() as progress:
        tally = scoring.score(bundle, data, out, cluster, progress)
    common.print_ledger(tell, tally.ledger)
    if tally.reasons:
        rows = [[reason, f"{count:,}"] for reason, count in tally.reasons.most_common()]
        common.print_table(tell, ["Reason to defer", "Windows"], rows)
    tell.print(
        f"{bundle.name}@{bundle.version} advised after {tally.advised:,} of {tally.windows:,} "
        f"windows, in {tally.stays:,} stays. Wrote {out}",
        soft_wrap=True,
    )
    if not bundle.manifest.evidence.supported:
        tell.print("The model is unsupported and always defers: `candidate` is what it withholds.")
    if bundle.manifest.simulated:
        tell.print("The model was trained on simulated data: it says nothing about real patients.")
