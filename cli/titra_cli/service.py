"""Running the service, and looking after its keys and its audit store."""

import gc
import getpass
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from titra_cli.common import DEFAULT_REGISTRY, RegistryOption, console, print_table

if TYPE_CHECKING:
    from titra_service.catalog import Catalog
    from titra_service.store.database import Database

app = typer.Typer()
keys = typer.Typer(help="Make, list and revoke the service's keys.", no_args_is_help=True)
audit = typer.Typer(help="Export, replay and purge recorded decisions.", no_args_is_help=True)
app.add_typer(keys, name="keys")
app.add_typer(audit, name="audit")

KeyName = Annotated[str, typer.Argument(help="The caller's name in the audit store.")]
When = Annotated[str | None, typer.Option(help="A date (UTC), or a time with its offset.")]


@app.command()
def serve(
    registry: RegistryOption = DEFAULT_REGISTRY,
    host: Annotated[str, typer.Option(envvar="TITRA_HOST", help="0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="TITRA_PORT", min=0, max=65535)] = 8000,
) -> None:
    """Serve the registry's models over HTTP. Other settings come from TITRA_* variables."""
    gc.disable()  # start-up makes little garbage, and `serve` turns collection on again
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on a core
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # its optional CLI
    from titra_service import serving
    from titra_service.settings import read_settings

    serving.serve(read_settings(registry), host, port)


@app.command()
def openapi() -> None:
    """Print the service's OpenAPI document."""
    import json

    from titra_service.app import routed_app

    print(json.dumps(routed_app().openapi(), indent=1))


@keys.command()
def create(
    name: KeyName,
    scope: Annotated[
        list[str] | None, typer.Option(help="score (the default), audit or admin; repeatable.")
    ] = None,
    rate_limit: Annotated[float | None, typer.Option(help="Requests a second.")] = None,
) -> None:
    """Make a key and print it. Only its hash is stored, so it cannot be shown again."""
    from titra_service.store.keys import create_key

    scopes = ",".join(scope or ["score"]).replace(" ", "").split(",")
    with _store(create=True) as database, database.write() as connection:
        secret = create_key(connection, name, scopes, rate_limit)
    print(secret)


@keys.command("list")
def list_keys() -> None:
    """Every key, with its scopes."""
    from titra_service.store.keys import list_keys

    with _store() as database, database.read() as connection:
        rows = [
            [key.name, key.scopes, f"{key.rate_limit:g}" if key.rate_limit else ""]
            + [f"{time:%Y-%m-%d %H:%M}" if time else "" for time in (key.created, key.revoked)]
            for key in list_keys(connection)
        ]
    print_table(console(), ["Name", "Scopes", "Requests/s", "Made (UTC)", "Revoked"], rows)


@keys.command()
def revoke(name: KeyName) -> None:
    """End a key. Running services refuse it within a second."""
    from titra_service.store.keys import revoke_key

    with _store() as database, database.write() as connection:
        revoke_key(connection, name)
    print(f"The key `{name}` is revoked.")


@audit.command()
def export(
    model: str | None = None,
    version: str | None = None,
    stay_id: str | None = None,
    caller: str | None = None,
    since: When = None,
    until: When = None,
    form: Annotated[Literal["ndjson", "csv"], typer.Option("--format")] = "ndjson",
    registry: RegistryOption = DEFAULT_REGISTRY,
) -> None:
    """Print the matching records, newest first: whole as NDJSON, or in brief as CSV."""
    from titra_service import review
    from titra_service.store.audit import Filter, moment

    span = {"since": moment(since, "--since"), "until": moment(until, "--until")}
    chosen = Filter(model=model, version=version, stay_id=stay_id, caller=caller, **span)
    with _store() as database:
        sys.stdout.buffer.writelines(review.export(database, chosen, form, _catalog(registry)))


@audit.command()
def replay(decision_id: str, registry: RegistryOption = DEFAULT_REGISTRY) -> None:
    """Recompute a decision from its record. The exit status is 1 if it comes out differently."""
    import msgspec

    from titra_service import review
    from titra_service.store.audit import find

    with _store() as database, database.read() as connection:
        result = review.replay(find(connection, decision_id), _catalog(registry))
    print(msgspec.json.encode(result).decode())
    raise typer.Exit(0 if result.same else 1)


@audit.command()
def purge(
    before: Annotated[str, typer.Option(help="A date (UTC), or a time with its offset.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Delete the decisions made before a time, for good. That it was done is recorded."""
    from titra_service.store.audit import moment, purge_some, record_purge

    edge = moment(before, "--before")
    assert edge
    with _store() as database:
        if not yes:
            typer.confirm(f"Delete every decision before {edge:%Y-%m-%d %H:%M} UTC?", abort=True)
        count, more = record_purge(database, edge, operator()), True
        while more:
            with database.write() as connection:
                more = purge_some(connection)
    print(f"Deleted {count:,} decisions.")


def operator() -> str:
    """Who is at the command line, for the record."""
    try:
        return f"user {getpass.getuser()}"
    except KeyError, OSError:
        return "command line"


@contextmanager
def _store(create: bool = False) -> Iterator[Database]:
    from titra_service.problems import SetupError
    from titra_service.settings import read_settings
    from titra_service.store.database import Database, Unavailable

    url = read_settings().database_url.get_secret_value()
    try:
        with closing(Database(url, create=create)) as database:
            yield database
    except Unavailable as error:
        raise SetupError(f"The audit store failed: {error.cause}") from None


def _catalog(registry: Path) -> Catalog:
    from titra_service.catalog import Catalog
    from titra_service.settings import read_settings

    return Catalog(read_settings(registry))
