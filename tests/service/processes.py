"""Real processes on loopback: the service, PostgreSQL, and callers that keep the service busy."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import httpx
import psycopg

from tests.service.harness import AUTH, KEY, RECOMMEND, sqlite_beside, stay


def until(check, seconds=30):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(registry, log=subprocess.DEVNULL, port=0, **settings):
    """`titra serve`. The client that this yields has the process as its `process`."""
    usual = {"api_key": KEY, "database_url": sqlite_beside(registry), "poll_seconds": 0.05}
    env = os.environ | {f"TITRA_{k.upper()}": str(v) for k, v in (usual | settings).items()}
    command = [sys.executable, "-m", "titra_cli", "serve", "--registry", registry.root]
    with subprocess.Popen(
        [*command, "--port", str(port)], stdout=subprocess.PIPE, stderr=log, env=env, text=True
    ) as process:
        try:
            url = process.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, headers=AUTH, trust_env=False, timeout=30) as client:
                client.process = process
                yield client
        finally:
            process.kill()


class Load:
    """Callers that ask without pause, each time about a new stay whose id is the retry key."""

    def __init__(self):
        self.answered, self.unanswered, self._numbers = {}, {}, count()

    def ask(self, client, name):
        try:
            reply = client.post(RECOMMEND, json=stay(101, name), headers={"Idempotency-Key": name})
        except httpx.TransportError:
            self.unanswered[name] = None
        else:
            if reply.is_success:
                self.answered[name] = reply.json()
            else:
                self.unanswered[name] = reply.status_code

    def wait(self, answers=10):
        goal = len(self.answered) + answers
        until(lambda: len(self.answered) >= goal)

    @contextmanager
    def on(self, *clients):
        stop = threading.Event()

        def work(client):
            while not stop.is_set():
                self.ask(client, f"stay-{next(self._numbers)}")

        threads = [threading.Thread(target=work, args=[client]) for client in clients * 4]
        for thread in threads:
            thread.start()
        try:
            yield self
        finally:
            stop.set()
            for thread in threads:
                thread.join()


class Postgres:
    """Debian's server, in a folder of its own. It refuses to run as root."""

    def __init__(self, programs, folder):
        self._programs, self.folder, self.port = programs, Path(folder), free_port()
        self.user, self._numbers = "postgres" if os.geteuid() == 0 else None, count()
        self.folder.chmod(0o777)
        self._run("initdb", "--auth=trust", "--username=titra", "--no-sync", "--encoding=UTF8")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    @property
    def pid(self):
        return int((self.folder / "data/postmaster.pid").read_text().split()[0])

    def new_database(self):
        server, name = f"postgresql://titra@127.0.0.1:{self.port}", f"test{next(self._numbers)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd="/", check=True, stdout=subprocess.DEVNULL)
