"""No answered decision is lost, whatever breaks."""

import json
import socket
import subprocess

import psutil
import pytest

from tests.service.harness import KEY, RECOMMEND, stay
from tests.service.processes import Load, running, until
from tests.toy import add_toy


def check_nothing_lost(client, load):
    """Retry what went unanswered. Then each stay must have one record, the one that it was told."""
    assert set(load.unanswered.values()) <= {None, 503}
    for name in list(load.unanswered)[:200]:
        load.ask(client, name)
        assert name in load.answered
    records = [json.loads(line) for line in client.get("/v1/decisions/export").iter_lines()]
    stored = {record["stay_id"]: record["answer"] for record in records}
    assert len(stored) == len(records)
    assert load.answered.items() <= stored.items()


def limit_files(pids, size, user=None):
    """To a process, a limit on the size of its files looks like a disk that is full."""
    for pid in pids:
        subprocess.run(["prlimit", f"--pid={pid}", f"--fsize={size}:"], user=user, check=False)


def test_twenty_kills_under_load(registry, database_url):
    load = Load()
    for _ in range(20):
        with running(registry, database_url=database_url) as client, load.on(client):
            load.wait()
            client.process.kill()
    assert load.unanswered
    with running(registry, database_url=database_url) as client:
        check_nothing_lost(client, load)


def test_a_database_crash_gives_503_until_it_is_back(registry, postgres):
    with running(registry, database_url=postgres.new_database()) as client:
        with Load().on(client) as load:
            load.wait()
            postgres.crash()
            refusals = client.post(RECOMMEND, json=stay()), client.get("/health/ready")
            postgres.start()
            load.wait()
        assert [reply.status_code for reply in refusals] == [503, 503]
        check_nothing_lost(client, load)


def test_a_full_disk_under_sqlite(registry):
    with running(registry) as client:
        with Load().on(client) as load:
            load.wait()
            limit_files([client.process.pid], 1)
            until(lambda: 503 in list(load.unanswered.values()))
            limit_files([client.process.pid], "unlimited")
            load.wait()
        check_nothing_lost(client, load)


def test_a_full_disk_under_postgresql(registry, postgres):
    with running(registry, database_url=postgres.new_database()) as client:
        with Load().on(client) as load:
            load.wait()
            backends = [child.pid for child in psutil.Process(postgres.pid).children()]
            limit_files(backends, 1, postgres.user)
            until(lambda: 503 in list(load.unanswered.values()))
            load.wait(50)
        check_nothing_lost(client, load)


def begun(client, length):
    """A connection on which a request has been sent up to its body."""
    connection = socket.create_connection((client.base_url.host, client.base_url.port))
    head = f"POST {RECOMMEND} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode())
    return connection


def test_sigterm_lets_a_request_in_hand_finish(registry):
    body = json.dumps(stay()).encode()
    with running(registry) as client, begun(client, len(body)) as connection:
        client.get("/health/live")
        client.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            client.process.wait(0.5)
        connection.sendall(body)
        with connection.makefile("rb") as reply:
            answer = json.loads(reply.read().partition(b"\r\n\r\n")[2])
        assert client.process.wait() == 0
    with running(registry) as client:
        assert client.get(f"/v1/decisions/{answer['decision_id']}").json() == answer


def test_a_huge_body_is_refused_unread_under_a_memory_cap(registry):
    with running(registry) as client:
        client.post(RECOMMEND, json=stay())
        process = psutil.Process(client.process.pid)
        cap = process.memory_info().data + 60 * 2**20
        process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        with begun(client, 10**8) as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"
        assert client.post(RECOMMEND, content=(b" " * 10**6 for _ in range(100))).status_code == 413
        assert client.post(RECOMMEND, json=stay()).status_code == 200


def test_two_replicas_serve_through_twenty_promotions_and_rollbacks(registry, postgres):
    add_toy(registry, supported=False)
    url, toy = postgres.new_database(), "/v1/models/toy"
    with running(registry, database_url=url) as one, running(registry, database_url=url) as two:
        with Load().on(one, two) as load:
            for _ in range(20):
                one.post(f"{toy}/promote", json={"version": "2"}).raise_for_status()
                until(lambda: two.get(toy).json()["version"] == "2")
                two.post(f"{toy}/rollback").raise_for_status()
                until(lambda: one.get(toy).json()["version"] == "1")
        assert not load.unanswered
        answers = {(a["model"]["version"], a["defer"]) for a in load.answered.values()}
        assert answers == {("1", False), ("2", True)}
        check_nothing_lost(two, load)
