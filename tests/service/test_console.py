import json

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.needs import program
from tests.service.harness import KEY, RECOMMEND, stay
from tests.service.processes import running

MARKUP = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def service(registry):
    with running(registry) as client:
        yield client


@pytest.fixture
def page(browser, service):
    """Any script error, or any request to another host, fails the test."""
    faults, own = [], (str(service.base_url), "blob:", "data:")
    with browser.new_context(base_url=own[0]) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        yield page
    assert not faults


def test_sign_in_and_get_advice_by_keyboard_alone(page):
    def press_on(role, name):
        target = page.get_by_role(role, name=name, exact=True).last
        while not target.evaluate("node => node === document.activeElement"):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")

    page.goto("/console")
    for key, shown in (("wrong", "That key is not accepted"), (KEY, "toy, version 1")):
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(f"{key}\n")
        expect(page.locator("main")).to_contain_text(shown)
    press_on("link", "Try a patient")
    press_on("button", "Ask")
    expect(page.locator(".headline")).to_contain_text("fluids under 500 mL")
    expect(page.get_by_role("img", name="heart rate")).to_be_visible()


def test_pasted_and_uploaded_patients(page, tmp_path):
    page.goto(f"/console#key={KEY}")
    page.get_by_role("navigation").get_by_text("Try a patient").click()
    assert KEY not in page.url
    for body, shown in (
        (stay("fast"), "heart_rate: Expected"),
        (stay(70), "too little difference"),
    ):
        page.locator("#request").fill(json.dumps(body))
        page.get_by_role("button", name="Ask").click()
        expect(page.locator("#result")).to_contain_text(shown)
    table = "stay_id,window,age,heart_rate,lactate,potassium,fluids,vasopressor\nB2,0,71,130,,4,0,0"
    (tmp_path / "stay.csv").write_text(table)
    page.locator("#file").set_input_files(tmp_path / "stay.csv")
    expect(page.locator("#request")).to_have_value(table)
    page.get_by_role("button", name="Ask").click()
    expect(page.locator("section.advice")).to_contain_text("Stay B2")


def test_markup_in_a_stay_id_or_a_reason_stays_text_on_every_page(page, service):
    decision = service.post(RECOMMEND, json=stay(101, MARKUP)).json()["decision_id"]
    given = {"outcome": "overridden", "reason": MARKUP, "comment": MARKUP}
    service.post(f"/v1/decisions/{decision}/feedback", json=given)
    page.goto(f"/console#key={KEY}")
    titles = {"decisions": "Recent decisions", f"decision?id={decision}": "Decision"}
    for address, title in (titles | {"monitoring": "Monitoring"}).items():
        page.goto(f"/console#{address}")
        expect(page.locator("h1")).to_have_text(title)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main script, main img").count() == 0
    assert page.evaluate("window.hacked") is None


def test_the_report_and_the_api_docs_open_without_the_internet(page):
    page.goto(f"/console#key={KEY}")
    page.get_by_text("Read the report").click()
    expect(page.frame_locator("iframe").locator("p")).to_have_text("Toy")
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("/v1/models/{name}/recommend/batch")).to_be_visible()
