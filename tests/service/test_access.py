import json
import re

import pytest

from tests.service.harness import KEY, RECOMMEND, stay
from tests.service.processes import running, until
from titra_service.store.keys import create_key, revoke_key

OPEN = {"/health/live", "/health/ready"}


def key_with(client, name, *scopes, rate_limit=None):
    service = client.app.state.service
    with service.database.write() as connection:
        secret = create_key(connection, name, scopes, rate_limit)
    service.keyring.refresh()
    return {"Authorization": f"Bearer {secret}"}


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer wrong", f"Basic {KEY}"])
def test_every_route_but_the_probes_needs_a_key(client, header):
    for path, methods in client.app.openapi()["paths"].items():
        for method in methods:
            url = re.sub(r"\{\w+\}", "toy", path)
            reply = client.request(method, url, headers={"Authorization": header})
            assert reply.status_code == (200 if path in OPEN else 401), (method, path)


def test_each_scope_opens_only_its_own_routes(client):
    calls = {
        "score": ("POST", RECOMMEND),
        "audit": ("GET", "/v1/decisions"),
        "admin": ("POST", "/v1/models/toy/rollback"),
    }
    for scope in calls:
        key = key_with(client, scope, scope)
        statuses = {s: client.request(*call, headers=key).status_code for s, call in calls.items()}
        assert [s for s, status in statuses.items() if status != 403] == [scope]


def test_a_scoring_key_sees_only_its_own_decisions(client):
    ward, other = key_with(client, "ward", "score"), key_with(client, "other", "score")
    decision = client.post(RECOMMEND, json=stay(), headers=ward).json()["decision_id"]
    found = [client.get(f"/v1/decisions/{decision}", headers=key) for key in (ward, other)]
    assert [reply.status_code for reply in found] == [200, 404]


def test_a_key_is_stored_hashed_and_stops_working_when_revoked(client, tmp_path):
    key = key_with(client, "ward", "score")
    secret = key["Authorization"].split()[1].encode()
    assert not any(secret in file.read_bytes() for file in tmp_path.glob("audit.db*"))
    with client.app.state.service.database.write() as connection:
        revoke_key(connection, "ward")
    until(lambda: client.get("/v1/models", headers=key).status_code == 401)


def test_a_rate_limit_holds_for_its_own_key_only(client):
    slow = key_with(client, "slow", "score", rate_limit=0.01)
    replies = [client.get("/v1/models", headers=key) for key in (slow, slow, {})]
    assert [reply.status_code for reply in replies] == [200, 429, 200]
    assert replies[1].headers["retry-after"]


def test_logs_and_metrics_hold_request_ids_and_counts_but_nothing_of_the_patient(
    registry, tmp_path
):
    with (tmp_path / "log").open("w") as log, running(registry, log) as client:
        client.post(RECOMMEND, json=stay(101, "MRN-SECRET"), headers={"X-Request-ID": "trace-1"})
        client.post(RECOMMEND, json=stay("SECRET"))
        client.get("/v1/decisions?stay_id=MRN-SECRET")
        client.get("/v1/models/SECRET")
        metrics = client.get("/metrics").text
        client.process.terminate()
        client.process.wait()
    text = (tmp_path / "log").read_text()
    assert "trace-1" in [json.loads(line).get("request_id") for line in text.splitlines()]
    assert 'titra_decisions_total{model="toy",outcome="alert",version="1"} 1.0' in metrics
    assert "SECRET" not in text + metrics
    assert KEY not in text
