"""Reading a task from TOML, with messages that say how to fix it."""

import tomllib
from importlib.resources import files
from pathlib import Path

from pydantic import ValidationError

from titra.errors import TaskError
from titra.task import Task

BUILT_IN = ("sepsis", "diuretics")


def load_task(source: str | Path) -> Task:
    """Load a built-in task by name, or a task file by path."""
    path = files("titra") / f"tasks/{source}.toml" if source in BUILT_IN else Path(source)
    try:
        return parse_task(path.read_text(encoding="utf-8-sig"), str(source))
    except (OSError, UnicodeDecodeError) as error:
        raise TaskError(
            f"Cannot read the task {source}: {error}. "
            f"Give a UTF-8 task file, or one of: {', '.join(BUILT_IN)}."
        ) from None


def parse_task(text: str, source: str = "The task") -> Task:
    try:
        return Task.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise TaskError(f"{source} is not valid TOML: {error}") from None
    except ValidationError as error:
        problems = [f"  {'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        raise TaskError("\n".join([f"{source} needs fixing:", *problems])) from None
