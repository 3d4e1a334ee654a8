import pytest

from tests.service import ehr as fhir
from tests.service.ehr import bundle, call, observation
from tests.service.harness import client_of
from tests.service.test_cds_cards import HOOK, outcome

FAILED = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "timeout"}]}


def first_page(url, *resources):
    return bundle(*resources, link=[{"relation": "next", "url": url}])


@pytest.mark.parametrize("medications", [..., FAILED, bundle(FAILED), bundle(total=3)])
def test_medications_that_are_absent_or_failed_are_fetched_or_412(hooks, ehr, medications):
    reply = hooks.post(HOOK, json=call(medications=medications))
    assert (reply.status_code, reply.json()["field"]) == (412, "prefetch.medications")
    ehr.resources = [fhir.saline(500)]
    assert outcome(hooks, call(medications=medications) | ehr.access) == "card"
    assert [token for _, token in ehr.seen] == ["Bearer fhir-token"]


def test_null_medications_are_unknown_but_an_empty_search_is_untreated(hooks):
    assert outcome(hooks, call(medications=None)) == "deferred: insufficient_data"
    assert outcome(hooks, call(medications=bundle(total=0))) == "card"


def test_a_next_link_is_followed_or_412(hooks, ehr):
    ehr.resources = [observation(121, 4)]
    body = call(observations=first_page(f"{ehr.fhir}/Observation?from=0", observation(81)))
    assert hooks.post(HOOK, json=body).status_code == 412
    assert "heart rate 101" in hooks.post(HOOK, json=body | ehr.access).text


def test_a_page_that_provably_covers_the_time_needs_no_more(hooks):
    page = first_page("Observation?from=2", observation(101), observation(60, 24 * 30))
    assert hooks.post(HOOK, json=call(observations=page)).status_code == 412
    page["link"].append({"relation": "self", "url": "Observation?patient=p1&_sort=-date"})
    assert outcome(hooks, call(observations=page)) == "card"


def test_the_token_goes_to_no_server_off_the_list(hooks, ehr):
    with fhir.serving() as other:
        links = f"{other.fhir}/Observation", f"{ehr.fhir}/%2e%2e/keys"
        bodies = [
            call(observations=first_page(url, observation(101))) | ehr.access for url in links
        ]
        for body in [*bodies, call(medications=...) | other.access]:
            assert hooks.post(HOOK, json=body).status_code == 412
        assert other.seen == ehr.seen == []


def test_a_slow_server_runs_out_the_budget(ehr, registry, monkeypatch):
    monkeypatch.setenv("TITRA_CDS_FETCH_SECONDS", "0.05")
    ehr.delay = 0.4
    with client_of(registry) as client:
        reply = client.post(HOOK, json=call(medications=...) | ehr.access)
    assert (reply.status_code, "in time" in reply.text) == (412, True)


def test_another_patients_data_and_a_token_without_a_server_are_refused(hooks, ehr):
    stranger = observation(101) | {"subject": {"reference": "Patient/p2"}}
    assert hooks.post(HOOK, json=call(observations=bundle(stranger))).status_code == 422
    token = {"fhirAuthorization": ehr.access["fhirAuthorization"]}
    assert hooks.post(HOOK, json=call() | token).json()["field"] == "fhirServer"


@pytest.mark.parametrize("junk", [7, "x", [], {}, {"resourceType": "Bundle", "entry": [7]}])
@pytest.mark.parametrize("key", ["patient", "encounters", "observations", "medications"])
def test_junk_in_any_key_gives_no_card_and_no_500(hooks, key, junk):
    assert hooks.post(HOOK, json=call(**{key: junk})).status_code in (412, 422)
