"""A folder of immutable versions, `NAME/VERSION/`, and a pointer file per name that says which
of them is live."""

import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from titra.actions import ActionSpace
from titra.bundle import Bundle, load_bundle
from titra.errors import BundleError, ModelNotFoundError, RegistryError
from titra.task import NAME, Task

_POINTER, _HISTORY = "live.json", "history.ndjson"


class Pointer(BaseModel, frozen=True):
    live: str
    earlier: tuple[str, ...] = ()
    """The versions that were live before, oldest first."""
    shadow: str | None = None
    """A version that is scored and recorded beside the live one, and never shown."""
    silent: bool = False
    """Whether advice is recorded but withheld, for a trial."""


class Change(BaseModel, frozen=True):
    """What a pointer became, when, and on whose word."""

    time: datetime
    by: str
    live: str
    shadow: str | None
    silent: bool


class Registry:
    def __init__(self, root: Path, by: str = "command line") -> None:
        """Changes go into the history under the name `by`."""
        self.root, self.by = root, by

    def names(self) -> list[str]:
        found = (path.parent.name for path in self.root.glob(f"*/{_POINTER}"))
        return sorted(name for name in found if re.fullmatch(NAME, name))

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

    def history(self, name: str) -> list[Change]:
        path = self._folder(name) / _HISTORY
        try:
            lines = path.read_bytes().splitlines() if path.exists() else []
            return [Change.model_validate_json(line) for line in lines]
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

    def tasks(self, name: str) -> dict[str, Task]:
        """The task of each sound version."""
        found = {}
        for version in self.versions(name):
            with suppress(BundleError):
                found[version] = self.load(f"{name}@{version}").task
        return found

    def check_meaning(self, task: Task) -> None:
        """Refuse a task under which a request would mean something else than it does now."""
        for version, earlier in reversed(self.tasks(task.name).items()):
            old, new = _meaning(earlier), _meaning(task)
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
        """Make the version that was live before this one live again, if it is sound."""

        def rolled_back(old: Pointer) -> Pointer:
            if not old.earlier:
                raise RegistryError(f"No version of `{name}` was live before {old.live}.")
            return old.model_copy(update={"live": old.earlier[-1], "earlier": old.earlier[:-1]})

        return self._change(name, rolled_back)

    def set_shadow(self, name: str, version: str | None) -> Pointer:
        """Score `version` beside the live one; with None, stop."""

        def shadowed(old: Pointer) -> Pointer:
            if version and not self._can_shadow(name, old.live, version):
                raise RegistryError(
                    f"A shadow is another version with the same features as {name}@{old.live}."
                )
            return old.model_copy(update={"shadow": version})

        return self._change(name, shadowed)

    def set_silent(self, name: str, silent: bool) -> Pointer:
        return self._change(name, lambda old: old.model_copy(update={"silent": silent}))

    def _change(self, name: str, change: Callable[[Pointer], Pointer]) -> Pointer:
        self.pointer(name)
        with self._lock(name):
            old = self.pointer(name)
            pointer = change(old)
            if pointer.live != old.live:
                self.load(f"{name}@{pointer.live}")
                try:
                    kept = pointer.shadow and self._can_shadow(name, pointer.live, pointer.shadow)
                except BundleError, ModelNotFoundError:
                    kept = False
                pointer = pointer if kept else pointer.model_copy(update={"shadow": None})
            if pointer != old:
                self._point(name, pointer)
        return pointer

    def _can_shadow(self, name: str, live: str, shadow: str) -> bool:
        first, second = (
            [(key, f.categories) for key, f in self.load(f"{name}@{version}").task.columns.items()]
            for version in (live, shadow)
        )
        return live != shadow and first == second

    def _point(self, name: str, pointer: Pointer) -> None:
        folder = self._folder(name)
        change = Change(time=datetime.now(UTC), by=self.by, **pointer.model_dump())
        earlier = (folder / _HISTORY).read_bytes() if (folder / _HISTORY).exists() else b""
        for file, data in (
            (_HISTORY, earlier + change.model_dump_json().encode() + b"\n"),
            (_POINTER, pointer.model_dump_json().encode()),
        ):
            _write(folder / f".{file}", data)
            _move(folder / f".{file}", folder / file)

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
