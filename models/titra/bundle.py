"""A trained model as files: JSON, safetensors and ONNX, each under a checksum."""

import hashlib
import json
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, JsonValue

from titra.arrays import Ints
from titra.decision import Decisions
from titra.encoder import Encoder
from titra.errors import BundleError
from titra.evidence import Evidence
from titra.familiarity import Familiarity
from titra.features import Featuriser
from titra.policy import Policy
from titra.states import StateTable
from titra.task import Task
from titra.windows import Windows

FORMAT = 1
CHECKSUMS = "checksums.json"
REPORT = "report.html"
_MANIFEST, _POLICY = "manifest.json", "policy.json"
_ARRAYS, _ENCODER = "arrays.safetensors", "encoder.onnx"


class Manifest(BaseModel, frozen=True):
    """Where a model came from and what is known about it."""

    created: datetime
    method: str
    preset: str
    seed: int
    settings: dict[str, JsonValue]
    data_hash: str
    simulated: bool
    libraries: dict[str, str]
    evidence: Evidence
    attrition: list[dict[str, str]] = Field(default_factory=list)
    """`rule`, `removed` and `remaining`, with small counts hidden."""
    notes: dict[str, str] = Field(default_factory=dict)
    examples: list[dict[str, JsonValue]] = Field(default_factory=list)
    """Synthetic stays, each a request body for the recommend route."""


class _PolicyFile(BaseModel):
    task: Task
    horizon: int
    least_importance: float
    most_doubt: float


@dataclass(frozen=True)
class Bundle:
    policy: Policy
    manifest: Manifest
    path: Path
    digest: str
    """The SHA-256 of the checksum file, and so of everything in the bundle."""

    @property
    def task(self) -> Task:
        return self.policy.task

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def version(self) -> str:
        return self.path.name

    def decide(self, windows: Windows, rows: Ints) -> Decisions:
        """The served decision after each of `rows`: the policy's, subject to the verdict."""
        return self.policy.decide(windows, rows, supported=self.manifest.evidence.supported)


def bundle_files(policy: Policy, manifest: Manifest, report: str | None = None) -> dict[str, bytes]:
    """A bundle's files, by name."""
    parts = {"features": policy.featuriser, "familiar": policy.familiarity, "states": policy.table}
    arrays = {
        f"{prefix}.{field.name}": np.ascontiguousarray(array)
        for prefix, part in parts.items()
        for field in fields(part)  # type: ignore[arg-type]
        if isinstance(array := getattr(part, field.name), np.ndarray)
    }
    described = _PolicyFile(
        task=policy.task,
        horizon=policy.horizon,
        least_importance=policy.least_importance,
        most_doubt=policy.most_doubt,
    )
    files = {
        _MANIFEST: manifest.model_dump_json(indent=1).encode(),
        _POLICY: described.model_dump_json(indent=1).encode(),
        _ARRAYS: safetensors.numpy.save(arrays),
        _ENCODER: policy.encoder.graph,
    } | ({REPORT: report.encode()} if report else {})
    index = {"format": FORMAT, "sha256": {name: _sha256(data) for name, data in files.items()}}
    return files | {CHECKSUMS: json.dumps(index, indent=1).encode()}


def load_bundle(folder: Path) -> Bundle:
    """Verify a bundle, load it and try one decision, so that a bundle that loads can serve."""
    try:
        index = (folder / CHECKSUMS).read_bytes()
        files = _verified(folder, json.loads(index))
        manifest = Manifest.model_validate_json(files[_MANIFEST])
        bundle = Bundle(_policy(files), manifest, folder, _sha256(index))
        _try_out(bundle)
    except BundleError:
        raise
    except Exception as error:  # onnxruntime and safetensors raise types of their own
        raise BundleError(f"The bundle in {folder} cannot be loaded: {error}") from error
    return bundle


def _verified(folder: Path, index: dict[str, Any]) -> dict[str, bytes]:
    if index["format"] != FORMAT:
        raise BundleError(
            f"The bundle in {folder} has format {index['format']}, and this release reads format "
            f"{FORMAT}. Upgrade Titra."
        )
    files = {name: (folder / Path(name).name).read_bytes() for name in index["sha256"]}
    for name, data in files.items():
        if _sha256(data) != index["sha256"][name]:
            raise BundleError(
                f"{folder / name} does not match its checksum: it changed after training. "
                "Restore it from a backup, or train again."
            )
    return files


def _policy(files: dict[str, bytes]) -> Policy:
    described = _PolicyFile.model_validate_json(files[_POLICY])
    parts: dict[str, dict[str, Any]] = {}
    for key, array in safetensors.numpy.load(files[_ARRAYS]).items():
        prefix, name = key.split(".")
        parts.setdefault(prefix, {})[name] = array
    return Policy(
        Featuriser(described.task, **parts["features"]),
        Familiarity(**parts["familiar"]),
        Encoder(files[_ENCODER]),
        StateTable(**parts["states"]),
        described.horizon,
        described.least_importance,
        described.most_doubt,
    )


def _try_out(bundle: Bundle) -> None:
    values = np.full((1, len(bundle.task.columns)), np.nan, np.float32)
    doses = np.zeros((1, len(bundle.task.treatments)), np.float32)
    windows = Windows(np.array([1]), values, doses, np.array([0]))
    bundle.decide(windows, windows.latest)
    table = bundle.policy.table
    if not all(
        np.isfinite(a).all() for a in (table.centroids, table.value, table.clinicians_value)
    ):
        raise BundleError(f"The bundle in {bundle.path} has states without finite values.")


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
