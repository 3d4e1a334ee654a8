import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.needs import lacking
from tests.toy import add_toy
from titra.registry import Registry

os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def open_data():
    """The folder that holds the open MIMIC demos."""
    folder = Path(os.environ.get("TITRA_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        lacking("TITRA_TEST_DATA, a folder with the open MIMIC demos")
    return folder


@pytest.fixture
def registry(tmp_path):
    """A registry in which toy@1 is live."""
    registry = Registry(tmp_path / "registry")
    add_toy(registry)
    return registry
