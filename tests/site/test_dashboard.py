"""What a researcher is shown, and at what cost in queries."""

import io
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from annotation.models import Assignment, Label, Project
from annotation.services import leases, members, projects, schedule
from annotation.views import charts
from tests.site.conftest import Member, Person, image_at, poser, run_jobs, settle
from tests.support import BACKBONE, true_class

PAGES = [
    "",
    "add/",
    "seeds/",
    "start/",
    "share/",
    "images/",
    "classes/",
    "label/",
    "review/",
    "judge/",
]
PAGES += [
    "confirm/",
    "unknowns/",
    "workers/",
    "audit/",
    "export/",
    "report/",
    "people/",
    "settings/",
    "preview/",
    "paid/",
    "detectors/",
]
LISTS = [
    "images/",
    "classes/",
    "verdicts/",
    "workers/",
    "answers/",
    "reports/",
    "members/",
    "invitations/",
]
LISTS += [
    "imports/",
    "jobs/",
    "progress/",
    "confusions/",
    "checks/",
    "status/",
    "report/",
    "unknowns/",
]
HOSTILE = "<script>alert(1)</script>"


def test_every_page_has_an_empty_state():
    owner = Member(projects.get_or_create("empty"), "owner")

    headings = [re.search("<h1>", owner.page(each)) for each in PAGES]

    assert all(headings)
    assert [owner.call("get", each).status_code for each in LISTS] == [200] * len(LISTS)


def test_the_checks_find_a_missing_class_a_wrong_seed_and_a_copy(draft, moths):
    Project.objects.update(backbones=[BACKBONE])
    owner = Member(draft, "owner")
    by_class = [sorted(folder.iterdir()) for folder in sorted(moths.folder.iterdir())]
    for files in by_class:
        ids = [image_at(draft, f"{each.parent.name}/{each.name}") for each in files[:12]]
        owner.post("verdicts/", images=ids, label=files[0].parent.name)
    original, stray, copy = by_class[0][0], by_class[1][15], io.BytesIO()
    Image.open(original).reduce(2).save(copy, "PNG")
    owner.send("folders", {f"{original.parent.name}/copy.png": copy.getvalue()})
    wrong = image_at(draft, f"{stray.parent.name}/{stray.name}")
    owner.post("verdicts/", images=[wrong], label=by_class[3][0].parent.name)
    owner.post("classes/", names=["unseeded"])
    assert not owner.get("checks/")["is_current"]
    settle()

    checks = owner.get("checks/")

    assert [(each["name"], each["seeds"]) for each in checks["few_seeds"]] == [("unseeded", 0)]
    assert (checks["suspects"][0]["image"], checks["suspects"][0]["likelier"]) == (
        wrong,
        stray.parent.name,
    )
    assert [{each["image"] for each in pair} for pair in checks["duplicates"]] == [
        {image_at(draft, f"{original.parent.name}/{name}") for name in (original.name, "copy.png")}
    ]
    owner.post("verdicts/", images=[wrong], label=stray.parent.name)
    assert wrong not in [each["image"] for each in owner.get("checks/")["suspects"]]


def test_the_forecast_and_the_preview_come_before_any_money_is_spent(analysed):
    owner = Member(analysed, "owner")

    (first, *_, last), shown = owner.get("checks/")["forecast"], owner.get("preview/")["questions"]

    assert first["answers"] == 0
    assert first["accuracy"] == pytest.approx(owner.get("status/")["estimated_accuracy"])
    assert last["accuracy"] > first["accuracy"]
    assert (last["cost_usd"], last["hours"]) == pytest.approx(
        (last["answers"] / 100, last["answers"] * 16 / 3600)
    )
    assert ["right_answer" in each for each in shown] == [True] * 3 + [False] * 3
    assert all(
        each["outline"] and owner.client.get(each["query"]).status_code == 200 for each in shown
    )
    assert Person(analysed).answer(shown[-1]["id"]).status_code == 404

    owner.call("patch", "", {"group_size": 1})
    owner.page("preview/")
    run_jobs()
    assert {len(each["group_a"]) for each in owner.get("preview/")["questions"]} == {1}


def test_pausing_resuming_and_adding_budget(analysed):
    owner, person = Member(analysed, "owner"), Person(analysed)
    owner.post("start/", budget_usd=0.05)
    run_jobs()

    assert owner.post("pause/")["state"] == "paused"
    assert person.next()["is_paused"]
    owner.post("start/")
    assert len(person.answer_all()) == 5
    run_jobs()
    assert owner.get("")["state"] == "finished"

    assert "spent or promised" in owner.refused("post", "start/", budget_usd=0.01)
    assert "more than zero" in owner.refused("patch", "budget/", answer_price_usd=0)
    owner.post("start/", budget_usd="0.08")
    run_jobs()
    assert len(person.answer_all()) == 3
    run_jobs()
    by_round = [
        (each["round"], each["answers"], each["spent_usd"]) for each in owner.get("progress/")
    ]
    assert by_round == [(0, 0, 0), (1, 5, 0.05), (2, 8, 0.08)]


def test_an_images_history_has_each_question_answer_and_belief(start):
    project = start("--budget", "0.24", strategy="adaptive")
    owner, person = Member(project, "owner"), Person(project)
    shown = person.next()["questions"][0]
    person.answer(shown["id"], "disagree")
    person.answer_all()
    run_jobs()
    asked = project.questions.get(pk=shown["id"])

    (event,) = owner.get(f"images/{asked.image_id}/history/")["events"]

    assert (event["answer"], event["by"], event["ms"]) == ("disagree", "tester", 1200)
    assert (event["question"]["outline"], event["question"]["group_a"]) == (
        shown["outline"],
        asked.group_a,
    )
    chances = dict(Label.objects.get(pk=asked.image_id).candidates)
    assert event["belief"]["in_proposed"] == pytest.approx(chances[asked.proposed_id], abs=0.001)
    assert event["belief"]["confidence"] == pytest.approx(
        Label.objects.get(pk=asked.image_id).confidence
    )


