"""Reading a task from TOML, with messages that say how to fix it."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from titra.errors import TaskError
from titra.schema import did_you_mean
from titra.task import Task

BUILT_IN = ("sepsis", "diuretics")
MOST_CHARACTERS = 1_000_000

_EXAMPLES = {
    "name": 'name = "sepsis"',
    "step": 'step = "4h"',
    "hold": 'hold = "8h"',
    "anchor": 'anchor = "06:00"',
    "outcome": '[outcome] with adverse = "died"',
    "adverse": 'adverse = "died"',
    "treatments": "[treatments.fluids]",
    "features": "[features] with heart_rate = {}",
    "range": "range = [0, 250]",
    "codes": 'codes = ["8867-4"]',
    "cuts": "cuts = [0.08, 0.20]",
    "test_from": "test_from = 2024-01-31",
}
_SHAPES = {
    "missing": "is missing",
    "too_short": "needs at least one entry",
    "tuple_type": "must be a list in square brackets",
    "string_type": "must be text in quotes",
    "dict_type": "must be a table, such as { key = value }",
    "model_type": "must be a table, such as { key = value } or {}",
}


def load_task(source: str | Path) -> Task:
    """Load a built-in task by name, or a task file by path."""
    path = files("titra") / f"tasks/{source}.toml" if source in BUILT_IN else Path(source)
    try:
        with path.open("r", encoding="utf-8-sig") as file:
            return parse_task(file.read(MOST_CHARACTERS + 1), str(source))
    except UnicodeDecodeError:
        raise TaskError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise TaskError(
            f"Cannot read the task {source}: {error.strerror}. "
            f"Give the path of a task file, or one of: {', '.join(BUILT_IN)}."
        ) from None


def parse_task(text: str, source: str = "The task") -> Task:
    if len(text) > MOST_CHARACTERS:
        raise TaskError(f"{source} is too long for a task file: over {MOST_CHARACTERS:,} letters.")
    try:
        return Task.model_validate(tomllib.loads(text))
    except ValidationError as error:
        problems = dict.fromkeys(f"  {_advice(problem)}" for problem in error.errors())
        raise TaskError("\n".join([f"{source} needs fixing:", *problems])) from None
    except (ValueError, RecursionError) as error:
        raise TaskError(
            f"{source} is not valid TOML: {error}. "
            'Text goes in straight quotes, as in step = "4h", numbers take a decimal point, '
            "and spaces must be plain ones."
        ) from None


def _advice(problem: Mapping[str, Any]) -> str:
    where, kind = problem["loc"], problem["type"]
    place = ".".join(map(str, where))
    if kind == "extra_forbidden":
        known = list(_section_at(where[:-1]).model_fields)
        if where[-1] in Task.model_fields and not did_you_mean(where[-1], known):
            return f"{place}: move `{where[-1]}` to the top of the file, above every [section]."
        hint = did_you_mean(where[-1], known) or f" The keys here are: {', '.join(known)}."
        return f"{place}: there is no such key.{hint}"
    if kind == "value_error":
        return f"{place}{': ' if place else ''}{problem['ctx']['error']}."
    example = next((_EXAMPLES[key] for key in where[:-3:-1] if key in _EXAMPLES), None)
    fault = _SHAPES.get(kind) or problem["msg"].removeprefix("Input ")
    return f"{place}: {fault}." + (f" For example: {example}" if example else "")


def _section_at(where: tuple[str | int, ...]) -> type[BaseModel]:
    """The model that validates the table at this place in the file."""
    section: type[BaseModel] = Task
    keys = iter(where)
    for key in keys:
        kind = section.model_fields[str(key)].annotation
        while not (isinstance(kind, type) and issubclass(kind, BaseModel)):
            if getattr(kind, "__origin__", None) in (dict, tuple, list):
                next(keys)
            kind = next(arg for arg in get_args(kind) if arg not in (str, type(None)))
        section = kind
    return section
