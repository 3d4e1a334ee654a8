import csv
import json
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from tests.service.harness import RECOMMEND, client_of, stay
from titra_service.store import audit


@pytest.fixture
def client(registry, database_url):
    with client_of(registry, database_url=database_url) as client:
        yield client


def decided(client, *arguments, **features):
    answer = client.post(RECOMMEND, json=stay(*arguments, **features)).json()
    return f"/v1/decisions/{answer['decision_id']}"


def test_a_record_says_who_asked_what_of_which_model_and_replays(client, registry):
    decision = decided(client, lactate=2.1)
    record = client.get(f"{decision}/record").json()
    assert (record["caller"], record["stay_id"]) == ("(TITRA_API_KEY)", "A17")
    assert record["digest"] == registry.load("toy").digest
    assert record["inputs"]["windows"] == stay(lactate=2.1)["windows"]
    assert client.get(f"{decision}/replay").json()["same"]


def test_an_idempotency_key_gives_the_first_answer_and_only_for_that_request(client):
    def ask(rate):
        return client.post(RECOMMEND, json=stay(rate), headers={"Idempotency-Key": "once"})

    assert ask(101).json() == ask(101).json()
    assert ask(70).status_code == 422
    assert len(client.get("/v1/decisions").json()["records"]) == 1


def test_records_are_filtered_paged_and_exported_as_text(client):
    for name in ("a", "=cmd()", "a", "a"):
        decided(client, 101, name)
    page = client.get("/v1/decisions", params={"stay_id": "a", "limit": 2}).json()
    rest = client.get("/v1/decisions", params={"stay_id": "a", "before": page["next"]}).json()
    assert (len(page["records"]), len(rest["records"]), rest["next"]) == (2, 1, None)
    assert client.get("/v1/decisions?until=2020-01-01").json()["records"] == []
    rows = csv.DictReader(client.get("/v1/decisions/export?format=csv").iter_lines())
    assert [row["stay_id"] for row in rows] == ["a", "a", "'=cmd()", "a"]
    whole = map(json.loads, client.get("/v1/decisions/export").iter_lines())
    assert all(record["inputs"]["static"] == {"age": 71} for record in whole)


def test_monitoring_counts_alerts_reasons_and_the_newest_feedback(client):
    first, second, _, _ = (decided(client, rate) for rate in (101, 101, 70, 160))
    for decision, outcome in ((first, "followed"), (first, "overridden"), (second, "followed")):
        given = {"outcome": outcome, "reason": "overload"}
        assert client.post(f"{decision}/feedback", json=given).status_code == 201
    seen = client.get("/v1/models/toy/monitoring").json()
    assert (seen["decisions"], seen["alert_share"], seen["override_rate"]) == (4, 0.5, 0.5)
    assert {r["name"] for r in seen["defer_reasons"]} == {"unimportant_state", "unsupported_state"}
    assert seen["override_reasons"] == [{"name": "overload", "count": 1, "share": 1}]


def test_drift_is_flagged_in_values_missingness_and_states(client):
    items = [stay(130, str(number), potassium=4) for number in range(120)]
    client.post(f"{RECOMMEND}/batch", json={"items": items})
    drift = client.get("/v1/models/toy/monitoring").json()["drift"]
    flagged = {f["name"]: (f["shift"], f["missing"]) for f in drift["features"] if f["drifted"]}
    assert flagged == {"heart_rate": (1, 0), "lactate": (None, 1)}
    assert drift["states_drifted"]


@pytest.mark.parametrize("change", ["UPDATE decisions SET action = 0", "DELETE FROM decisions"])
def test_the_database_itself_refuses_to_change_a_record(client, change):
    decided(client)
    database = client.app.state.service.database
    with pytest.raises(sa.exc.IntegrityError, match="append-only"), database.write() as connection:
        connection.exec_driver_sql(change)


def test_a_purge_takes_only_what_is_older_than_its_time(client):
    decision, database = decided(client), client.app.state.service.database
    client.post(f"{decision}/feedback", json={"outcome": "followed"})

    def purge(before):
        count = audit.record_purge(database, before, "test")
        with database.write() as connection:
            audit.purge_some(connection)
        return count, client.get(decision).status_code

    assert purge(datetime.now(UTC) - timedelta(hours=1)) == (0, 200)
    assert purge(datetime.now(UTC)) == (1, 404)
