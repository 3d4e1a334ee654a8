"""`titra demo`: simulate, train, serve, and show what a caller gets."""

import json
import shlex
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from titra.errors import RegistryError
from titra_cli import common
from titra_cli.training import train_and_tell

if TYPE_CHECKING:
    from titra.bundle import Bundle
    from titra_service.serving import Listening

STAYS = 5000

app = typer.Typer()


@app.command()
def demo(
    task: Annotated[Literal["sepsis", "diuretics"], typer.Option()] = "sepsis",
    effect: Annotated[float, typer.Option(min=0, max=3, help="0: treatment does nothing.")] = 1.0,
    registry: Annotated[
        Path | None, typer.Option(help="Keep the model here, and train it only once.")
    ] = None,
    serve: Annotated[bool, typer.Option(help="Stay up and answer requests.")] = True,
    host: Annotated[str, typer.Option(help="0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="TITRA_PORT", min=0, max=65535)] = 8000,
) -> None:
    """Simulate patients, train a model on them, and serve it. No real data is touched."""
    with TemporaryDirectory(prefix="titra-demo-") as name:
        folder = Path(name)
        registry = registry or folder / "registry"
        bundle = _model(task, effect, registry, folder / "data")
        if serve:
            from pydantic import SecretStr

            from titra_service import serving
            from titra_service.settings import read_settings

            own = {"database_url": SecretStr(f"sqlite:///{folder}/audit.db"), "request_log": False}
            settings = read_settings(registry).model_copy(
                update=own | {"tls_cert": None, "tls_key": None}
            )
            serving.serve(settings, host, port, partial(_show, bundle, folder))


def _model(task: str, effect: float, folder: Path, data: Path) -> Bundle:
    from titra.registry import Registry

    registry, out = Registry(folder), common.console()
    if task in registry.names():
        bundle = registry.load(task)
        if not bundle.manifest.simulated:
            raise RegistryError(
                f"{folder} holds a real {task} model. Give the demo another folder."
            )
        out.print(f"{task}@{bundle.version} is already trained in {folder}.")
        return bundle

    out.print(f"Simulating {STAYS:,} {task} stays.")
    from titra.taskfile import load_task
    from titra_training.options import Options
    from titra_training.simulators import Simulation

    Simulation(task, effect).write(data, STAYS)
    return train_and_tell(load_task(task), data, folder, Options(preset="quick"), out)


def _show(bundle: Bundle, folder: Path, listening: Listening) -> None:
    """Ask about the model's synthetic examples, and print one answer of each kind."""
    import httpx

    url, shown = f"{listening.url}/v1/models/{bundle.name}/recommend", set()
    headers = {"Authorization": f"Bearer {listening.key}"}
    # A key from the environment is the user's secret, so the lines only name it.
    key = listening.key if listening.key_is_new else "$TITRA_API_KEY"
    for example in bundle.manifest.examples:
        answer = httpx.post(url, json=example, headers=headers, trust_env=False).json()
        kind = "deferral" if answer["defer"] else "recommendation"
        if kind not in shown:
            shown.add(kind)
            body = folder / f"{kind}.json"
            body.write_text(json.dumps(example, indent=1))
            print(f"\nA {kind}: {_in_words(answer)}")
            print(
                f'  curl {url} -H "Authorization: Bearer {key}" '
                f"-H 'Content-Type: application/json' -d {shlex.quote(f'@{body}')}"
            )
            print(f"  {json.dumps(answer)}")
    console = f"{listening.url}/console" + (f"#key={key}" if listening.key_is_new else "")
    print(f"\nConsole: {console}\nAPI docs: {listening.url}/docs\nCtrl-C stops it.", flush=True)


def _in_words(answer: dict[str, Any]) -> str:
    if answer["defer"]:
        return f"left to the clinician ({', '.join(answer['defer_reasons'])})."
    return f"{answer['action']['label']}."
