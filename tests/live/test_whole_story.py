"""A researcher, an expert and a worker, in Chromium alone, on a site that has just started."""

import os
import re
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.live.conftest import assert_accessible, begin_work, button, shown
from tests.support import BACKBONE, ScriptedWorker, read_csv, true_class, wait_for

MANUAL = Path(__file__).parents[2] / "docs"
PASSWORD = "a long pass phrase"
NEW_CLASS = "=1+1 <script>alert(1)</script>"


def go(page, link):
    page.get_by_role("link", name=link, exact=True).first.click()
    assert_accessible(page)


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def make_account(page, link, name):
    page.goto(link)
    assert_accessible(page)
    page.get_by_label("User name").fill(name)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password confirmation").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(button(page, "Sign out")).to_be_visible()


def on_bench(page, after=0):
    """The image on screen, once it has been there long enough to be decided on."""
    expect(page.locator("#item")).not_to_have_attribute("data-image", str(after))
    expect(page.locator("#item")).to_be_visible()
    page.wait_for_timeout(300)
    return int(page.locator("#item").get_attribute("data-image"))


def set_up(owner, moths):
    go(owner, "New project")
    owner.get_by_label("Name").first.fill("Moths")
    owner.get_by_label("Fast").check()
    button(owner, "Create and add images").click()
    owner.get_by_label("Choose a folder").set_input_files(moths.folder)
    sees(owner, "Added 80 images")
    assert_accessible(owner)
    go(owner, "Next: seeds")
    owner.get_by_label("Choose a table").set_input_files(moths.seeds)
    sees(owner, "4 classes have fewer than five seeds")
    go(owner, "Next: budget")
    owner.get_by_label("For the crowd").fill("0.1")
    expect(owner.locator("[data-outlook=accuracy]")).to_contain_text("%")
    expect(owner.locator("[data-outlook=answers]")).to_have_text("10")
    assert_accessible(owner)
    go(owner, "Preview what workers see")
    begin_work(owner)
    owner.keyboard.press("a")
    go(owner, "Leave")
    owner.get_by_label("For the crowd").fill("0.1")
    button(owner, "Start the project").click()
    expect(owner.get_by_role("img", name="QR code")).to_be_visible()
    assert_accessible(owner)
    return owner.get_by_label("Invite link").input_value()


def review(expert, site, truth_of):
    first = on_bench(expert)
    assert_accessible(expert)
    expert.keyboard.press("2")
    second = on_bench(expert, after=first)
    expert.keyboard.press("u")
    assert on_bench(expert, after=second) == first
    # Timers are stretched, since a busy machine can stall between two keys.
    expert.evaluate("() => { self.usual = setTimeout }")
    expert.evaluate("() => { self.setTimeout = (work, ms) => usual(work, 30 * ms) }")
    expert.keyboard.type("Ea", delay=100)
    expert.evaluate("() => { self.setTimeout = self.usual }")
    expect(expert.get_by_role("combobox")).to_have_value("Ea")
    assert on_bench(expert) == first
    expert.get_by_role("combobox").fill("")
    expert.keyboard.press("Escape")
    expert.keyboard.press("/")
    expert.keyboard.type(truth_of(first).split()[1])
    expert.keyboard.press("Enter")
    odd = on_bench(expert, after=first)
    expert.get_by_role("combobox").fill(NEW_CLASS)
    expert.get_by_role("option", name="New class").click()
    unknown = on_bench(expert, after=odd)
    expert.keyboard.press("n")
    on_bench(expert, after=unknown)
    expert.keyboard.press("s")
    wait_for(
        lambda: site.sql("SELECT 1 FROM annotation_claim WHERE held_until IS NULL"), "the skip"
    )
    return first, odd, unknown


def save_settings_in_an_old_tab(owner, site):
    site.run("start", "Moths", "--budget", "0.1", "--expert-price", "2")
    owner.get_by_label("What one image shows").fill("moth")
    owner.get_by_label("Total for experts").fill("0.5")
    button(owner, "Save").last.click()
    sees(owner, "Saved.")
    expect(owner.get_by_label("What one image shows")).to_have_value("moth")
    money = site.sql("SELECT expert_limit, expert_price FROM annotation_budget")
    assert money == [(500_000, 2_000_000)]