def test_the_gallery_filters_and_pages(analysed):
    owner, category = Member(analysed, "owner"), analysed.categories.first()
    every = [each["label"] | {"id": each["id"]} for each in owner.get("images/")["results"]]

    def found(**query):
        return {each["id"] for each in owner.get("images/", **query)["results"]}

    wanted = {
        e["id"]
        for e in every
        if (e["name"], e["source"]) == (category.name, "model") and 0.4 <= e["confidence"] <= 0.95
    }
    assert wanted
    assert (
        found(category=category.pk, source="model", min_confidence=0.4, max_confidence=0.95)
        == wanted
    )
    assert len(found(search=f"{category.name.upper()}/")) == 20
    assert (
        set.union(*(found(order="sure", page=page, page_size=7) for page in range(1, 13)))
        == found()
    )
    assert "source" in owner.refused("get", "images/", source="nobody")
    assert "was left out" in owner.page("images/?min_confidence=high")


def test_queries_do_not_grow_with_the_rows_shown(start):
    project = start("--threshold", "0")
    owner = Member(project, "owner")
    image = project.questions.filter(state="open").earliest("position").image_id
    urls = [
        f"/projects/{project.pk}/{each}"
        for each in (*PAGES, f"images/{image}/", f"images/{image}/similar/")
    ]
    urls += ["/", "/api/v1/projects/", *(f"/api/v1/projects/{project.pk}/{each}" for each in LISTS)]

    def grow(times):
        for _ in range(times):
            person = Person(project)
            person.held()
            run_jobs()
            question = person.held()[0]
            person.answer(question, "idk")
            leases.release(project, Assignment.objects.all())
            person.client.post("/api/v1/work/reports/", {"question": question, "reason": "other"})
            name = f"row {project.workers.count()}"
            Member(project, "expert", name)
            members.invite(project, owner.user, "expert", name)
            projects.create(name, owner.user, {})
            project.imports.create(state="done")
            owner.post("classes/", names=[name])
            labelled = owner.post(
                "verdicts/",
                images=[image],
                label=true_class(project.images.get(pk=image).first_path),
            )
            owner.post("verdicts/withdraw/", **labelled)
            settle()
        schedule.request_analysis(project)
        run_jobs()

    def queries(url):
        with CaptureQueriesContext(connection) as captured:
            assert owner.client.get(url).status_code == 200
        return len(captured)

    grow(1)
    few = {url: queries(url) for url in urls}
    grow(3)

    assert {url: queries(url) for url in urls} == few
    assert max(few.values()) < 45
    for sized in ("images/?page_size=", "verdicts/?page_size=", f"images/{image}/similar/?count="):
        assert (
            len({queries(f"/api/v1/projects/{project.pk}/{sized}{size}") for size in (1, 50)}) == 1
        )
    assert (
        len({queries(f"/projects/{project.pk}/images/?search={part}") for part in ("-001", "-0")})
        == 1
    )


def test_users_text_stays_text_on_every_page(start):
    project = start("--noun", HOSTILE, "--class-names", strategy="adaptive")
    owner, person = Member(project, "owner", HOSTILE), Person(project)
    question = person.held()[0]
    person.answer(question)
    person.client.post(
        "/api/v1/work/reports/", {"question": question, "reason": "other", "note": HOSTILE}
    )
    project.workers.update(name=HOSTILE)
    owner.call("patch", "", {"name": HOSTILE, "consent_text": HOSTILE})
    for category in project.categories.all():
        owner.call("patch", f"classes/{category.pk}/", {"name": f'{category.pk}">{HOSTILE}'})
    for path in project.paths.all():
        project.paths.filter(pk=path.pk).update(
            path=f'{path.pk}">{HOSTILE}', extra={HOSTILE: HOSTILE}
        )
    link = owner.post("invitations/", role="expert", note=HOSTILE)["url"]
    owner.send("labels", {HOSTILE: f"path,label\n{HOSTILE},x".encode()})
    owner.post("audit/draw/", size=5)
    image = project.questions.get(pk=question).image_id

    pages = [owner.page(each) for each in (*PAGES, f"images/{image}/", f"images/{image}/similar/")]
    pages += [owner.client.get(each).text for each in ("/", link, f"/join/{project.invite}/")]

    assert all("&lt;script&gt;" in each for each in pages)
    assert [each for each in pages if "<script>alert" in each] == []
    assert poser("status", HOSTILE, "--json")["answers"] == 1


@given(
    st.lists(st.floats(0, 1), min_size=1, max_size=40),
    st.sampled_from([1, 0.003, 10**6]),
    st.booleans(),
)
def test_a_chart_keeps_every_point_inside_its_axes(values, scale, is_share):
    ys = values if is_share else [each * scale for each in values]

    chart = charts.lines(range(len(ys)), {"y": ys}, charts.PERCENT if is_share else charts.DOLLARS)

    points = [map(float, each.split(",")) for each in chart["series"][0]["points"].split()]
    bottom, top = chart["y_ticks"][0][0], chart["y_ticks"][-1][0]
    assert all(chart["left"] <= x <= chart["right"] and top <= y <= bottom for x, y in points)
    assert 2 <= len({text for _, text in chart["y_ticks"]}) == len(chart["y_ticks"]) <= 7
