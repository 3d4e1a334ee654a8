"""The manual's `sh` examples, run in the order in which a reader meets them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.harness import KEY
from tests.service.processes import running
from titra.fhir.codes import Vocabulary, load_site_map
from titra.registry import Registry
from titra.taskfile import load_task, parse_task

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OFFLINE, ONLINE = ("quick-start", "data", "importing"), ("api", "ehr", "operations")


def blocks(page, language):
    text = (ROOT / f"docs/{page}.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_shell_examples_work(open_data, tmp_path):
    def follow(pages, url=""):
        own = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
        env = os.environ | own | {"TITRA_API_KEY": KEY}
        for block in (block for page in pages for block in blocks(page, "sh")):
            command = ["bash", "-ec", block.replace("http://127.0.0.1:8000", url)]
            done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == 0, block + done.stdout + done.stderr

    assert {page.stem for page in PAGES if "```sh\n" in page.read_text()} == {*OFFLINE, *ONLINE}
    for demo in open_data.glob("mimic-*"):
        (tmp_path / demo.name).symlink_to(demo)
    follow(OFFLINE)
    assert list(load_task(tmp_path / "mine.toml").treatments) == ["fluids", "norepinephrine"]
    database = f"sqlite:///{tmp_path}/titra-audit.db"
    with running(Registry(tmp_path / "models/registry"), database_url=database) as client:
        follow(ONLINE, str(client.base_url))
    assert "A17" in (tmp_path / "decisions.csv").read_text()


def test_the_task_and_the_code_map_are_valid(tmp_path):
    assert parse_task(*blocks("task", "toml")).name == "ward"
    (tmp_path / "map.toml").write_text(*blocks("ehr", "toml"))
    assert Vocabulary(load_task("sepsis"), load_site_map(tmp_path / "map.toml")["sepsis"]).has_codes


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for path, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (page.parent / path).exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", (page.parent / path).read_text(), re.MULTILINE)
            assert heading in [title.lower().replace(" ", "-") for title in titles]
