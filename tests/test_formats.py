"""What format 1 stored must open in every later release. Never regenerate these files."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from tests.service.harness import client_of
from titra.registry import Registry

STORED = Path(__file__).with_name("format1")


@pytest.fixture
def client(tmp_path):
    shutil.copytree(STORED / "registry", tmp_path / "registry")
    (tmp_path / "audit.db").write_bytes(gzip.decompress((STORED / "audit.db.gz").read_bytes()))
    with client_of(Registry(tmp_path / "registry")) as client:
        yield client


def test_the_registry_opens_with_its_pointer_and_verdicts(client):
    (model,) = client.get("/v1/models").json()["models"]
    assert (model["live"], model["shadow"], model["verdict"]) == ("1", "2", "supported")
    assert client.get("/v1/models/pill?version=2").json()["method"] == "bcq"


def test_the_audit_store_opens_whole_and_every_decision_replays(client):
    records = list(map(json.loads, client.get("/v1/decisions/export").iter_lines()))
    written = list(map(json.loads, (STORED / "export.ndjson").read_text().splitlines()))
    assert {record["decided"]["version"] for record in written} == {"1", "2"}
    for record, old in zip(records, written, strict=True):
        assert old.items() <= record.items()
        assert client.get(f"/v1/decisions/{record['decision_id']}/replay").json()["same"]
