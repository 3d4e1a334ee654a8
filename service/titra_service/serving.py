"""Running the application on a socket."""

import asyncio
import gc
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import uvicorn

from titra_service.app import create_app
from titra_service.cds.settings import read_cds_settings
from titra_service.logs import json_logs
from titra_service.problems import SetupError
from titra_service.service import Service
from titra_service.settings import Settings
from titra_service.store.keys import new_secret

DRAIN_SECONDS = 25
KEEP_ALIVE_SECONDS = 75
"""Longer than load balancers usually keep an idle connection, so that they close it first."""


@dataclass(frozen=True)
class Listening:
    url: str
    key: str | None
    """A key with every scope; None if only stored keys are accepted."""
    key_is_new: bool
    """Whether the key was made for this run, so that the user has yet to see it."""
    models: list[str]


def announce(listening: Listening) -> None:
    models = ", ".join(listening.models) or "no model yet (`titra train` makes one)"
    print(f"Serving {models} at {listening.url}", flush=True)
    if listening.key_is_new:
        print(f"No key is configured. Until this run ends, use: {listening.key}", flush=True)


def serve(
    settings: Settings,
    host: str = "127.0.0.1",
    port: int = 8000,
    on_ready: Callable[[Listening], None] = announce,
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests in hand.

    Port 0 picks a free one. `on_ready` runs on a thread of its own, so it may call the service.
    """
    read_cds_settings()
    with _bound(host, port) as listener, json_logs():
        app = create_app(settings)
        config = _config(app, settings)
        listening = _listening(app.state.service, host, listener.getsockname()[1])
        gc.freeze()
        gc.enable()
        # The thread that commits gives up the GIL often, and must not wait long to get it back.
        sys.setswitchinterval(0.0002)
        server = _Server(config, lambda: on_ready(listening))
        with _stopping(server):
            server.run([listener])
    if not server.started:
        raise SetupError("The service could not start. The log above says why.")


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._ready = ready

    async def main_loop(self) -> None:
        telling = asyncio.create_task(asyncio.to_thread(self._ready))
        telling.add_done_callback(lambda done: done.cancelled() or done.result())
        await super().main_loop()


@contextmanager
def _stopping(server: uvicorn.Server) -> Iterator[None]:
    """uvicorn raises a signal again once it has drained. That must not cut the last logs short."""
    main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if main else ()
    before = [signal.signal(number, server.handle_exit) for number in signals]
    try:
        yield
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)


def _config(app: Callable[..., object], settings: Settings) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        raise SetupError(f"TITRA_TLS_CERT or TITRA_TLS_KEY cannot be read: {error}") from None
    return config


def _bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise SetupError(f"Cannot listen on {host}:{port}: {cause}. Try another --port.") from None


def _listening(service: Service, host: str, port: int) -> Listening:
    settings = service.settings
    key = settings.api_key.get_secret_value().strip() if settings.api_key else None
    if new := not service.keyring.configured:
        service.keyring.add_root(key := new_secret())
    address = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
        host, f"[{host}]" if ":" in host else host
    )
    url = f"{'https' if settings.tls_cert else 'http'}://{address}:{port}"
    return Listening(url, key, new, list(service.catalog.serving()))
