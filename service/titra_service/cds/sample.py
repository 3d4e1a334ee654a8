"""A hook call about a synthetic patient who is in hospital now, to try a set-up with."""

import uuid
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from titra.events import edges_of
from titra.fhir.codes import Target, Vocabulary
from titra_service.cds.discovery import RESOURCES, queries
from titra_service.cds.settings import CdsSettings

PATIENT = "synthetic-patient"
Json = dict[str, Any]


def sample_call(
    vocabulary: Vocabulary, stay: Mapping[str, Any], settings: CdsSettings, now: datetime
) -> Json:
    """`stay` is a request made of windows, such as one of a model's examples."""
    task, count = vocabulary.task, len(stay["windows"])
    step = timedelta(hours=task.step_hours)
    edges = edges_of(task, now.replace(microsecond=0) - (count + 2.25) * step, count + 4)
    edges = [edge for edge in edges if edge <= now][-count - 1 :]
    resources = [*_admission(vocabulary, stay, edges[0]), *_chart(vocabulary, stay, edges)]
    prefetch = {
        key: _searchset([each for each in resources if each["resourceType"] == RESOURCES[key]])
        for key in queries(vocabulary)
    }
    prefetch["patient"] = _patient(stay.get("static", {}), edges[0])
    return {
        "hook": "patient-view",
        "hookInstance": str(uuid.uuid4()),
        "context": {"userId": "Practitioner/synthetic", "patientId": PATIENT},
        "prefetch": {settings.prefetch_keys.get(key, key): data for key, data in prefetch.items()},
    }


def _patient(static: Mapping[str, Any], start: datetime) -> Json:
    born = start - timedelta(days=365.25 * (round(static.get("age", 65)) + 0.5))
    sex = {"gender": static["sex"]} if static.get("sex") in ("female", "male") else {}
    return {"resourceType": "Patient", "id": PATIENT, "birthDate": f"{born:%Y-%m-%d}", **sex}


def _admission(vocabulary: Vocabulary, stay: Mapping[str, Any], start: datetime) -> Iterator[Json]:
    section, when = vocabulary.section, start.isoformat()
    kind = _concept(*section.encounter_classes, "IMP")["coding"][0]
    source = {"admitSource": _concept(*section.admitted_from, "other")}
    details = {"id": stay["stay_id"], "class": kind, "period": {"start": when}}
    yield _resource("Encounter", "in-progress", **details, hospitalization=source)
    if section.conditions:
        code = _concept(*section.conditions)
        yield _resource("Condition", None, code=code, onsetDateTime=when, recordedDate=when)


def _chart(
    vocabulary: Vocabulary, stay: Mapping[str, Any], edges: list[datetime]
) -> Iterator[Json]:
    features = {target.name: target for target in vocabulary.targets if not target.treatment}
    static = {k: v for k, v in stay.get("static", {}).items() if k not in ("age", "sex")}
    for window, opens, closes in zip(stay["windows"], edges, edges[1:], strict=False):
        middle = opens + (closes - opens) / 2
        for name, value in {**static, **window.get("features", {})}.items():
            if name in features and value is not None:
                yield _observation(features[name], value, middle)
        for name, dose in window.get("treatments", {}).items():
            if dose:
                yield _administration(vocabulary, name, dose, opens, closes)
        static = {}


def _observation(target: Target, value: float | str, time: datetime) -> Json:
    result = (
        {"valueString": value}
        if isinstance(value, str)
        else {"valueQuantity": _amount(value, target)}
    )
    code = _concept(*target.codes, target.name)
    return _resource(
        "Observation", "final", code=code, effectiveDateTime=time.isoformat(), **result
    )


def _administration(
    vocabulary: Vocabulary, name: str, dose: float, opens: datetime, closes: datetime
) -> Json:
    drugs = [target for target in vocabulary.targets if target.treatment == name]
    drug = next((target for target in drugs if target.codes), drugs[0])
    kind = "rateQuantity" if vocabulary.task.treatments[name].per_window == "peak" else "dose"
    return _resource(
        "MedicationAdministration",
        "completed",
        medicationCodeableConcept=_concept(*drug.codes, drug.name),
        effectivePeriod={"start": opens.isoformat(), "end": closes.isoformat()},
        dosage={kind: _amount(dose / getattr(drug.source, "factor", 1), drug)},
    )


def _resource(kind: str, status: str | None, **elements: Any) -> Json:
    head = {
        "resourceType": kind,
        "id": str(uuid.uuid4()),
        "subject": {"reference": f"Patient/{PATIENT}"},
    }
    return head | ({"status": status} if status else {}) | elements


def _concept(code: str, *_others: str) -> Json:
    system, _, bare = code.rpartition("|")
    return {"coding": [({"system": system} if system else {}) | {"code": bare or "any"}]}


def _amount(value: float, target: Target) -> Json:
    return {"value": value} | ({"code": target.unit} if target.unit else {})


def _searchset(resources: list[Json]) -> Json:
    entries = {"entry": [{"resource": resource} for resource in resources]} if resources else {}
    return {"resourceType": "Bundle", "type": "searchset", "total": len(resources), **entries}
