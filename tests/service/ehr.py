"""A test EHR on loopback: it signs tokens, publishes its keys, and serves FHIR in pages."""

import json
import threading
import time
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

ISSUER, TITRA = "https://ehr.example", "https://titra.example"
KEYS = {
    "ES384": ec.generate_private_key(ec.SECP384R1()),
    "RS384": rsa.generate_private_key(65537, 2048),
}
LOINC, RXNORM = "http://loinc.org", "http://www.nlm.nih.gov/research/umls/rxnorm"
SUBJECT = {"subject": {"reference": "Patient/p1"}}
PATIENT = {"resourceType": "Patient", "id": "p1", "birthDate": "1955-01-01"}
PAGE = 50


def ago(hours):
    return (datetime.now(UTC) - timedelta(hours=hours)).isoformat()


def coded(system, code):
    return {"coding": [{"system": system, "code": code}]}


def resource(kind, status, **elements):
    return {"resourceType": kind, "id": str(uuid.uuid4()), "status": status} | SUBJECT | elements


def encounter(name="e1"):
    """It began five hours ago, so one window has finished."""
    return resource("Encounter", "in-progress", id=name, period={"start": ago(5)}) | {
        "class": {"code": "IMP"}
    }


def observation(value, hours=3, code="8867-4", unit="/min"):
    when = {"effectiveDateTime": ago(hours), "valueQuantity": {"value": value, "code": unit}}
    return resource("Observation", "final", code=coded(LOINC, code), **when)


def saline(millilitres):
    dose = {"dosage": {"dose": {"value": millilitres, "code": "mL"}}, "effectiveDateTime": ago(2)}
    drug = coded(RXNORM, "9863")
    return resource("MedicationAdministration", "completed", medicationCodeableConcept=drug, **dose)


def bundle(*resources, **more):
    entries = {"entry": [{"resource": each} for each in resources]} if resources else {}
    return {"resourceType": "Bundle", "type": "searchset"} | entries | more


def call(heart_rate=101, **prefetch):
    """A patient-view call. A prefetch key given as `...` is left out."""
    usual = {
        "patient": PATIENT,
        "encounters": bundle(encounter()),
        "observations": bundle(observation(heart_rate)),
        "medications": bundle(saline(500)),
    }
    return {
        "hook": "patient-view",
        "hookInstance": str(uuid.uuid4()),
        "context": {"userId": "Practitioner/d1", "patientId": "p1"},
        "prefetch": {key: data for key, data in (usual | prefetch).items() if data is not ...},
    }


def signed(path, algorithm="ES384", header=None, key=None, **claims):
    """An Authorization header. A claim given as None is left out."""
    now = int(time.time())
    usual = {"iss": ISSUER, "aud": TITRA + path, "iat": now, "exp": now + 300}
    claims = usual | {"jti": str(uuid.uuid4())} | claims
    claims = {name: value for name, value in claims.items() if value is not None}
    header = {"kid": algorithm} | (header or {})
    key = key or KEYS.get(algorithm)
    token = jwt.encode(claims, key and jwt.Key.load(key, algorithm), algorithm, header)
    return {"Authorization": f"Bearer {token}"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        ehr, url = self.server, urlsplit(self.path)
        ehr.seen.append((self.path, self.headers["Authorization"]))
        time.sleep(ehr.delay)
        body = json.dumps(_key_set() if url.path == "/keys" else self._search(url)).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def _search(self, url):
        kind, _, name = url.path.removeprefix("/fhir/").partition("/")
        found = [each for each in self.server.resources if each["resourceType"] == kind]
        if name:
            return next(each for each in found if each["id"] == name)
        first = int(parse_qs(url.query).get("from", [0])[0])
        more = {"relation": "next", "url": f"{self.server.fhir}/{kind}?from={first + PAGE}"}
        links = {"link": [more]} if first + PAGE < len(found) else {}
        return bundle(*found[first : first + PAGE], total=len(found), **links)

    def log_message(self, *_):
        pass


def _key_set():
    public = {name: key.public_key() for name, key in KEYS.items()}
    keys = [jwt.get_algorithm_by_name(n).to_jwk(k, True) | {"kid": n} for n, k in public.items()]
    return {"keys": keys}


@contextmanager
def serving():
    """The server has `resources` to fill, and `seen`, the paths and tokens that reached it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as ehr:
        ehr.url = f"http://127.0.0.1:{ehr.server_port}"
        ehr.fhir, ehr.resources, ehr.seen, ehr.delay = f"{ehr.url}/fhir", [], [], 0
        ehr.access = {
            "fhirServer": ehr.fhir,
            "fhirAuthorization": {"access_token": "fhir-token", "token_type": "Bearer"},
        }
        ehr.handle_error = lambda *_: None
        threading.Thread(target=ehr.serve_forever, args=[0.01]).start()
        try:
            yield ehr
        finally:
            ehr.shutdown()
