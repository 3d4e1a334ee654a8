from typing import Annotated

import typer

from titra.errors import TitraError
from titra_cli.common import DEFAULT_REGISTRY, ModelArgument, RegistryOption

app, ehr = typer.Typer(), typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(ehr, name="ehr", help="Connect an EHR through CDS Hooks.")

UrlOption = Annotated[
    str | None,
    typer.Option(help="The service's address as the EHR knows it. Default: from TITRA_CDS_URLS."),
]


@ehr.command()
def sheet(
    model: ModelArgument, url: UrlOption = None, registry: RegistryOption = DEFAULT_REGISTRY
) -> None:
    """Print the set-up sheet for an EHR that does not read discovery."""
    from titra.registry import Registry
    from titra_service.cds.discovery import Vocabularies, setup_sheet
    from titra_service.cds.settings import is_url, read_cds_settings

    bundle, settings = Registry(registry).load(model), read_cds_settings()
    url = url or next(iter(settings.urls), "http://127.0.0.1:8000")
    if not is_url(url):
        raise TitraError(
            "Write --url as https://HOST, with any path that comes before cds-services."
        )
    print(setup_sheet(bundle, Vocabularies(settings).coded(bundle), settings, url))


@ehr.command()
def example(model: ModelArgument, registry: RegistryOption = DEFAULT_REGISTRY) -> None:
    """Print a patient-view call about a synthetic patient who is in hospital now."""
    import json
    from datetime import UTC, datetime

    from titra.registry import Registry
    from titra_service.cds.discovery import Vocabularies
    from titra_service.cds.sample import sample_call
    from titra_service.cds.settings import read_cds_settings

    bundle, settings = Registry(registry).load(model), read_cds_settings()
    if not bundle.manifest.examples:
        raise TitraError(f"{model} holds no example.")
    vocabulary, stay = Vocabularies(settings).coded(bundle), bundle.manifest.examples[0]
    print(json.dumps(sample_call(vocabulary, stay, settings, datetime.now(UTC)), indent=1))
