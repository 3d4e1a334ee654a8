import json
import tempfile
from pathlib import Path

import pytest

from tests.needs import lacking
from tests.service.ehr import ISSUER, TITRA, serving
from tests.service.harness import client_of, sqlite_beside
from tests.service.processes import Postgres


@pytest.fixture
def client(registry):
    with client_of(registry) as client:
        yield client


@pytest.fixture(scope="session")
def postgres():
    if not (found := sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))):
        lacking("Debian's postgresql package")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(found[-1].parent, folder)
        yield server
        server.crash()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, registry):
    if request.param == "sqlite":
        return sqlite_beside(registry)
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def ehr(monkeypatch):
    """A test EHR that the service is set up to trust."""
    with serving() as ehr:
        monkeypatch.setenv("TITRA_CDS_URLS", TITRA)
        monkeypatch.setenv("TITRA_CDS_ISSUERS", json.dumps({ISSUER: f"{ehr.url}/keys"}))
        monkeypatch.setenv("TITRA_CDS_FHIR_SERVERS", ehr.fhir)
        monkeypatch.setenv("TITRA_CDS_ORIGINS", ISSUER)
        yield ehr


@pytest.fixture
def hooks(ehr, registry):
    """A client of a service that trusts the test EHR."""
    with client_of(registry) as client:
        yield client
