import io
import json

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from tests.service.harness import RECOMMEND, client_of, stay
from tests.service.processes import running, until
from tests.service.test_recommend import EVENTS
from titra_service.batch.formats import ARROW, CSV, JSON, NDJSON, PARQUET

BATCH, JOBS = f"{RECOMMEND}/batch", "/v1/models/toy/jobs"
TABLE = pa.table(
    {"stay_id": ["a", "gap", "=b", "a"], "window": [1, 3, 0, 0], "heart_rate": [101, 90, 70, 160]}
    | {name: [0.0] * 4 for name in ("fluids", "vasopressor")}
    | {"age": [71] * 4, "lactate": [None, 2.0, None, None], "potassium": [4.0] * 4}
)
READERS = {
    ARROW: lambda file: pa.ipc.open_stream(file).read_all(),
    PARQUET: pa.parquet.read_table,
    CSV: pa.csv.read_csv,
}


def encoded(form):
    file = io.BytesIO()
    writer = {ARROW: pa.ipc.new_stream, PARQUET: pa.parquet.ParquetWriter, CSV: pa.csv.CSVWriter}
    with writer[form](file, TABLE.schema) as table:
        table.write_table(TABLE)
    return file.getvalue()


def lines(items):
    return "\n".join(map(json.dumps, items))


def test_one_bad_item_spoils_no_other_and_the_order_is_kept(client):
    items = [stay(101, "a"), stay("x"), 7, stay(70, "b")]
    as_json = client.post(BATCH, json={"items": items}).json()["results"]
    streamed = client.post(BATCH, content=lines(items), headers={"Content-Type": NDJSON})
    for results in (as_json, list(map(json.loads, streamed.iter_lines()))):
        assert [r.get("decision", {}).get("state") for r in results] == [1, None, None, 0]
        assert results[1]["error"]["field"] == "windows[0].features.heart_rate"


@pytest.mark.parametrize("form", [ARROW, PARQUET, CSV])
def test_a_table_is_answered_in_its_own_format_with_an_error_for_each_bad_stay(client, form):
    reply = client.post(BATCH, content=encoded(form), headers={"Content-Type": form})
    first, gap, last = READERS[form](io.BytesIO(reply.content)).to_pylist()
    assert (first["action"], first["window"], last["defer"]) == (6, 1, True)
    assert "one row for each of its windows" in gap["error"]
    assert last["stay_id"] == ("'=b" if form == CSV else "=b")


@pytest.mark.parametrize("form", [ARROW, PARQUET, CSV])
@pytest.mark.parametrize("kept", [0, 9, 60])
def test_a_table_that_is_cut_short_is_refused(client, form, kept):
    reply = client.post(BATCH, content=encoded(form)[:kept], headers={"Content-Type": form})
    assert reply.status_code == 422


def test_the_limits_count_items_events_and_bytes(registry):
    huge = EVENTS | {"events": EVENTS["events"] * 50_000}
    with client_of(registry, max_items=3) as client:
        assert client.post(BATCH, json={"items": [stay()] * 4}).status_code == 413
        refused, fine = client.post(BATCH, json={"items": [huge, stay()]}).json()["results"]
        assert (refused["error"]["status"], fine["decision"]["state"]) == (413, 1)
    with client_of(registry, max_batch_bytes=100) as client:
        assert client.post(BATCH, json={"items": [stay()]}).status_code == 413


def test_a_retried_batch_gets_the_same_decisions(client):
    body, key = {"items": [stay(101, "a"), stay(70, "b")]}, {"Idempotency-Key": "k"}
    first, again = (client.post(BATCH, json=body, headers=key).json() for _ in range(2))
    assert first == again
    assert len(client.get("/v1/decisions").json()["records"]) == 2


def test_a_job_is_submitted_polled_downloaded_and_deleted(registry, database_url):
    with client_of(registry, database_url=database_url) as client:
        reply = client.post(JOBS, content=encoded(CSV), headers={"Content-Type": CSV})
        job = reply.headers["location"]
        until(lambda: client.get(job).json()["status"] == "done")
        assert (client.get(job).json()["done"], client.get(job).json()["errors"]) == (3, 1)
        results = client.get(f"{job}/results", headers={"Accept": JSON}).json()["results"]
        assert results[0]["decision"]["action"]["index"] == 6
        assert client.delete(job).status_code == 204
        assert client.get(job).status_code == 404


def test_a_job_goes_on_after_a_restart_and_records_each_item_once(registry):
    names = [str(number) for number in range(15_000)]
    body = lines(stay(101, name) for name in names)
    with running(registry) as client:
        job = client.post(JOBS, content=body, headers={"Content-Type": NDJSON}).headers["location"]
        until(lambda: client.get(job).json()["done"])
        client.process.terminate()
        client.process.wait()
    with running(registry) as client:
        until(lambda: client.get(job).json()["status"] == "done")
        results = client.get(f"{job}/results").iter_lines()
        assert [json.loads(line)["decision"]["stay_id"] for line in results] == names
        assert client.get("/v1/models/toy/monitoring").json()["decisions"] == len(names)
