"""The committed OpenAPI document, and clients that are generated from it."""

import json
import os
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

from tests.needs import program
from tests.service.harness import KEY, RECOMMEND, stay
from tests.service.processes import running
from titra_service.app import routed_app

DOCUMENT = Path(__file__).parents[2] / "docs/openapi.json"
ANNOTATIONS = "/usr/share/java/jakarta-annotation-api.jar"
CLIENTS, TOOLS = Path(__file__).with_name("clients"), Path(sys.executable).parent


@pytest.fixture
def service(registry):
    """Schemathesis submits jobs faster than they start, and would count a full queue's 503."""
    with running(registry, max_batches=10_000) as client:
        yield client


@pytest.fixture
def run(tmp_path):
    def run(*command):
        env = os.environ | {"PATH": f"{TOOLS}:{os.environ['PATH']}", "NO_PROXY": "127.0.0.1"}
        words = list(map(str, command))
        done = subprocess.run(words, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_document_has_not_drifted():
    same = json.loads(DOCUMENT.read_text()) == routed_app().openapi()
    assert same, "run: titra openapi > docs/openapi.json"


def test_schemathesis_finds_no_500_and_no_answer_outside_the_schema(service, run, tmp_path):
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "toy"\n')
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    report = run(
        *("schemathesis", "run", DOCUMENT, "--url", service.base_url, "--seed", 0),
        *("--checks", f"{checks},response_schema_conformance", "--max-examples", 10),
        *("--phases", "examples,coverage,fuzzing", "--header", f"Authorization: Bearer {KEY}"),
    )
    assert "passed" in report


def test_a_generated_python_client(service, run):
    """The generator has its own environment, or it would hold back Titra's httpx and typer."""
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    wanted = "--no-compile", "--requirement", CLIENTS / "requirements.txt"
    run("pip", "--python", "env/bin/python", "install", *wanted)
    options = "--meta", "none", "--output-path", "titra_client"
    run("env/bin/openapi-python-client", "generate", "--path", DOCUMENT, *options)
    caller = (CLIENTS / "caller.py").read_text()
    found = run("env/bin/python", "-c", caller, service.base_url, KEY, json.dumps(stay()))
    assert json.loads(found) == [6, 404, 85]


def test_a_generated_typescript_client(service, run, tmp_path):
    shutil.copytree(CLIENTS, tmp_path, dirs_exist_ok=True)
    run(program("npm"), "install", "--no-audit", "--no-fund", "--ignore-scripts")
    run("node_modules/.bin/openapi-typescript", DOCUMENT, "--output", "titra.ts")
    options = "--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"
    run("node_modules/.bin/tsc", *options, "caller.ts")
    assert json.loads(run("node", "caller.js", service.base_url, KEY)) == [6, 404]


def test_a_generated_java_client(service, run, tmp_path):
    """The generator's jar holds Jackson too; the annotations are Debian's."""
    jar = files("openapi_generator_cli") / "openapi-generator.jar"
    options = "library=native,openApiNullable=false,useJakartaEe=true"
    run(program("java"), "-jar", jar, "generate", "-g", "java", "-i", DOCUMENT, "-p", options)
    sources = [*tmp_path.glob("src/main/**/*.java"), CLIENTS / "Caller.java"]
    run(program("javac"), "-proc:none", "-cp", f"{jar}:{ANNOTATIONS}", "-d", "classes", *sources)
    decision = service.post(RECOMMEND, json=stay()).json()["decision_id"]
    answer = run("java", "-cp", f"classes:{jar}", "Caller", service.base_url, KEY, decision)
    assert json.loads(answer) == [6, 1]
