import sys
from typing import NamedTuple

import pytest

from titra_cli.main import run


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def titra(tmp_path, registry, monkeypatch, capfd):
    """Run a command in this process, in a scratch folder and with the toy registry."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TITRA_REGISTRY", str(registry.root))
    monkeypatch.setenv("TITRA_DATABASE_URL", "sqlite:///audit.db")

    def titra(line):
        monkeypatch.setattr(sys, "argv", ["titra", *line.split()])
        with pytest.raises(SystemExit) as ended:
            run()
        return Ran(ended.value.code, *capfd.readouterr())

    return titra
