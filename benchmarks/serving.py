"""The same GRU model under Titra, MLServer and BentoML, in turns, with wrk on the same cores."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks import common
from benchmarks.workload import AUTH, REGISTRY, ROUTE, Stays, gru_model, written, wrk
from tests.service.processes import free_port, until
from titra_service.batch.formats import ARROW, JSON

SHARED = [common.TORCH, "onnx", "onnxruntime", "safetensors", "httptools"]
MLSERVER = [*SHARED, "mlserver==1.7.1", "uvloop==0.21.0"]
BENTOML = [*SHARED, "bentoml==1.4.40", "uvloop"]


@dataclass(frozen=True)
class Server:
    pid: int
    single: str
    bodies: Path
    batch: str
    batch_body: bytes
    batch_form: str = JSON

    def stays_a_second(self, stays: int) -> float:
        start, headers = time.perf_counter(), AUTH | {"Content-Type": self.batch_form}
        options = {"headers": headers, "timeout": 120, "trust_env": False}
        httpx.post(self.batch, content=self.batch_body, **options).raise_for_status()
        return stays / (time.perf_counter() - start)


@contextmanager
def peer(command: list[object], ready: str, folder: Path, **settings: object) -> Iterator[int]:
    env = os.environ | {"PYTHONPATH": str(common.PEERS), "OMP_NUM_THREADS": "1"}
    env |= {name: str(value) for name, value in settings.items()}

    def answers() -> bool:
        try:
            return httpx.get(ready, trust_env=False).is_success
        except httpx.TransportError:
            return False

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            list(map(str, command)), env=env, cwd=folder, stdout=log, stderr=log
        ) as process,
    ):
        try:
            until(answers, 120)
            yield process.pid
        finally:
            for each in (*psutil.Process(process.pid).children(recursive=True), process):
                each.kill()


@contextmanager
def mlserver(engine: str, few: Stays, many: Stays) -> Iterator[Server]:
    def tensor(values: np.ndarray) -> dict:
        data = {"shape": values.shape, "data": values.ravel().tolist()}
        return {"inputs": [{"name": "stays", "datatype": "FP32"} | data]}

    folder, port = common.scratch(engine), free_port()
    settings = {"parallel_workers": 0, "debug": False, "gzip_enabled": False, "host": "127.0.0.1"}
    settings |= {"metrics_endpoint": None, "http_port": port, "grpc_port": free_port()}
    model = {"name": "sepsis", "implementation": "mlserver_model.Runtime"}
    model |= {"max_batch_size": 32, "max_batch_time": 0.0005}
    written(folder / "settings.json", [settings])
    written(folder / "model-settings.json", [model])
    program = common.peer_python("mlserver", MLSERVER).with_name("mlserver")
    url = f"http://127.0.0.1:{port}/v2/models/sepsis"
    own = {"ENGINE": engine, "BUNDLE": few.bundle.path}
    with peer([program, "start", folder], f"{url}/ready", folder, **own) as pid:
        bodies = written(folder / "bodies", [tensor(stay[None]) for stay in few.values])
        yield Server(pid, f"{url}/infer", bodies, f"{url}/infer", _compact(tensor(many.values)))


@contextmanager
def bentoml(few: Stays, many: Stays) -> Iterator[Server]:
    folder, port = common.scratch("bentoml"), free_port()
    program = common.peer_python("bentoml", BENTOML).with_name("bentoml")
    url = f"http://127.0.0.1:{port}"
    command = [program, "serve", "bentoml_model:Service", "--host", "127.0.0.1", "--port", port]
    own = {"BUNDLE": few.bundle.path, "BENTOML_HOME": folder, "BENTOML_DO_NOT_TRACK": True}
    with peer(command, f"{url}/readyz", folder, **own) as pid:
        bodies = written(folder / "bodies", [{"stays": [stay]} for stay in few.values.tolist()])
        route = f"{url}/recommend"
        yield Server(pid, route, bodies, route, _compact({"stays": many.values.tolist()}))


@contextmanager
def titra(few: Stays, many: Stays) -> Iterator[Server]:
    folder = common.scratch("serving")
    with common.served(REGISTRY, database_url=f"sqlite:///{folder}/audit.db") as (url, process):
        bodies, route = written(folder / "bodies", few.requests), url + ROUTE
        yield Server(process.pid, route, bodies, f"{route}/batch", many.body(ARROW), ARROW)


def _compact(body: dict) -> bytes:
    return json.dumps(body, separators=(",", ":")).encode()


def turn(server: Server, stays: int, seconds: int) -> list[float]:
    busy, alone = (wrk(server.single, server.bodies, count, seconds) for count in (32, 1))
    time.sleep(0.5)
    speed = server.stays_a_second(stays)
    with ThreadPoolExecutor(1) as pool:
        during = pool.submit(wrk, server.single, server.bodies, 32, seconds)
        while not during.done():
            server.stays_a_second(stays)
    errors = sum(rate.errors for rate in (busy, alone, during.result()))
    return [busy.per_second, alone.p50, busy.p99, during.result().p99, speed, errors]


@common.awake()
def main() -> None:
    rounds, seconds = (1, 2) if common.is_quick(__doc__) else (3, 3)
    few, many = (Stays(gru_model(), count) for count in (500, 10_000))
    starting = {
        "Titra": titra(few, many),
        "MLServer, torch": mlserver("torch", few, many),
        "MLServer, onnxruntime": mlserver("onnxruntime", few, many),
        "BentoML, torch": bentoml(few, many),
    }
    with ExitStack() as stack:
        servers = [stack.enter_context(server) for server in starting.values()]
        for server in servers:
            wrk(server.single, server.bodies, 32, 1)
        sizes = [common.resident_mb(server.pid) for server in servers]
        found = np.array([[turn(s, many.count, seconds) for s in servers] for _ in range(rounds)])
    header = ["Server", "Requests/s", "p50 alone, ms", "p99, ms", "p99 during a batch, ms"]
    header += ["Batch, stays/s", "Errors", "MB"]
    rows = np.c_[np.median(found[..., :-1], axis=0), found[..., -1].sum(0), sizes]
    cells = [[f"{x:,.0f}" if x > 9 or not x else f"{x:.2f}" for x in row] for row in rows]
    common.table(header, ([name, *row] for name, row in zip(starting, cells, strict=True)))


if __name__ == "__main__":
    main()
