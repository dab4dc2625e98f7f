"""The worker's page, in Chromium."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from tests.live.conftest import LAPTOP, assert_accessible, begin_work, button, shown
from tests.support import Installation, wait_for

PHONE, PHONE_SIDEWAYS = (375, 600), (740, 340)


@pytest.fixture(scope="module")
def site(tmp_path_factory, moths, new_home):
    with Installation(new_home(tmp_path_factory.mktemp("page") / "home")) as installation:
        installation.invite = installation.begin(
            "moths", moths, "--strategy", "ssl-hf", "--threshold", "0", "--noun", "<i>moth</i>"
        )
        installation.serve()
        yield installation


@pytest.fixture
def page(visitor, site):
    return join(visitor(), site, site.invite)


def join(page, site, invite):
    page.goto(f"{site.url}/join/{invite}/")
    begin_work(page)
    return page


def stored(site, question):
    return [
        value
        for (value,) in site.sql(
            "SELECT value FROM annotation_answer JOIN annotation_assignment a "
            "ON a.id = assignment_id WHERE question_id = ?",
            uuid.UUID(question).hex,
        )
    ]


def expect_stored(site, answers):
    for question, value in answers.items():
        assert wait_for(lambda each=question: stored(site, each), "the answer") == [value]


def test_answers_by_mouse_and_by_keyboard(page, site):
    answers = {}
    for value, name, key in [
        ("agree", "Agree", "a"),
        ("disagree", "Disagree", "d"),
        ("idk", "I don't know", "3"),
    ]:
        answers[shown(page)] = value
        button(page, name).click()
        answers[shown(page)] = value
        page.keyboard.press(key)

    assert len(answers) == 6
    expect_stored(site, answers)
    expect(page.locator("#tally")).to_have_text("6 answered")


def test_a_slip_is_undone(page, site):
    question = shown(page)
    page.keyboard.press("a")
    page.keyboard.press("u")

    assert shown(page) == question
    page.keyboard.press("d")
    expect_stored(site, {question: "disagree"})
    expect(page.locator("#undo")).to_be_hidden()


def test_a_double_click_or_a_held_key_answers_once(page):
    button(page, "Agree").dblclick()
    shown(page)
    page.keyboard.down("d")
    page.keyboard.down("d")

    expect(page.locator("#tally")).to_have_text("2 answered")


def test_no_answer_is_lost_to_a_dropped_connection_or_a_reload(page, site):
    page.wait_for_load_state("networkidle")
    page.context.set_offline(True)
    answers = {}
    for key, value in (("a", "agree"), ("d", "disagree")):
        answers[shown(page)] = value  # preloaded: the server is out of reach
        page.keyboard.press(key)
    expect(page.get_by_text("No connection.")).to_be_visible()
    site.kill()  # or the page's last try, as it goes, might get through
    address = page.url
    page.goto("about:blank")
    site.serve()
    assert [stored(site, question) for question in answers] == [[], []]

    page.context.set_offline(False)
    page.goto(address)

    assert shown(page) not in answers
    expect_stored(site, answers)


def test_an_answer_is_sent_when_the_tab_closes(page, site):
    question = shown(page)
    page.keyboard.press("a")
    page.goto("about:blank")

    expect_stored(site, {question: "agree"})


def test_the_outline_toggles_and_any_picture_zooms(page, site):
    question, outline = shown(page), page.locator("#query svg")
    expect(outline).to_be_visible()
    page.keyboard.press("o")
    expect(outline).to_be_hidden()

    page.get_by_role("button", name="Group B, example 2").click()
    caption, enlarged = page.locator("#zoom-example figcaption"), page.locator("#zoom-example img")
    expect(caption).to_have_text("Group B, example 2")
    page.keyboard.press("ArrowLeft")
    expect(caption).to_have_text("Group B, example 1")
    width = enlarged.bounding_box()["width"]
    page.keyboard.press("+")
    assert enlarged.bounding_box()["width"] == pytest.approx(2 * width, abs=2)
    page.keyboard.press("a")
    page.keyboard.press("Escape")

    assert shown(page) == question


@pytest.mark.parametrize("size", [LAPTOP, PHONE, PHONE_SIDEWAYS])
def test_everything_shows_without_scrolling(page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})

    parts = page.locator("#question img, #answers button").all()

    assert len(parts) == 10
    for part in parts:
        expect(part).to_be_in_viewport(ratio=0.99)
        assert min(part.bounding_box()["width"], part.bounding_box()["height"]) >= 44


def test_the_instructions_use_the_noun_as_text(page):
    page.keyboard.press("h")

    expect(page.get_by_role("dialog")).to_contain_text(
        "The <i>moth</i> does not have to belong to either group"
    )


def test_class_names_show_as_text_and_group_b_can_be_left_out(visitor, site, moths):
    page = visitor()
    invite = site.begin("named", moths, "--class-names", "--no-group-b", "--outline", "none")

    join(page, site, invite)

    expect(page.get_by_role("heading", name=re.compile("Group A drawn .* moth"))).to_be_visible()
    expect(page.locator("#group-b")).to_be_hidden()
    expect(page.locator("#query svg")).to_have_count(0)


def test_the_last_answer_ends_in_thanks(visitor, site, moths):
    page = visitor()
    join(page, site, site.begin("short", moths, "--strategy", "ssl-hf", "--budget", "0.02"))

    for _ in range(2):
        shown(page)
        page.keyboard.press("a")

    expect(page.get_by_role("heading", name="All done")).to_be_visible()
    assert site.json("status", "short")["answers"] == 2


def test_practice_gives_feedback_and_is_not_repeated(visitor, site):
    page = visitor()
    page.goto(f"{site.url}/join/{site.invite}/")
    expect(page.get_by_text("The researchers may keep")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("checkbox").check()
    button(page, "Start").click()

    for number, verdict in enumerate(["Right.", "Not quite.", "Not quite."], start=1):
        question = shown(page)
        expect(page.locator("#tally")).to_have_text(f"Practice {number} of 3")
        page.keyboard.press("a")
        expect(page.locator("#feedback")).to_contain_text(verdict)
        assert shown(page) == question
        page.keyboard.press("Enter")
    shown(page)
    page.reload()

    shown(page)
    expect(page.locator("#tally")).to_have_text("0 answered")
    assert_accessible(page)


def test_a_picture_is_reported_and_a_name_erased(page, site):
    question = shown(page)
    page.keyboard.press("r")
    page.get_by_label("Anything to add").press_sequentially("a d i")
    assert_accessible(page)
    button(page, "Report and skip").click()
    expect(page.locator("#question")).not_to_have_attribute("data-id", question)
    assert site.sql("SELECT note FROM annotation_report") == [("a d i",)]

    page.keyboard.press("h")
    button(page, "Leave and erase my name").click()

    expect(page.get_by_role("heading", name="Your name is erased")).to_be_visible()
    assert stored(site, question) == ["idk"]
    assert site.sql("SELECT count(*) FROM annotation_worker WHERE erased_at IS NOT NULL") == [(1,)]
    page.reload()
    expect(button(page, "Start")).to_be_visible()
