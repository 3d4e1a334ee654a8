"""Titra as users get it: the wheel, the demo, and the plain install."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from titra_cli.main import TRAIN_EXTRA

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The built wheel, unpacked outside the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(*folder.glob("*.whl")) as file:
        file.extractall(folder / "site")
    return folder / "site"


def started(wheel, folder, line, without=()):
    """A command of the wheel's, in a Python that cannot import the packages `without`."""
    code = f"""
import sys
sys.modules.update(dict.fromkeys({list(without)}))
import titra, titra_cli.main
assert titra.__file__.startswith({str(wheel)!r})
titra_cli.main.run()"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    env = os.environ | {"PYTHONPATH": str(wheel), "NO_PROXY": "127.0.0.1"}
    return subprocess.Popen(
        [sys.executable, "-c", code, *line.split()], cwd=folder, env=env, **pipes
    )


def lines_until(process, start):
    lines = []
    for line in process.stdout:
        lines.append(line.strip())
        if line.startswith(start):
            return lines
    raise AssertionError("\n".join(lines))


def test_the_wheel_has_every_file_of_the_packages(wheel):
    for package in ("models/titra", "training/titra_training", "service/titra_service"):
        files = [f for f in (ROOT / package).rglob("*") if f.is_file() and f.suffix != ".pyc"]
        assert all((wheel / f.relative_to((ROOT / package).parent)).exists() for f in files)


def test_the_demo_earns_its_verdict_and_its_curl_lines_work(wheel, tmp_path):
    with started(wheel, tmp_path, "demo --port 0") as demo:
        try:
            lines = lines_until(demo, "Console:")
            calls = [f"{line} --noproxy '*' -sS" for line in lines if line.startswith("curl")]
            answers = [json.loads(subprocess.check_output(call, shell=True)) for call in calls]
        finally:
            demo.terminate()
    assert any(line.startswith("Supported:") for line in lines)
    assert [answer["defer"] for answer in answers] == [False, True]


def test_the_demo_is_unsupported_when_treatment_does_nothing(titra):
    assert "Unsupported, so this model defers" in titra("demo --effect 0 --no-serve").out


def test_without_the_train_extra_serve_works_and_train_says_what_to_install(wheel, registry):
    line = f"serve --port 0 --registry {registry.root}"
    with started(wheel, registry.root.parent, line, TRAIN_EXTRA) as service:
        try:
            assert lines_until(service, "No key is configured")[-2].startswith("Serving toy")
        finally:
            service.terminate()
    with started(wheel, registry.root.parent, "train sepsis data", TRAIN_EXTRA) as training:
        assert 'pip install ".[train]"' in training.stdout.read()
    assert training.returncode == 2
