import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from tests.service.ehr import ISSUER, TITRA, call, signed
from tests.service.harness import client_of

HOOK = "/cds-services/toy"
FAULTS = {
    "another service": {"aud": f"{TITRA}/cds-services/other"},
    "the Host header's audience": {"aud": f"http://testserver{HOOK}"},
    "another issuer": {"iss": "https://other.example"},
    "expired": {"exp": int(time.time()) - 5},
    "everlasting": {"exp": int(time.time()) + 10**6},
    "unsigned": {"algorithm": "none", "header": {"kid": "ES384"}},
    "symmetric": {"algorithm": "HS256", "key": "k" * 32, "header": {"kid": "ES384"}},
    "forged": {"key": ec.generate_private_key(ec.SECP384R1())},
    "unknown key": {"header": {"kid": "other"}},
    "another key set": {"header": {"jku": "https://other.example/keys"}},
    "no typ": {"header": {"typ": None}},
    **{f"no {claim}": {claim: None} for claim in ("iss", "aud", "exp", "iat", "jti")},
}


def test_a_faulty_token_gets_a_bare_401(hooks):
    assert hooks.post(HOOK, json=call(), headers=signed(HOOK, aud=["x", TITRA + HOOK])).is_success
    for name, fault in FAULTS.items():
        reply = hooks.post(HOOK, json=call(), headers=signed(HOOK, **fault))
        assert (reply.status_code, reply.json()["detail"]) == (401, "The token is not accepted."), (
            name
        )


@pytest.mark.parametrize("path", ["GET /cds-services", f"POST {HOOK}", f"POST {HOOK}/feedback"])
def test_every_call_needs_a_token_or_a_key(hooks, path):
    assert hooks.request(*path.split(), headers={"Authorization": ""}).status_code == 401


def test_a_token_opens_nothing_but_the_hooks(hooks):
    assert hooks.get("/v1/decisions", headers=signed("/v1/decisions")).status_code == 401


def test_a_token_works_once_across_replicas(ehr, registry, database_url):
    token, statuses = signed(HOOK), []
    for _ in range(2):
        with client_of(registry, database_url=database_url) as replica:
            statuses.append(replica.post(HOOK, json=call(), headers=token).status_code)
    assert statuses == [200, 401]


def test_only_listed_origins_may_read_replies(hooks):
    replies = [
        hooks.options(HOOK, headers={"Origin": o}) for o in (ISSUER, "https://other.example")
    ]
    assert [reply.headers.get("access-control-allow-origin") for reply in replies] == [ISSUER, None]
