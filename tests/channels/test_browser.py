"""Chromium hands in a task at each stand-in, from a bare page with the adapter's own policy."""

from dataclasses import replace

from playwright.sync_api import expect, sync_playwright

from tests.channels.support import LISTING, accept
from tests.standins.base import page
from tests.standins.server import Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def test_a_browser_finishes_from_another_site(name, market, stand_in, chromium_path, request):
    """Failure 19: the page sets no cookie, and on MTurk it is in a cross-site frame."""

    def task_page(asked):
        if asked.path != "/task":
            return page(404, "")
        finish = market.finish(listing, market.verify(listing, asked.query).submission, "mine")
        inputs = "".join(f'<input name="{key}" value="{v}">' for key, v in finish.fields.items())
        form = f'<form method="post" action="{finish.url}">{inputs}<button>Finish</button></form>'
        reply = page(200, form if finish.fields else f'<a href="{finish.url}">Finish</a>')
        framers = " ".join(market.frame_ancestors) or "'none'"
        policy = f"frame-ancestors {framers}; form-action {' '.join(market.form_actions)}"
        reply.headers["Content-Security-Policy"] = policy
        return reply

    server = Server(task_page)
    request.addfinalizer(server.stop)
    listing = replace(LISTING, url=f"http://127.0.0.1:{server.port}/task")
    market.offer(listing, 1)
    visit = accept(stand_in, 1)
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium_path, args=QUIET).new_page()
        tab.goto(visit.page)
        task = tab.frame_locator("iframe") if name == "mturk" else tab
        task.get_by_text("Finish").click()
        expect(task.get_by_role("heading")).to_have_text("Submitted", timeout=30_000)
    (submission,) = market.survey(listing).submissions
    assert submission.receipt == market.finish(listing, visit.submission, "mine").receipt