def test_from_the_first_visit_to_an_audited_export(installation, moths, visitor, tmp_path):
    site, owner, expert, worker = installation, visitor(), visitor(), visitor()
    site.serve()

    def path_of(image):
        return site.sql("SELECT path FROM annotation_imagepath WHERE image_id = ?", image)[0][0]

    def truth_of(image):
        return true_class(path_of(image).removeprefix("images/"))

    make_account(owner, site.sign_in_link(), "chief")
    invite = set_up(owner, moths)
    go(owner, "Go to the overview")

    worker.goto(invite)
    begin_work(worker)
    for _ in range(10):
        shown(worker)
        worker.keyboard.press("a")
    sees(worker, "All done")
    sees(owner, "Finished. The budget is spent.")
    expect(owner.get_by_role("img", name="Spent")).to_be_visible()
    assert_accessible(owner)

    go(owner, "People")
    button(owner, "Make a link").click()
    expect(owner.get_by_label("Invitation link")).to_be_visible()
    make_account(expert, owner.get_by_label("Invitation link").input_value(), "specialist")
    first, odd, unknown = review(expert, site, truth_of)
    go(expert, "Confirm a class")
    expert.locator(".striking label").first.click()
    expert.keyboard.press("c")
    sees(expert, "Confirmed.")
    button(expert, "Undo").click()
    sees(expert, "Undone.")
    assert not site.sql("SELECT 1 FROM annotation_claim WHERE task = 'grid' AND held_until IS NULL")
    go(expert, "Classes")
    expert.get_by_role("row", name=truth_of(first)).get_by_role("button", name="Rename").click()
    assert_accessible(expert)
    expert.get_by_label("New name").fill("renamed moth")
    expert.keyboard.press("Enter")
    sees(expert, "Renamed.")

    go(owner, "Audit")
    owner.get_by_label("Images").fill("3")
    button(owner, "Draw the sample").click()
    sees(owner, "3 of 3 images wait")
    go(expert, "Audit")
    for _ in range(3):
        name = truth_of(on_bench(expert))
        expect(expert.locator("#candidates li")).to_have_count(0)
        expert.keyboard.type("renamed" if name == truth_of(first) else name)
        expert.keyboard.press("Enter")
    sees(expert, "No image waits for an audit")
    sees(owner, "0 skipped or waiting")
    assert_accessible(owner)

    go(owner, "Export")
    with owner.expect_download() as download:
        button(owner, "Download CSV").click()
    rows = {row["path"]: row for row in read_csv(download.value.path())}
    assert len(rows) == 80
    assert [rows[path_of(each)]["label"] for each in (first, odd, unknown)] == [
        "renamed moth",
        f"'{NEW_CLASS}",
        "",
    ]
    assert sum(row["source"] == "expert" for row in rows.values()) == 15
    go(owner, "Report for a paper")
    sees(owner, "1 lay worker gave 10 answers")
    sees(owner, "(3 judged, 0 skipped)")
    assert len(re.findall(rb"/Type\s*/Page\b", owner.pdf())) == 1

    ((asked,), *_) = site.sql("SELECT image_id FROM annotation_assignment WHERE state = 'answered'")
    project = f"{site.url}/projects/1"
    for path in (
        f"images/{asked}/",
        f"images/{asked}/similar/",
        "images/",
        "unknowns/",
        "workers/",
        "label/",
    ):
        owner.goto(f"{project}/{path}")
        assert_accessible(owner)
    for path in ("/account/", "/api/v1/", "/", "/nowhere"):
        owner.goto(site.url + path)
        assert_accessible(owner)
    expert.goto(f"{project}/settings/")
    sees(expert, "Your role does not open this page")
    assert_accessible(expert)
    owner.goto(f"{project}/settings/")
    assert_accessible(owner)
    save_settings_in_an_old_tab(owner, site)
    owner.get_by_label("Type the project's name").fill("moths")
    button(owner, "Delete the project").click()
    sees(owner, "nothing was deleted")
    owner.get_by_label("Type the project's name").fill("Moths")
    button(owner, "Delete the project").click()
    sees(owner, "The project is deleted.")
    # Unlike rglob, os.walk passes over a folder that is deleted under it.
    wait_for(lambda: not any(names for *_, names in os.walk(site.home / "files")), "no files")
    button(owner, "Sign out").click()
    expect(button(owner, "Sign in")).to_be_visible()
    assert_accessible(owner)
    assert "Traceback" not in site.log.read_text()


def test_the_manuals_script_runs_a_whole_project(installation, moths, tmp_path):
    (script,) = re.findall(r"```python\n(.*?)```", (MANUAL / "api.md").read_text(), re.S)
    (tmp_path / "photos").symlink_to(moths.folder)
    (tmp_path / "seeds.csv").write_bytes(moths.seeds.read_bytes())
    installation.serve()
    token = installation.run("token").stdout.strip()
    smaller = script.replace('"noun": "bird"', f'"backbones": ["{BACKBONE}"]').replace(
        '"budget_usd": 25', '"budget_usd": 0.1'
    )
    environment = installation.environment | {"POSER_URL": installation.url, "POSER_TOKEN": token}

    with subprocess.Popen(
        [sys.executable, "-u", "-c", smaller],
        cwd=tmp_path,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
    ) as running:
        try:
            invite = re.search(r"/join/(\w+)/", running.stdout.readline())[1]
            ScriptedWorker(installation.url, invite, token).work()
            assert running.wait(60) == 0
        finally:
            running.kill()

    rows = read_csv(tmp_path / "labels.csv")
    assert len(rows) == 80
    assert {row["source"] for row in rows} == {"expert", "crowd", "model"}
