"""From drawing boxes, through a worker's grids, to a COCO file, in Chromium."""

import pytest
import requests
from playwright.sync_api import expect
from pycocotools.coco import COCO

from tests.live.conftest import assert_accessible, button
from tests.support import is_red_moth, true_boxes

PHONE = {"width": 375, "height": 640}


def drag(page, box, size=(320, 240)):
    frame = page.locator("#canvas image").bounding_box()
    x, y, width, height = (each * frame["width"] / size[0] for each in box)
    page.mouse.move(frame["x"] + x, frame["y"] + y)
    page.mouse.down()
    page.mouse.move(frame["x"] + x + width, frame["y"] + y + height)
    page.mouse.up()


def next_grid(page, last):
    """Its id, or None at the end."""
    grid = page.locator(f"#grid:not([data-id='{last}'])")
    expect(
        grid.or_(page.get_by_role("heading", name="All done")).locator("visible=true")
    ).to_be_visible()
    page.wait_for_timeout(450)
    return grid.get_attribute("data-id") if grid.is_visible() else None


def test_from_five_boxes_to_a_coco_file(installation, tinted, visitor):
    site, owner, worker, boxes = installation, visitor(), visitor(), true_boxes(tinted)
    site.serve()
    owner.goto(site.sign_in_link())
    owner.goto(f"{site.url}/projects/new/")
    owner.get_by_label("Name").first.fill("tinted")
    owner.get_by_label("Fast").check()
    button(owner, "Create and add images").click()
    expect(owner.get_by_role("heading", name="Add images")).to_be_visible()
    site.run("import", "tinted", tinted / "images")
    token = {"Authorization": f"Token {site.run('token').stdout.strip()}"}

    owner.get_by_role("link", name="Part detectors").click()
    assert_accessible(owner)
    owner.get_by_label("A new attribute").fill("red moth")
    button(owner, "Create and draw").click()
    for number in range(2, 7):
        owner.get_by_label("Path").fill(f"red/{number}.jpg")
        button(owner, "Find").click()
        expect(owner.get_by_role("img", name=f"red/{number}.jpg").first).to_be_visible()
        drag(owner, boxes[f"red/{number}.jpg"])
        expect(owner.get_by_role("link", name=f"Done, with {number - 1} box")).to_be_visible()
    assert_accessible(owner)
    (first, *_) = site.sql("SELECT x, y, width, height FROM annotation_exemplar ORDER BY id")
    assert first == pytest.approx(boxes["red/2.jpg"], abs=1)
    owner.get_by_role("link", name="Done, with").click()
    button(owner, "Ask the crowd").click()
    owner.get_by_role("link", name="Share the link").click()

    worker.set_viewport_size(PHONE)
    worker.goto(owner.get_by_label("Invite link").input_value())
    worker.get_by_role("checkbox").check()
    button(worker, "Start").click()
    question, count = None, 0
    while question := next_grid(worker, question):
        patches = requests.get(f"{site.url}/api/v1/questions/{question}/", headers=token).json()[
            "patches"
        ]
        wrong = [not is_red_moth(boxes, each["path"], each["box"]) for each in patches]
        tiles, count = worker.locator("#tiles button").all(), count + 1
        if count == 3:
            assert_accessible(worker)
            for part in (
                *tiles,
                *worker.locator("#exemplars img").all(),
                worker.locator("#send-grid"),
            ):
                expect(part).to_be_in_viewport(ratio=0.99)
                assert min(part.bounding_box()["width"], part.bounding_box()["height"]) >= 44
        for tile, is_wrong in zip(tiles, wrong, strict=True):
            if count % 2:
                worker.keyboard.press("ArrowRight")
            if is_wrong:
                worker.keyboard.press("Space") if count % 2 else tile.click()
        expect(worker.locator("#marked")).to_have_text(str(sum(wrong)))
        worker.keyboard.press("Enter") if count % 2 else worker.locator("#send-grid").click()
        if count <= 2:
            expect(worker.locator("#feedback")).to_contain_text("Right.")
            button(worker, "Continue").click()

    owner.goto(f"{site.url}/projects/1/detectors/1/")
    expect(owner.get_by_text("After round 1")).to_be_visible()
    assert_accessible(owner)
    with owner.expect_download() as download:
        button(owner, "Download COCO JSON").click()
    coco = COCO(str(download.value.path()))
    found = [
        (coco.imgs[each["image_id"]]["file_name"], each["bbox"]) for each in coco.anns.values()
    ]
    assert (len(coco.imgs), coco.cats[1]["name"]) == (29, "red moth")
    assert len(found) >= 13
    assert all(is_red_moth(boxes, *each) for each in found)
    assert "Traceback" not in site.log.read_text()
