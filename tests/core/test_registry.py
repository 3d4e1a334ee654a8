import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.toy import TASK, add_toy, toy_manifest, toy_policy
from titra.bundle import bundle_files
from titra.errors import BundleError, ModelNotFoundError, RegistryError
from titra.taskfile import parse_task


def test_only_the_first_version_goes_live_unasked(registry):
    add_toy(registry)
    assert registry.load("toy").version == "1"
    assert (registry.promote("toy@2").live, registry.rollback("toy").live) == ("2", "1")
    assert [change.live for change in registry.history("toy")] == ["1", "2", "1"]


def test_versions_added_at_once_get_different_numbers(registry):
    with ThreadPoolExecutor(4) as pool:
        versions = [bundle.version for bundle in pool.map(add_toy, [registry] * 4)]
    assert sorted(versions) == ["2", "3", "4", "5"]


def test_a_change_to_any_file_is_caught_and_that_version_cannot_go_live(registry):
    folder = add_toy(registry).path
    assert {file.suffix for file in folder.iterdir()} == {".json", ".safetensors", ".onnx", ".html"}
    for file in folder.iterdir():
        sound = file.read_bytes()
        file.write_bytes(sound[:-1])
        with pytest.raises(BundleError):
            registry.promote("toy@2")
        file.write_bytes(sound)
    assert registry.pointer("toy").live == "1"


def test_a_bundle_that_cannot_load_leaves_nothing_behind(registry):
    policy = toy_policy()
    with pytest.raises(BundleError):
        registry.add(policy.task, bundle_files(policy, toy_manifest()) | {"encoder.onnx": b""})
    assert [path.name for path in (registry.root / "toy").iterdir() if path.is_dir()] == ["1"]


def test_a_later_format_asks_for_an_upgrade(registry):
    index = registry.root / "toy/1/checksums.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"format": 99}))
    with pytest.raises(BundleError, match="Upgrade Titra"):
        registry.load("toy")


@pytest.mark.parametrize(
    "change", [('step = "4h"', 'step = "2h"'), ("0.45", "0.5"), ("/min", "/h")]
)
def test_a_name_keeps_its_step_cuts_and_units(registry, change):
    with pytest.raises(RegistryError, match="new `name`"):
        registry.check_meaning(parse_task(TASK.replace(*change)))


@pytest.mark.parametrize("model", ["other", "toy@9", "../toy", "toy@../toy/1"])
def test_an_unknown_model_is_not_found(registry, model):
    with pytest.raises(ModelNotFoundError):
        registry.load(model)
