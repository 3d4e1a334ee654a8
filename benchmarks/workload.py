"""The model and the requests that the serving benchmarks share, and wrk to send them."""

import io
import json
import subprocess
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import joblib
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.common import FOLDER, KEY
from benchmarks.worlds import cohort_of
from titra.bundle import Bundle
from titra.registry import Registry
from titra_service.batch.formats import ARROW, CSV, JSON, NDJSON, PARQUET
from titra_training import recurrent
from titra_training.options import Options
from titra_training.pipeline import train

REGISTRY, ROUTE = FOLDER / "model/registry", "/v1/models/sepsis/recommend"
AUTH = {"Authorization": f"Bearer {KEY}"}
_SCRIPT = """
local requests, turn = {}, 0
function init()
  local headers = {["Content-Type"] = "application/json", Authorization = "Bearer %s"}
  for body in io.lines("%s") do requests[#requests + 1] = wrk.format("POST", nil, headers, body) end
end
function request()
  turn = turn %% #requests + 1
  return requests[turn]
end
function done(all, latency)
  local e = all.errors
  print(all.requests, all.requests / all.duration * 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def gru_model() -> Bundle:
    """A sepsis model with the paper's encoder: layers of 64 and 128, and a GRU of 128."""
    registry = Registry(REGISTRY)
    if not registry.names():
        wide = {"quick": replace(recurrent.PRESETS["quick"], widths=(128,), epochs=2)}
        with patch.dict(recurrent.PRESETS, wide), joblib.parallel_config(backend="sequential"):
            train(cohort_of("sepsis", 3500, 0), Options(preset="quick", encoder="gru"), registry)
    return registry.load("sepsis")


@dataclass(frozen=True)
class Stays:
    """Stays in which every feature is measured in every window."""

    bundle: Bundle
    count: int
    windows: int = 12

    @cached_property
    def values(self) -> np.ndarray:
        """(stays, windows, features and treatments)"""
        featuriser, rng = self.bundle.policy.featuriser, np.random.default_rng(0)
        shape = self.count, self.windows
        values = featuriser.unscaled(rng.normal(0, 0.4, (*shape, len(featuriser.mean))))
        values = np.nan_to_num(values).clip(self.bundle.policy.plausible.low)
        return np.dstack([values, rng.integers(4, size=(*shape, 2)) * (300, 0.1)]).round(2)

    @cached_property
    def requests(self) -> list[dict]:
        task = self.bundle.task
        changing = [(n, name) for n, (name, f) in enumerate(task.features.items()) if not f.static]
        return [
            {
                "stay_id": f"stay-{number}",
                "static": {"age": stay[0][0], "sex": "female", "readmission": 0},
                "windows": [
                    {
                        "features": {name: row[n] for n, name in changing},
                        "treatments": dict(zip(task.treatments, row[-2:], strict=True)),
                    }
                    for row in stay
                ],
            }
            for number, stay in enumerate(self.values.tolist())
        ]

    @cached_property
    def table(self) -> pa.Table:
        task, rows = self.bundle.task, self.values.reshape(-1, self.values.shape[2]).astype("f4")
        stay, window = np.divmod(np.arange(len(rows)), self.windows)
        columns = dict(zip([*task.features, *task.treatments], rows.T, strict=True))
        sex = pa.repeat("female", len(rows))
        return pa.table({"stay_id": stay, "window": window} | columns | {"sex": sex})

    def body(self, form: str) -> bytes:
        if form in (JSON, NDJSON):
            lines = [json.dumps(request, separators=(",", ":")) for request in self.requests]
            return (
                "\n".join(lines) if form == NDJSON else f'{{"items":[{",".join(lines)}]}}'
            ).encode()
        writers = {
            ARROW: pa.ipc.new_stream,
            PARQUET: pa.parquet.ParquetWriter,
            CSV: pa.csv.CSVWriter,
        }
        with writers[form](file := io.BytesIO(), self.table.schema) as writer:
            writer.write_table(self.table)
        return file.getvalue()


@dataclass(frozen=True)
class Rate:
    requests: float
    per_second: float
    p50: float
    p99: float
    errors: float


def wrk(url: str, bodies: Path, connections: int, seconds: int) -> Rate:
    """Post the lines of `bodies` in turn. Latencies are in milliseconds."""
    script = bodies.with_suffix(".lua")
    script.write_text(_SCRIPT % (KEY, bodies))
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", "-s", str(script)]
    report = subprocess.check_output(["wrk", *options, url], text=True)
    return Rate(*map(float, report.splitlines()[-1].split()))


def written(path: Path, bodies: list[dict]) -> Path:
    path.write_text("\n".join(json.dumps(body, separators=(",", ":")) for body in bodies))
    return path
