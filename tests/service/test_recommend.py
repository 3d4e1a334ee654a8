import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.service.harness import RECOMMEND, client_of, stay
from tests.toy import add_toy
from titra.registry import Registry

EVENTS = {
    "stay_id": "A17",
    "static": {"age": 71},
    "start": "2026-01-31T08:00:00Z",
    "decision_time": "2026-01-31T12:05:00Z",
    "treatments_recorded": True,
    "events": [
        {"time": "2026-01-31T09:10:00Z", "code": "8867-4", "value": 101},
        {"time": "2026-01-31T10:00:00Z", "code": "fluids", "value": 0.5, "unit": "L"},
    ],
}


def test_advice_has_the_contracts_shape_and_can_be_looked_up(client):
    answer = client.post(RECOMMEND, json=stay()).json()
    assert client.get(f"/v1/decisions/{answer['decision_id']}").json() == answer
    assert answer | {"decision_id": None} == {
        "decision_id": None,
        "stay_id": "A17",
        "model": {"name": "toy", "version": "1"},
        "defer": False,
        "defer_reasons": [],
        "action": {
            "index": 6,
            "label": "fluids under 500 mL; vasopressor under 0.08 ug/kg/min",
            "levels": {"fluids": 1, "vasopressor": 1},
        },
        "candidate": None,
        "value": {"estimate": 85, "low": 82, "high": 88, "clinicians": 82},
        "state": 1,
        "warnings": [],
        "window": 0,
        "simulated": True,
    }


@pytest.mark.parametrize(
    ("request_body", "reason"),
    [
        (stay(70), "unimportant_state"),
        (stay(160), "unsupported_state"),
        (stay(249), "out_of_distribution"),
        (stay(None), "insufficient_data"),
        (stay() | {"windows": [{"features": {"heart_rate": 101}}]}, "insufficient_data"),
        (stay() | {"windows": stay()["windows"] * 20}, "beyond_horizon"),
        (stay() | {"first_eligible_window": 1}, "not_eligible"),
        (stay(130, potassium=2.9), "safety_rule"),
        (stay(130), "safety_rule"),
    ],
)
def test_a_deferral_gives_its_reason_and_no_action(client, request_body, reason):
    answer = client.post(RECOMMEND, json=request_body).json()
    assert (answer["defer"], answer["defer_reasons"]) == (True, [reason])
    assert answer["action"] is answer["candidate"] is None


def test_an_unsupported_model_shows_a_candidate_only_where_nothing_else_defers(registry):
    add_toy(registry, supported=False, name="weak")
    with client_of(registry) as client:
        clear, quiet = (
            client.post("/v1/models/weak/recommend", json=stay(rate)).json() for rate in (101, 70)
        )
    assert (clear["action"], clear["candidate"]["index"]) == (None, 6)
    assert (clear["defer_reasons"], clear["value"]["estimate"]) == (["insufficient_evidence"], 82)
    assert quiet["candidate"] is None


def test_an_implausible_value_is_set_aside_with_a_warning(client):
    answer = client.post(RECOMMEND, json=stay(lactate=900)).json()
    assert answer["action"]["index"] == 6
    assert "lactate was outside" in answer["warnings"][0]


def test_an_explanation_gives_no_q_value_to_unsupported_actions(client):
    windows = stay(lactate=3)["windows"] + stay()["windows"]
    basis = client.post(f"{RECOMMEND}?explain=true", json=stay() | {"windows": windows}).json()
    q = {a["index"]: a["q_value"] for a in basis["explanation"]["actions"] if a["q_value"]}
    assert q == {0: 80, 6: 85}
    statuses = [each["status"] for each in basis["explanation"]["inputs"]]
    assert statuses == ["used", "used", "carried_forward", "missing"]


def test_events_give_the_same_decision_as_windows_whatever_happens_later(client):
    later = [
        {"time": "2026-01-31T12:00:00Z", "code": "heart_rate", "value": 160},
        {"time": "2026-01-31T11:00:00Z", "code": "heart_rate", "value": 190}
        | {"available_time": "2026-01-31T12:01:00Z"},
    ]
    bodies = stay(), EVENTS, EVENTS | {"events": EVENTS["events"] + later}
    answers = [client.post(RECOMMEND, json=body).json() for body in bodies]
    assert [(a["state"], a["action"]["index"]) for a in answers] == [(1, 6)] * 3


def test_events_without_a_record_of_treatment_are_not_untreated(client):
    body = EVENTS | {"events": EVENTS["events"][:1], "treatments_recorded": False}
    assert client.post(RECOMMEND, json=body).json()["defer_reasons"] == ["insufficient_data"]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (stay("SECRET"), "windows[0].features.heart_rate"),
        (stay(float("nan")), "windows[0].features.heart_rate"),
        (stay(True), "windows[0].features.heart_rate"),
        (stay(hart_rate=7777), "windows[0].features.hart_rate"),
        (stay() | {"step": "2h"}, "step"),
        (stay() | {"windows": []}, "windows"),
        (stay(stay_id="SECRET\0"), "stay_id"),
        ({"windows": stay()["windows"]}, "stay_id"),
        ({k: v for k, v in EVENTS.items() if k != "treatments_recorded"}, "treatments_recorded"),
        (EVENTS | {"start": "2026-01-31T08:00:00"}, "start"),
        (EVENTS | {"decision_time": "2026-01-30T08:00:00Z"}, "decision_time"),
    ],
)
def test_bad_input_is_named_and_never_repeated(client, body, field):
    reply = client.post(RECOMMEND, content=json.dumps(body))
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert reply.headers["content-type"] == "application/problem+json"
    assert "SECRET" not in reply.text
    assert "7777" not in reply.text


@pytest.mark.parametrize("body", [b"", b"\xff", b"[" * 100_000, b'{"stay_id": "a", "windows": [{'])
def test_a_body_that_is_not_json_is_refused(client, body):
    assert client.post(RECOMMEND, content=body).status_code == 422


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.sampled_from([stay(), EVENTS]), st.integers(0, 330), st.integers(0, 4), st.binary(max_size=4)
)
def test_damaged_requests_never_cause_a_500(client, body, place, lost, noise):
    text = json.dumps(body).encode()
    reply = client.post(RECOMMEND, content=text[:place] + noise + text[place + lost :])
    assert reply.status_code in (200, 422)


def test_with_no_sound_model_the_service_is_live_but_not_ready(tmp_path):
    with client_of(Registry(tmp_path / "registry")) as client:
        assert client.get("/health/live").status_code == 200
        assert client.get("/health/ready").status_code == 503
        assert client.post(RECOMMEND, json=stay()).status_code == 404
