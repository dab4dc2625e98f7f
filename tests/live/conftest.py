import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support import PATIENCE

LAPTOP = (1366, 650)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser(chromium_path):
    expect.set_options(timeout=PATIENCE * 1000 / 3)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path, args=QUIET)


@pytest.fixture
def visitor(browser):
    """Opens a page with cookies of its own. A script's error fails the test."""
    contexts, errors = [], []

    def open_page():
        contexts.append(browser.new_context(viewport={"width": LAPTOP[0], "height": LAPTOP[1]}))
        contexts[-1].set_default_timeout(PATIENCE * 1000 / 3)
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
        page.on(
            "dialog",
            lambda asked: errors.append(asked) if asked.type == "alert" else asked.accept(),
        )
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shown(page):
    expect(page.locator("#question")).to_be_visible()
    return page.locator("#question").get_attribute("data-id")


def begin_work(page):
    """From the consent form, through the practice, to the first real question."""
    page.get_by_role("checkbox").check()
    button(page, "Start").click()
    while shown(page) and "Practice" in page.locator("#tally").inner_text():
        button(page, "Agree").click()
        button(page, "Continue").click()


def assert_accessible(page):
    page.wait_for_load_state()
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == [], page.url
