"""Running the service, and looking after its keys and its audit store."""

from typing import Annotated

import typer

from titra_cli.common import DEFAULT_REGISTRY, RegistryOption

app = typer.Typer()


@app.command()
def serve(
    registry: RegistryOption = DEFAULT_REGISTRY,
    host: Annotated[str, typer.Option(envvar="TITRA_HOST", help="0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="TITRA_PORT", min=0, max=65535)] = 8000,
) -> None:
    """Serve the registry's models over HTTP. Other settings come from TITRA_* variables."""
    from titra_service import serving
    from titra_service.settings import read_settings

    serving.serve(read_settings(registry), host, port)
