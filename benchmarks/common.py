"""What the benchmarks share: folders, peers' environments, timing and tables."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / ".bench"
PEER_PYTHON = "python3.11"
"""One interpreter on which every peer installs."""
TORCH = "torch==2.13.0"
D3RLPY = [TORCH, "d3rlpy==2.8.1", "polars"]
PEERS = Path(__file__).parent / "peers"
DATA = Path(os.environ.get("TITRA_TEST_DATA", ROOT.parent / "shared/data"))
KEY = "benchmark-key"


@dataclass(frozen=True)
class Usage:
    wall: float
    peak_mb: float
    """Of all its processes together, sampled every 50 ms."""
    output: str


def is_quick(description: str | None) -> bool:
    """Read the command line, whose one option asks for a short run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true")
    return parser.parse_args().quick


def scratch(name: str) -> Path:
    """An empty folder."""
    folder = FOLDER / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def peer_python(name: str, requirements: Sequence[str]) -> Path:
    """The interpreter of a peer's own environment, which is made on first use."""
    folder = FOLDER / "peers" / name
    python, installed = folder / "bin/python", folder / "installed.txt"
    if not installed.exists() or installed.read_text().split() != sorted(requirements):
        subprocess.run([PEER_PYTHON, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        installed.write_text("\n".join(sorted(requirements)))
    return python


def titra(*arguments: object) -> list[str]:
    """The command line that a user would type."""
    return [str(Path(sys.executable).with_name("titra")), *map(str, arguments)]


def measure(command: Sequence[object], env: dict[str, str] | None = None) -> Usage:
    """Run a command to its end. `env` adds to the environment."""
    start, peak, env = time.perf_counter(), 0.0, os.environ | (env or {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), env=env, **pipes) as process:
        while process.returncode is None:
            try:
                out, err = process.communicate(timeout=0.05)
            except subprocess.TimeoutExpired:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, resident_mb(process.pid))
    if process.returncode:
        raise RuntimeError(f"{command} ended with {process.returncode}:\n{err[-4000:]}")
    return Usage(time.perf_counter() - start, peak, out)


@contextmanager
def served(registry: Path, **settings: object) -> Iterator[tuple[str, subprocess.Popen]]:
    """`titra serve` on a free port, with its audit store beside the registry."""
    usual = {"api_key": KEY, "database_url": f"sqlite:///{registry.parent}/audit.db"}
    env = {f"TITRA_{name.upper()}": str(value) for name, value in (usual | settings).items()}
    command = titra("serve", "--registry", registry, "--port", 0)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | env, text=True
    ) as process:
        try:
            yield next(n for n in process.stdout if n.startswith("Serving")).split()[-1], process
        finally:
            process.terminate()


@contextmanager
def awake() -> Iterator[None]:
    """Fill idle time at the lowest priority. A virtual core that has slept wakes slowly, and by
    an amount that swamps the differences between servers."""
    spin = ["chrt", "--idle", "0", "sh", "-c", "while :; do :; done"]
    cores = os.sched_getaffinity(0)
    spinners = [subprocess.Popen(["taskset", "--cpu-list", str(core), *spin]) for core in cores]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def resident_mb(pid: int) -> float:
    """Of a process and its children."""
    process = psutil.Process(pid)
    return sum(p.memory_info().rss for p in (process, *process.children(True))) / 2**20


def peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)
