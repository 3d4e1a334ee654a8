"""Finished work kept in a folder, so that a run that is killed can go on from there."""

import io
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from pydantic import BaseModel

from titra.errors import DataError
from titra.parallel import run_jobs
from titra_training.options import Progress, quietly


@dataclass(frozen=True)
class Checkpoints:
    """Results are dataclasses of arrays and plain values, kept as MessagePack and never pickled."""

    folder: Path | None = None
    """None keeps nothing."""
    progress: Progress = quietly
    prefix: str = ""
    """Of the stages' and the files' names."""

    def within(self, part: str) -> Checkpoints:
        return replace(self, prefix=f"{self.prefix}{part} ")

    def keep[Result](
        self, stage: str, name: str, kind: type[Result], make: Callable[[], Result]
    ) -> Result:
        self.progress(self.prefix + stage, 0, 1)
        result = self._load(name, kind) if self._has(name) else self._save(name, make())
        self.progress(self.prefix + stage, 1, 1)
        return result

    def run[Job, Result](
        self,
        stage: str,
        kind: type[Result],
        function: Callable[[Job], Result],
        jobs: Mapping[str, Job],
    ) -> list[Result]:
        """Each named job's result. Those not yet done run in parallel."""
        done = {name: self._load(name, kind) for name in jobs if self._has(name)}
        waiting = [name for name in jobs if name not in done]
        self.progress(self.prefix + stage, len(done), len(jobs))
        results = run_jobs(function, (jobs[name] for name in waiting)) if waiting else ()
        for name, result in zip(waiting, results, strict=True):
            done[name] = self._save(name, result)
            self.progress(self.prefix + stage, len(done), len(jobs))
        return [done[name] for name in jobs]

    def _path(self, name: str) -> Path:
        return (self.folder or Path()) / f"{self.prefix}{name}.msgpack".replace(" ", "-")

    def _has(self, name: str) -> bool:
        return self.folder is not None and self._path(name).exists()

    def _load[Result](self, name: str, kind: type[Result]) -> Result:
        path = self._path(name)
        try:
            return msgspec.msgpack.decode(path.read_bytes(), type=kind, dec_hook=_decode)
        except msgspec.MsgspecError, ValueError:
            raise DataError(f"{path} is damaged. Delete it and run the study again.") from None

    def _save[Result](self, name: str, result: Result) -> Result:
        if self.folder:
            write_whole(self._path(name), msgspec.msgpack.encode(result, enc_hook=_encode))
        return result


def write_whole(path: Path, content: bytes) -> None:
    """The file has its old content or the new, even if the machine stops."""
    unfinished = path.with_name(f".{path.name}.unfinished")
    with unfinished.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


def _encode(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, np.generic):
        return value.item()
    np.save(file := io.BytesIO(), value, allow_pickle=False)
    return file.getvalue()


def _decode(kind: Any, value: Any) -> Any:
    if isinstance(value, bytes):
        return np.load(io.BytesIO(value), allow_pickle=False)
    return kind.model_validate(value)
