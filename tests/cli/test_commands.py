import csv
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.core.test_files import WINDOWS
from tests.service.harness import RECOMMEND, client_of, stay
from tests.toy import TASK, add_toy
from tests.training import cohorts


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train nothing.toml data", "Cannot read the task"),
        ("train sepsis nowhere", "does not exist"),
        ("train sepsis . --step soon", "cannot be the step"),
        ("train toy.toml windows.csv", "needs at least 11"),
        ("score other windows.csv --out s.csv", "no model `other`"),
        ("score toy windows.csv --out s.xlsx", "must name a file"),
        ("score toy windows.csv --out windows.csv", "part of the data"),
        ("import mimic4 . out --task sepsis", "patients"),
        ("import meds . out --task sepsis", "[meds]"),
        ("study step-size sepsis windows.csv --out out", "needs `stays` and `events`"),
        ("study step-size sepsis . --out out --register 3h", "no policy `3h`"),
        ("models rollback toy", "was live before"),
        ("audit export", "no audit store"),
        ("simulate sepsis .", "new or empty folder"),
    ],
)
def test_a_mistake_gets_a_message_and_status_2(titra, line, cause):
    Path("toy.toml").write_text(TASK)
    Path("windows.csv").write_text(WINDOWS)
    ran = titra(line)
    assert (ran.status, cause in ran.err) == (2, True), ran.err


def test_help_loads_nothing_heavy():
    code = "import sys, titra_cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "fastapi", "torch"} & set(loaded)


def test_score_and_both_routes_agree_on_every_window(titra, registry):
    values, doses, risk = cohorts.Clinic(0.5).run(1500, 0)
    table = pd.DataFrame(values.reshape(-1, 2), columns=["illness", "kind"])
    table = table.assign(stay_id=table.index // 4, window=table.index % 4, pill=doses.ravel())
    table.assign(died=(risk > 0.5).repeat(4)).to_parquet("windows.parquet")
    Path("pill.toml").write_text(cohorts.TASK)
    model = json.loads(titra("train pill.toml . --preset quick --json").out)
    assert (model["name"], model["version"], model["verdict"]) == ("pill", "1", "supported")
    assert model["gain"]["low"] < model["gain"]["estimate"] < model["gain"]["high"]
    assert titra("score pill windows.parquet --out scores.csv").status == 0
    scores = list(csv.DictReader(Path("scores.csv").read_text().splitlines()))[:120]

    windows = [
        {"features": {"illness": row.illness, "kind": row.kind}, "treatments": {"pill": row.pill}}
        for row in table[:120].itertuples()
    ]
    items = [{"stay_id": "s", "windows": windows[n - n % 4 : n + 1]} for n in range(120)]
    with client_of(registry) as client:
        route = "/v1/models/pill/recommend"
        single = [client.post(route, json=item).json() for item in items]
        results = client.post(f"{route}/batch", json={"items": items}).json()["results"]
    assert {row["defer"] for row in scores} == {"true", "false"}
    for answers in (single, [result["decision"] for result in results]):
        for row, answer in zip(scores, answers, strict=True):
            assert row["action"] == (str(answer["action"]["index"]) if answer["action"] else "")
            assert row["defer_reasons"].split() == answer["defer_reasons"]
            if row["state"]:
                assert int(row["state"]) == answer["state"]
                assert float(row["value"]) == answer["value"]["estimate"]


def test_models_are_listed_verified_promoted_and_rolled_back(titra, registry):
    add_toy(registry, supported=False)
    assert "toy@2 is live" in titra("models promote toy@2").out
    listed = json.loads(titra("models list --json").out)["models"]
    assert [(m["status"], m["verdict"]) for m in listed] == [
        ("", "supported"),
        ("live", "unsupported"),
    ]
    assert "toy@1 is live" in titra("models rollback toy").out
    assert "4 states, 25 actions" in titra("models show toy").out
    (registry.root / "toy/2/report.html").write_text("edited")
    assert (titra("models verify toy@1").status, titra("models verify").status) == (0, 2)


def test_keys_and_the_audit_trail(titra, registry):
    key = {"Authorization": f"Bearer {titra('keys create ward').out.strip()}"}
    with client_of(registry) as client:
        decision = client.post(RECOMMEND, json=stay(), headers=key).json()["decision_id"]
    assert json.loads(titra("audit export").out)["caller"] == "ward"
    assert json.loads(titra(f"audit replay {decision}").out)["same"]
    assert "Deleted 0" in titra("audit purge --before 2020-01-01 --yes").out
    assert titra("keys revoke ward").status == 0
    with client_of(registry) as client:
        assert client.post(RECOMMEND, json=stay(), headers=key).status_code == 401


def test_the_set_up_sheet_and_an_example_call_that_gets_a_card(titra, registry):
    sheet = titra("ehr sheet toy --url https://titra.example").out
    assert "https://titra.example/cds-services/toy" in sheet
    assert "MedicationAdministration?patient={{context.patientId}}" in sheet
    with client_of(registry) as client:
        reply = client.post("/cds-services/toy", content=titra("ehr example toy").out)
    assert reply.headers["titra-outcome"] == "card"
