"""The models in memory, kept in step with the registry: verify, load, then swap."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache

from titra.actions import NONE, Action
from titra.bundle import Bundle
from titra.errors import TitraError
from titra.registry import Pointer, Registry
from titra.task import Task
from titra_service.problems import Refusal
from titra_service.reading import Reader
from titra_service.settings import Settings

RETRY_SECONDS = 5.0
PINNED_VERSIONS = 16

log = logging.getLogger("titra")


@dataclass(frozen=True, eq=False)
class Served:
    """One version, with all that a request to it needs."""

    bundle: Bundle
    reader: Reader
    actions: dict[int, Action | None]
    shadow: Bundle | None = None
    silent: bool = False


@dataclass
class Entry:
    """What is served under one name."""

    live: Served | None = None
    pointer: Pointer | None = None
    versions: list[str] = field(default_factory=list)
    tasks: dict[str, Task] = field(default_factory=dict)
    problem: str | None = None
    """Why the registry's latest word has not been followed."""
    checked: float = 0.0


class Catalog:
    def __init__(self, settings: Settings) -> None:
        self.registry, self._settings = Registry(settings.registry), settings
        self.entries: dict[str, Entry] = {}
        self._refreshing = threading.Lock()
        self._pinned: Callable[[str, str], Served] = lru_cache(PINNED_VERSIONS)(self._load_pinned)
        self.refresh()

    def serving(self) -> dict[str, Served]:
        return {name: entry.live for name, entry in self.entries.items() if entry.live}

    def entry(self, name: str) -> Entry:
        if name not in self.entries:
            known = ", ".join(self.entries) or "none"
            raise Refusal(404, f"There is no such model. Models here: {known}.", "name")
        return self.entries[name]

    def live(self, name: str) -> Served:
        live = self.entry(name).live
        if live is None:
            raise Refusal(503, f"`{name}` has no sound version to serve.")
        return live

    def version(self, name: str, version: str) -> Served:
        """Any version. This may read the registry, so call it off the event loop."""
        entry = self.entry(name)
        if entry.live and entry.live.bundle.version == version:
            return entry.live
        if version not in self.registry.versions(name):
            raise Refusal(404, f"`{name}` has the versions {', '.join(entry.versions)}.", "version")
        silent = entry.pointer is None or entry.pointer.silent
        return replace(self._pinned(name, version), silent=silent)

    def refresh(self) -> None:
        """Follow the registry. Whatever fails to load, what was serving goes on serving."""
        with self._refreshing:
            names = sorted({*self.registry.names(), *self.entries})
            self.entries = {
                name: self._follow(name, self.entries.get(name, Entry())) for name in names
            }

    def _follow(self, name: str, old: Entry) -> Entry:
        new = replace(old, problem=None, checked=time.monotonic())
        try:
            new.pointer, new.versions = self.registry.pointer(name), self.registry.versions(name)
            due = old.problem and new.checked - old.checked > RETRY_SECONDS
            if (new.pointer, new.versions) == (old.pointer, old.versions) and not due:
                return old
            # A trial must go silent even if the version that the pointer names fails to load.
            new.live = old.live and replace(old.live, silent=new.pointer.silent, shadow=None)
            if new.versions != old.versions:
                new.tasks = self.registry.tasks(name)
                self._pinned.cache_clear()  # type: ignore[attr-defined]
            new.live = replace(self._load(name, new.pointer.live, new), silent=new.pointer.silent)
            if new.pointer.shadow:
                new.live = replace(
                    new.live, shadow=self.registry.load(f"{name}@{new.pointer.shadow}")
                )
            log.info("Serving %s@%s", name, new.pointer.live)
        except (TitraError, OSError) as error:
            new.problem = str(error)
            if new.problem != old.problem:
                log.error("%s is not served as the registry says: %s", name, error)
        return new

    def _load_pinned(self, name: str, version: str) -> Served:
        return self._load(name, version, self.entry(name))

    def _load(self, name: str, version: str, entry: Entry) -> Served:
        bundle = self.registry.load(f"{name}@{version}")
        space = bundle.policy.actions
        actions: dict[int, Action | None] = {i: space.describe(i) for i in range(len(space))}
        reader = Reader(bundle.task, entry.tasks.values(), self._settings)
        return Served(bundle, reader, actions | {NONE: None})
