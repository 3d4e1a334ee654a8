import pytest

from tests.service.harness import RECOMMEND, client_of, stay
from tests.service.processes import until
from tests.toy import add_toy

TOY = "/v1/models/toy"


@pytest.fixture
def client(registry):
    """toy@2 is unsupported, so the two versions answer differently."""
    add_toy(registry, supported=False)
    with client_of(registry) as client:
        yield client


def asked(client, query=""):
    answer = client.post(RECOMMEND + query, json=stay()).json()
    return answer["model"]["version"], answer["defer"]


def test_the_list_describes_each_models_inputs(client):
    (model,) = client.get("/v1/models").json()["models"]
    assert (model["version"], model["versions"], len(model["actions"])) == ("1", ["1", "2"], 25)
    window = model["input_schema"]["properties"]["windows"]["items"]["properties"]
    assert list(window["features"]["properties"]) == ["heart_rate", "lactate", "potassium"]


def test_pin_promote_and_roll_back(client):
    assert (asked(client), asked(client, "?version=2")) == (("1", False), ("2", True))
    client.post(f"{TOY}/promote", json={"version": "2"})
    assert asked(client) == ("2", True)
    client.post(f"{TOY}/rollback")
    assert asked(client) == ("1", False)
    assert client.post(f"{TOY}/rollback").status_code == 409


def test_a_corrupt_version_is_reported_and_the_old_one_keeps_serving(client, registry):
    (registry.root / "toy/2/encoder.onnx").write_bytes(b"rot")
    assert client.post(f"{TOY}/promote", json={"version": "2"}).status_code == 409
    (registry.root / "toy/live.json").write_text('{"live": "2"}')
    until(lambda: "encoder.onnx" in (client.get(TOY).json()["problem"] or ""))
    assert asked(client) == ("1", False)
    assert 'titra_model_problem{model="toy"} 1.0' in client.get("/metrics").text


def test_a_shadow_is_recorded_and_compared_but_never_shown(client):
    client.put(f"{TOY}/shadow", json={"version": "2"})
    assert asked(client) == ("1", False)
    client.post(RECOMMEND, json=stay(70))
    assert client.post(f"{RECOMMEND}?version=2", json=stay()).status_code == 409
    (comparison,) = client.get(f"{TOY}/monitoring").json()["shadows"]
    assert comparison["agreement"] == 0.5
    assert comparison["disagreements"] == [{"live_action": 6, "shadow_action": None, "count": 1}]


def test_a_silent_model_records_its_advice_and_gives_none(client):
    client.put(f"{TOY}/silent", json={"silent": True})
    for query in ("?explain=true", "?version=2", ""):
        answer = client.post(RECOMMEND + query, json=stay()).json()
        assert answer["defer_reasons"] == ["silent_trial"]
        assert not any(answer.get(k) for k in ("action", "candidate", "value", "explanation"))
    record = client.get(f"/v1/decisions/{answer['decision_id']}/record").json()
    assert record["decided"]["action"] == 6
