import re

import pytest

from tests.service import ehr as fhir
from tests.service.ehr import bundle, call, observation, signed
from tests.service.harness import RECOMMEND, client_of, stay
from tests.toy import add_toy
from titra_service.cds.cards import plain

HOOK = "/cds-services/toy"
REASON = {"system": "urn:titra:override-reason", "code": "disagree"}


def has_empty(value):
    """The specification forbids null, "", [] and {}."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return value in (None, "", [], {}) or any(map(has_empty, inner))


def outcome(client, body):
    reply = client.post(HOOK, json=body)
    assert reply.status_code == 200, reply.text
    assert bool(reply.json()["cards"]) == (reply.headers["titra-outcome"] == "card")
    return reply.headers["titra-outcome"]


def record_of(client, card):
    return client.get(f"/v1/decisions/{card['uuid']}/record").json()


def feedback(card, **more):
    item = {"card": card["uuid"], "outcome": "overridden", "outcomeTimestamp": fhir.ago(0)}
    return {"feedback": [item | more]}


def test_discovery_lists_every_model_under_both_hooks_whatever_its_verdict(registry):
    add_toy(registry, supported=False, name="weak")
    with client_of(registry) as client:
        services = client.get("/cds-services").json()["services"]
    assert [s["id"] for s in services] == ["toy", "toy", "weak", "weak"]
    assert {s["hook"] for s in services} == {"patient-view", "order-sign"}
    assert all(s["description"] and not has_empty(s) for s in services)
    queries = " ".join(services[0]["prefetch"].values())
    assert set(re.findall(r"\{\{(.*?)\}\}", queries)) == {"context.patientId"}
    assert "8867-4" in queries


def test_a_card_keeps_to_the_specification_and_says_what_it_rests_on(hooks):
    (card,) = hooks.post(HOOK, json=call()).json()["cards"]
    assert not has_empty(card)
    assert len(card["summary"]) < 140
    assert "fluids under 500 mL" in card["summary"]
    assert (card["indicator"], card["source"]["label"]) == ("info", "Titra: toy, version 1")
    assert re.fullmatch("[a-z0-9]{1,100}", card["source"]["topic"]["code"])
    assert all({"code", "system", "display"} <= set(reason) for reason in card["overrideReasons"])
    for part in ("heart rate 101", "Missing: lactate, potassium", "15% (95% interval 12 to 18)"):
        assert part in card["detail"]


def test_the_same_patient_as_fhir_and_natively_gets_the_same_decision(hooks):
    record = record_of(hooks, *hooks.post(HOOK, json=call()).json()["cards"])
    events = [
        {"time": fhir.ago(3), "code": "heart_rate", "value": 101},
        {"time": fhir.ago(2), "code": "fluids", "value": 500},
    ]
    times = {"start": fhir.ago(5), "decision_time": fhir.ago(0), "treatments_recorded": True}
    body = {"stay_id": "e1", "static": record["inputs"]["static"], "events": events} | times
    native = hooks.post(RECOMMEND, json=body).json()
    assert all(native[key] == record["answer"][key] for key in ("action", "state", "value"))
    assert record["inputs"]["windows"] == stay()["windows"]


def test_there_is_no_card_for_a_deferral_an_outsider_or_a_patient_as_the_user(hooks):
    assert outcome(hooks, call(70)) == "deferred: unimportant_state"
    assert outcome(hooks, call(encounters=bundle())) == "outside_cohort: encounter"
    own = {"context": {"userId": "Patient/p1", "patientId": "p1"}}
    assert outcome(hooks, call() | own) == "not_a_clinician"


def test_a_result_too_late_for_the_model_still_stops_unsafe_advice(hooks):
    results = [observation(130), observation(4, 3, "2823-3", "mmol/L")]
    assert outcome(hooks, call(observations=bundle(*results))) == "card"
    results.append(observation(2.5, 0.5, "2823-3", "mmol/L"))
    assert outcome(hooks, call(observations=bundle(*results))) == "withheld: safety_rule"


@pytest.mark.parametrize(("millilitres", "told"), [(250, "withheld: order_agrees"), (900, "card")])
def test_no_card_where_the_draft_order_already_agrees(hooks, millilitres, told):
    def order(drug, kind, value, unit):
        dosage = [{"doseAndRate": [{kind: {"value": value, "code": unit}}]}]
        return fhir.resource("MedicationRequest", "draft", dosageInstruction=dosage, **drug)

    sibling = {"resourceType": "Medication", "id": "m1", "code": fhir.coded(fhir.RXNORM, "7512")}
    saline = {"medicationCodeableConcept": fhir.coded(fhir.RXNORM, "9863")}
    pressor = {"medicationReference": {"reference": "Medication/m1"}}
    body = call() | {"hook": "order-sign"}
    body["context"]["draftOrders"] = bundle(
        order(saline, "doseQuantity", millilitres, "mL"),
        order(pressor, "rateQuantity", 0.05, "ug/kg/min"),
        sibling,
    )
    assert outcome(hooks, body) == told


@pytest.mark.parametrize(
    "override",
    [
        {"overrideReason": {"reason": REASON}},
        {"overrideReason": REASON},
        {"overrideReasons": {"reason": REASON, "extension": {}}},
    ],
)
def test_an_override_is_kept_once_and_silences_that_advice(hooks, override):
    (card,) = hooks.post(HOOK, json=call()).json()["cards"]
    body = feedback(card, **override)
    body["feedback"] += [*body["feedback"], *feedback({"uuid": "123456"})["feedback"]]
    assert hooks.post(f"{HOOK}/feedback", json=body).status_code == 200
    said = record_of(hooks, card)["feedback"]
    assert [(each["outcome"], each["reason"]) for each in said] == [("overridden", "disagree")]
    assert outcome(hooks, call()) == "withheld: overridden"


@pytest.mark.parametrize("missing", ["hook", "hookInstance", "context"])
def test_a_call_without_a_required_field_is_refused(hooks, missing):
    reply = hooks.post(HOOK, json={key: v for key, v in call().items() if key != missing})
    assert (reply.status_code, reply.json()["field"]) == (422, missing)


def test_markup_stays_text(hooks):
    body = call(encounters=bundle(fhir.encounter("<script>alert(1)</script>")))
    assert "<script" not in hooks.post(HOOK, json=body).text
    assert plain("<script> [a](b) *c*") == r"&lt;script&gt; \[a\](b) \*c\*"


def as_epic():
    """Absolute references, long ids, extensions, and an empty search as a warning."""
    warning = {"severity": "warning", "code": "processing", "details": fhir.coded("epic", "4101")}
    empty = bundle({"resourceType": "OperationOutcome", "issue": [warning]}, total=0)
    seen = observation(101) | {"subject": {"reference": f"{fhir.ISSUER}/api/Patient/p1"}}
    body = call(observations=bundle(seen | {"id": "e" * 200}), medications=empty)
    return body | {"extension": {"com.epic.cdshooks.request.bpa-trigger-action": "60"}}


def as_cerner(ehr):
    """Pages of 50 in place of prefetch, and a contained medication."""
    given, drug = fhir.saline(500), {"resourceType": "Medication", "id": "1"}
    given["contained"] = [drug | {"code": given.pop("medicationCodeableConcept")}]
    vitals = [observation(101, 1.5 + minute / 60) for minute in range(120)]
    given["medicationReference"] = {"reference": "#1"}
    ehr.resources = [fhir.PATIENT, fhir.encounter(), given, *vitals]
    return {key: value for key, value in call().items() if key != "prefetch"} | ehr.access


@pytest.mark.parametrize("vendor", ["specification", "epic", "cerner"])
def test_from_discovery_to_card_to_feedback_with_signed_tokens(hooks, ehr, vendor):
    body = {"specification": call(), "epic": as_epic(), "cerner": as_cerner(ehr)}[vendor]
    epic = {"algorithm": "RS384", "header": {"jku": f"{ehr.url}/keys"}, "sub": "client"}
    style = epic if vendor == "epic" else {}
    services = hooks.get("/cds-services", headers=signed("/cds-services", **style)).json()
    path = f"/cds-services/{services['services'][0]['id']}"
    (card,) = hooks.post(path, json=body, headers=signed(path, **style)).json()["cards"]
    token = signed(path if vendor == "epic" else f"{path}/feedback", **style)
    hooks.post(f"{path}/feedback", json=feedback(card, outcome="accepted"), headers=token)
    record = record_of(hooks, card)
    assert (record["caller"], record["clinician"]) == (f"jwt:{fhir.ISSUER}", "Practitioner/d1")
    assert (record["decided"]["action"], record["feedback"][0]["outcome"]) == (6, "followed")
