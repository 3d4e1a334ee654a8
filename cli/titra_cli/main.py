"""The entry point. Commands import what they need when they run, so that it starts quickly."""

import sys
import warnings

import typer

from titra.errors import TitraError
from titra_cli import demo, ehr, importing, models, scoring, service, simulating, study, training

TRAIN_EXTRA = {"jinja2", "matplotlib", "onnx", "scipy", "sklearn", "threadpoolctl", "torch"}

app = typer.Typer(
    help="Learn a treatment policy from hospital records, weigh the evidence, and serve it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (demo, simulating, importing, training, scoring, study, models, service, ehr):
    app.add_typer(group.app)


def run() -> None:
    """Run a command. A user's mistake ends in a message and exit status 2."""
    # joblib replaces a worker that has grown, between jobs. One that dies is an error instead.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    try:
        app()
    except (TitraError, OSError) as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAIN_EXTRA:
            raise
        _fail(
            f"This command needs Titra's `train` extra ({error.name} is missing). "
            'In a checkout of Titra, run: pip install ".[train]"'
        )


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    raise SystemExit(2)
