"""The service as tests meet it."""

from contextlib import contextmanager

from starlette.testclient import TestClient

from titra_service.app import create_app
from titra_service.settings import Settings

KEY = "test-key"
AUTH = {"Authorization": f"Bearer {KEY}"}
RECOMMEND = "/v1/models/toy/recommend"


def sqlite_beside(registry):
    return f"sqlite:///{registry.root.parent / 'audit.db'}"


@contextmanager
def client_of(registry, **settings):
    """A client of an app in this process. The service is at `client.app.state.service`."""
    usual = {"api_key": KEY, "database_url": sqlite_beside(registry), "poll_seconds": 0.02}
    app = create_app(Settings(registry=registry.root, **usual | settings))
    with TestClient(app, headers=AUTH) as client:
        yield client


def stay(heart_rate=101, stay_id="A17", **features):
    """A request of one window. Under the toy model, the default gets action 6."""
    window = {
        "features": {"heart_rate": heart_rate, **features},
        "treatments": {"fluids": 500, "vasopressor": 0},
    }
    return {"stay_id": stay_id, "static": {"age": 71}, "windows": [window]}
