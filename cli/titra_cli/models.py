"""Looking at the registry, and changing what is served. A running service follows by itself."""

import json
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from titra.errors import BundleError, RegistryError
from titra_cli.common import (
    DEFAULT_REGISTRY,
    JsonOption,
    ModelArgument,
    RegistryOption,
    console,
    print_table,
)

if TYPE_CHECKING:
    from pathlib import Path

    from titra.bundle import Bundle
    from titra.registry import Pointer, Registry

app = typer.Typer()
models = typer.Typer(help="List, verify, promote and roll back models.", no_args_is_help=True)
app.add_typer(models, name="models")

NameArgument = Annotated[str, typer.Argument(help="The model's name.")]


@models.command("list")
def list_models(registry: RegistryOption = DEFAULT_REGISTRY, as_json: JsonOption = False) -> None:
    """Every version of every model."""
    found = _open(registry)
    rows = [_summary(found, name, v) for name in found.names() for v in found.versions(name)]
    if as_json:
        print(json.dumps({"models": rows}))
    elif rows:
        cells = [[row["name"], row["version"], row["status"], *_brief(row)] for row in rows]
        header = ["Model", "Version", "Status", "Verdict", "Gain (95%)", "Trained", "Data"]
        print_table(console(), header, cells)
    else:
        print(f"There are no models in {registry}. `titra train` makes one.")


@models.command()
def show(
    model: ModelArgument, registry: RegistryOption = DEFAULT_REGISTRY, as_json: JsonOption = False
) -> None:
    """One version: its evidence, its inputs, and the model's history."""
    found = _open(registry)
    bundle = found.load(model)
    history, row = found.history(bundle.name), _summary(found, bundle.name, bundle.version)
    if as_json:
        parts = {"manifest": bundle.manifest, "task": bundle.task}
        row |= {name: part.model_dump(mode="json") for name, part in parts.items()}
        print(json.dumps(row | {"history": [change.model_dump(mode="json") for change in history]}))
        return
    print(*_described(bundle, row["status"]), sep="\n")
    changes = [
        [f"{c.time:%Y-%m-%d %H:%M:%S}", c.by, c.live, c.shadow or "", "yes" if c.silent else ""]
        for c in history
    ]
    print_table(console(), ["Changed (UTC)", "By", "Live", "Shadow", "Silent"], changes)


@models.command()
def verify(
    model: Annotated[str | None, typer.Argument(help="NAME or NAME@VERSION; else all.")] = None,
    registry: RegistryOption = DEFAULT_REGISTRY,
) -> None:
    """Check each version against its checksums, load it and try a decision."""
    found, (name, _, version) = _open(registry), (model or "").partition("@")
    if not (names := [name] if name else found.names()):
        raise RegistryError(f"There are no models in {registry}.")
    faults = []
    for name in names:
        versions = (
            [version]
            if version
            else sorted({*found.versions(name), found.pointer(name).live}, key=int)
        )
        for number in versions:
            try:
                print(f"{name}@{number} is sound: {found.load(f'{name}@{number}').digest}")
            except BundleError as error:
                faults.append(str(error))
    if faults:
        raise BundleError("\n".join(faults))


@models.command()
def promote(
    model: Annotated[str, typer.Argument(help="NAME@VERSION.")],
    registry: RegistryOption = DEFAULT_REGISTRY,
) -> None:
    """Verify a version and make it live."""
    found = _open(registry)
    _tell(found, model.partition("@")[0], found.promote(model))


@models.command()
def rollback(name: NameArgument, registry: RegistryOption = DEFAULT_REGISTRY) -> None:
    """Make the version that was live before this one live again."""
    found = _open(registry)
    _tell(found, name, found.rollback(name))


@models.command()
def shadow(
    model: Annotated[str, typer.Argument(help="NAME@VERSION, or NAME with --off.")],
    off: Annotated[bool, typer.Option("--off", help="End the shadowing.")] = False,
    registry: RegistryOption = DEFAULT_REGISTRY,
) -> None:
    """Score and record a version beside the live one, without showing it."""
    found, (name, _, version) = _open(registry), model.partition("@")
    if not (version or off):
        raise RegistryError(f"Say which version is to shadow, as {name}@VERSION, or give --off.")
    _tell(found, name, found.set_shadow(name, None if off else version))


@models.command()
def silent(
    name: NameArgument,
    switch: Annotated[Literal["on", "off"], typer.Argument()],
    registry: RegistryOption = DEFAULT_REGISTRY,
) -> None:
    """Record a model's advice without giving it, for a trial."""
    found = _open(registry)
    _tell(found, name, found.set_silent(name, switch == "on"))


def _open(folder: Path) -> Registry:
    from titra.registry import Registry
    from titra_cli.service import operator

    return Registry(folder, operator())


def _tell(registry: Registry, name: str, pointer: Pointer) -> None:
    shadow = f", with {pointer.shadow} as its shadow" if pointer.shadow else ""
    silent = " It is silent: advice is recorded and not given." if pointer.silent else ""
    print(f"{name}@{pointer.live} is live{shadow}.{silent}")
    print(registry.load(name).manifest.evidence.sentence())


def _summary(registry: Registry, name: str, version: str) -> dict[str, Any]:
    pointer = registry.pointer(name)
    roles = {pointer.live: "live, silent" if pointer.silent else "live", pointer.shadow: "shadow"}
    row = {"name": name, "version": version, "status": roles.get(version, "")}
    try:
        bundle = registry.load(f"{name}@{version}")
    except BundleError as error:
        return row | {"problem": str(error)}
    evidence = bundle.manifest.evidence
    about = {"path": str(bundle.path), "digest": bundle.digest, "verdict": evidence.verdict}
    about |= bundle.manifest.model_dump(mode="json", include={"created", "simulated"})
    return {**row, **about, "gain": evidence.gain.model_dump()}


def _brief(row: dict[str, Any]) -> list[str]:
    if "problem" in row:
        return ["damaged", "", "", ""]
    gain = "{estimate:.1f} ({low:.1f} to {high:.1f})".format(**row["gain"])
    return [row["verdict"], gain, row["created"][:10], "simulated" if row["simulated"] else ""]


def _described(bundle: Bundle, status: str) -> list[str]:
    task, manifest, actions = bundle.task, bundle.manifest, bundle.policy.actions
    data = "simulated data" if manifest.simulated else "data"
    facts = {
        "Trained": f"{manifest.created:%Y-%m-%d}, {manifest.method}, preset {manifest.preset}, "
        f"seed {manifest.seed}, on {data} {manifest.data_hash[:12]}",
        "Policy": f"{len(bundle.policy.table)} states, {len(actions)} actions, step {task.step}",
        "Treatments": ", ".join(task.treatments),
        "Features": ", ".join(task.features),
        "Folder": bundle.path,
        "Digest": bundle.digest,
    }
    return [
        f"{bundle.name}@{bundle.version} ({status or 'not live'})",
        manifest.evidence.sentence(),
        *(f"- {reason}" for reason in manifest.evidence.reasons),
        "",
        *(f"{name + ':':12}{value}" for name, value in facts.items()),
    ]
