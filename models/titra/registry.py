"""A folder of immutable versions, `NAME/VERSION/`, and a pointer file per name that says which
of them is live."""

import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from titra.actions import ActionSpace
from titra.bundle import Bundle, load_bundle
from titra.errors import BundleError, ModelNotFoundError, RegistryError
from titra.task import NAME, Task

_POINTER = "live.json"


class Pointer(BaseModel, frozen=True):
    live: str
    earlier: tuple[str, ...] = ()
    """The versions that were live before, oldest first."""


class Registry:
    def __init__(self, root: Path) -> None:
        self.root = root

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob(f"*/{_POINTER}"))

    def versions(self, name: str) -> list[str]:
        found = [path.name for path in self._folder(name).glob("*") if path.name.isdecimal()]
        return sorted(found, key=int)

    def pointer(self, name: str) -> Pointer:
        path = self._folder(name) / _POINTER
        try:
            return Pointer.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            known = ", ".join(self.names()) or "none; `titra train` makes one"
            raise ModelNotFoundError(
                f"There is no model `{name}` in {self.root}. Models there: {known}."
            ) from None
        except ValidationError:
            raise RegistryError(f"{path} is damaged. Restore it from a backup.") from None

    def load(self, model: str) -> Bundle:
        """Verify and load `name`, meaning its live version, or `name@version`."""
        name, _, version = model.partition("@")
        version = version or self.pointer(name).live
        if version not in self.versions(name):
            self.pointer(name)
            raise ModelNotFoundError(
                f"`{name}` has no such version. Its versions: {', '.join(self.versions(name))}."
            )
        return load_bundle(self._folder(name) / version)

    def check_meaning(self, task: Task) -> None:
        """Refuse a task under which a request would mean something else than it does now."""
        for version in reversed(self.versions(task.name)):
            try:
                old, new = _meaning(self.load(f"{task.name}@{version}").task), _meaning(task)
            except BundleError:
                continue
            if changed := [key for key in new if key in old and old[key] != new[key]]:
                raise RegistryError(
                    f"The task differs from {task.name}@{version} in {', '.join(changed)}. These "
                    "are fixed for a model's name: give the task a new `name`."
                )

    def add(self, task: Task, files: dict[str, bytes]) -> Bundle:
        """Store a new version, whole or not at all. A name's first version goes live."""
        folder = self._folder(task.name)
        folder.mkdir(parents=True, exist_ok=True)
        with self._lock(task.name), tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
            self.check_meaning(task)
            draft = Path(scratch) / "bundle"
            draft.mkdir()
            for name, data in files.items():
                _write(draft / name, data)
            load_bundle(draft)
            version = str(max(map(int, self.versions(task.name)), default=0) + 1)
            _move(draft, folder / version)
            if not (folder / _POINTER).exists():
                self._point(task.name, Pointer(live=version))
        return load_bundle(folder / version)

    def promote(self, model: str) -> Pointer:
        """Make `name@version` live, if it is sound."""
        name, _, version = model.partition("@")
        if not version:
            raise RegistryError(f"Say which version to promote: {name}@VERSION.")

        def promoted(old: Pointer) -> Pointer:
            earlier = old.earlier if version == old.live else (*old.earlier, old.live)
            return old.model_copy(update={"live": version, "earlier": earlier})

        return self._change(name, promoted)

    def rollback(self, name: str) -> Pointer:
        """Make the version that was live before this one live again."""

        def rolled_back(old: Pointer) -> Pointer:
            if not old.earlier:
                raise RegistryError(f"No version of `{name}` was live before {old.live}.")
            return old.model_copy(update={"live": old.earlier[-1], "earlier": old.earlier[:-1]})

        return self._change(name, rolled_back)

    def _change(self, name: str, change: Callable[[Pointer], Pointer]) -> Pointer:
        self.pointer(name)
        with self._lock(name):
            pointer = change(self.pointer(name))
            self.load(f"{name}@{pointer.live}")
            self._point(name, pointer)
        return pointer

    def _point(self, name: str, pointer: Pointer) -> None:
        draft = self._folder(name) / f".{_POINTER}"
        _write(draft, pointer.model_dump_json().encode())
        _move(draft, self._folder(name) / _POINTER)

    def _lock(self, name: str) -> FileLock:
        return FileLock(self._folder(name) / ".lock")

    def _folder(self, name: str) -> Path:
        if not re.fullmatch(NAME, name):
            raise ModelNotFoundError("A model's name has up to 64 letters, digits, '-' and '_'.")
        return self.root / name


def _meaning(task: Task) -> dict[str, object]:
    actions = ActionSpace(task)
    kinds = [treatment.per_window for treatment in task.treatments.values()]
    return {
        "the step": (task.step_hours, task.anchor, task.anchor and task.timezone),
        "the treatments, their units or cuts": (actions.names, actions.units, actions.cuts, kinds),
        "the rewards": task.outcome.rewards,
    } | {f"the unit of {name}": feature.unit for name, feature in task.features.items()}


def _write(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _move(source: Path, target: Path) -> None:
    """Rename atomically, and make the rename outlast a power cut."""
    source.replace(target)
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
