"""Every route, with every kind of visitor."""

import re
from collections import namedtuple

import pytest
from django.db import transaction
from django.urls import URLResolver, get_resolver, reverse
from rest_framework.authtoken.models import Token
from rest_framework.test import APIClient

from annotation.models import Import, Question
from annotation.services import members, projects
from tests.site.conftest import Member, Person

ROLES = ["expert", "researcher", "owner"]
# Open to anyone, or to whoever holds the secret in the URL or the body.
OPEN = {"health", "login", "logout", "join", "picture", "sign-in", "invitation"}
OPEN |= {"api:reference", "api:schema", "api:work-sessions"}
FOR_WORKERS = {"api:work-next", "api:work-answers", "api:work-reports", "api:work-erase"}
FOR_ANY_ACCOUNT = {"home", "account", "api:account-token", "GET api:projects-list"}
FOR_ANY_RESEARCHER = {"new-project", "POST api:projects-list"}
# Within a project, all that is not listed here must need a researcher.
FOR_EXPERTS = {"overview", "seeds", "gallery", "image", "similar", "classes", "label", "review"}
FOR_EXPERTS |= {"judge", "confirm", "unknowns", "GET api:projects-detail", "api:jobs-list"}
FOR_EXPERTS |= {
    "GET api:images-detail",
    "api:unknowns-list",
    "api:grids-detail",
    "api:grids-confirm",
}
FOR_EXPERTS |= {f"api:images-{each}" for each in ("list", "similar", "thumbnail", "picture")}
FOR_EXPERTS |= {f"api:imports-{each}" for each in ("list", "detail", "files", "start")}
FOR_EXPERTS |= {f"api:classes-{each}" for each in ("list", "detail", "merge")}
FOR_EXPERTS |= {f"api:queues-{each}" for each in ("next", "decide", "undo")}
FOR_EXPERTS |= {"api:verdicts-list", "api:verdicts-withdraw"}
FOR_EXPERTS |= {"attributes", "attribute", "draw", "api:images-patch"}
FOR_EXPERTS |= {f"api:attributes-{each}" for each in ("list", "detail", "steps")}
FOR_EXPERTS |= {"api:exemplars-list", "api:exemplars-detail"}
FOR_OWNERS = {"DELETE api:projects-detail", "api:campaigns-abandon"}

Route = namedtuple("Route", "name method arguments")


def routes(patterns=None, prefix="", arguments=()):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        named = (*arguments, *each.pattern.regex.groupindex)
        if not isinstance(each, URLResolver):
            view = getattr(each.callback, "cls", None)
            methods = getattr(each.callback, "actions", None) or [
                "post" if hasattr(view, "post") else "get"
            ]
            yield from (
                Route(prefix + each.name, method.upper(), named)
                for method in list(methods)
                if method != "head"
            )
        elif each.namespace != "admin":
            yield from routes(
                each.url_patterns, f"{each.namespace}:" if each.namespace else prefix, named
            )


def listed(route, names):
    return route.name in names or f"{route.method} {route.name}" in names


@pytest.fixture
def world(start):
    """A running project with one of everything, and visitors of every kind."""
    project = start()
    worker = Person(project)
    question = worker.held()[0]
    worker.answer(question)
    worker.client.post("/api/v1/work/reports/", {"question": question, "reason": "other"})
    people = {role: Member(project, role) for role in ROLES}
    other = projects.get_or_create("another")
    people["outsider"] = Member(other, "owner")
    image = project.images.first().pk
    attribute = project.attributes.create(name="wing")
    terms = dict.fromkeys(["minutes", "questions", "reward", "price", "at_once", "budget"], 5)
    campaign = project.campaigns.create(channel="prolific", state="closed", **terms)
    submission = campaign.submissions.create(status="approved")
    ids = {
        "images": image,
        "image": image,
        "similar": image,
        "classes": project.categories.first().pk,
        "grids": project.categories.first().pk,
        "workers": project.workers.get().pk,
        "reports": project.reports.get().pk,
        "jobs": project.jobs.first().pk,
        "imports": Import.objects.create(project=project, sender=people["expert"].user).pk,
        "members": Member(project, "expert", "second").user.memberships.get().pk,
        "invitations": members.invite(project, people["owner"].user, "expert", "")[0].pk,
        "question": question,
        **dict.fromkeys(["attributes", "attribute", "draw"], attribute.pk),
        "exemplars": attribute.exemplars.create(image_id=image, x=0, y=0, width=50, height=50).pk,
        "campaigns": campaign.pk,
        "ledger": campaign.pk,
        "submissions": submission.pk,
        "bonuses": submission.bonuses.create(amount=1, price=1).pk,
    }

    def url(route, project_id=project.pk):
        subject = re.sub(r"^api:|-.*", "", route.name)
        values = {
            "project_id": project_id,
            "pk": ids.get(subject),
            "task": "review",
            "kind": "answers",
        }
        return reverse(route.name, kwargs={name: values[name] for name in route.arguments})

    clients = {name: each.client for name, each in people.items()}
    return clients | {"worker": worker.client, "stranger": APIClient()}, url, other, people


def gets_in(client, route, url):
    body = {"kind": "labels", "role": "expert"} if route.method != "GET" else None
    with transaction.atomic():
        reply = getattr(client, route.method.lower())(url, body)
        transaction.set_rollback(True)
    assert reply.status_code < 500
    is_sent_to_sign_in = reply.status_code == 302 and reply.url.startswith("/login/")
    is_empty_audit = reply.status_code == 404 and b"No sample" in reply.content
    return is_empty_audit or not (is_sent_to_sign_in or reply.status_code in (401, 403, 404))


def expected(route):
    if listed(route, FOR_WORKERS):
        return {"worker"}
    if listed(route, FOR_ANY_ACCOUNT):
        return {*ROLES, "outsider"}
    if listed(route, FOR_ANY_RESEARCHER):
        return {"researcher", "owner", "outsider"}
    return set(ROLES[0 if listed(route, FOR_EXPERTS) else 2 if listed(route, FOR_OWNERS) else 1 :])


def test_each_route_lets_in_exactly_those_it_is_for(world):
    clients, url, *_ = world
    walked = [each for each in routes() if each.name not in OPEN]

    admitted = {
        route: {name for name, client in clients.items() if gets_in(client, route, url(route))}
        for route in walked
    }

    assert len(walked) > 80
    assert {route: who for route, who in admitted.items() if who != expected(route)} == {}


def test_a_row_is_not_reached_through_another_project(world):
    clients, url, other, _ = world
    of_rows = [each for each in routes() if {"project_id", "pk"} <= set(each.arguments)]

    reached = [each for each in of_rows if gets_in(clients["outsider"], each, url(each, other.pk))]

    assert len(of_rows) > 25
    assert reached == []


def test_ids_in_a_body_must_be_the_projects_own(world, draft):
    outsider = world[3]["outsider"]
    image, verdict = draft.images.first().pk, draft.verdicts.first().pk

    outsider.refused("post", "verdicts/", images=[image], label="mine")
    outsider.refused("post", "queues/review/decide/", image=image, label="")
    outsider.post("verdicts/withdraw/", verdicts=[verdict])
    mine = outsider.post("classes/", names=["mine"])["classes"][0]["id"]
    outsider.call(
        "post", f"classes/{mine}/merge/", {"into": draft.categories.first().pk}, status=404
    )

    assert not draft.verdicts.exclude(withdrawn_at=None).exists()
    assert [
        each["name"] for each in outsider.client.get("/api/v1/projects/").json()["results"]
    ] == ["another"]


def test_no_file_is_served_but_through_a_checked_route(world, draft):
    digest = draft.images.first().sha256
    owner = world[0]["owner"]

    guesses = [f"/{top}/originals/{digest[:2]}/{digest}" for top in ("files", "media", "static")]

    assert {owner.get(each).status_code for each in guesses} == {404}
    assert {client.get("/admin/").status_code for client in world[0].values()} == {302}


def test_a_session_needs_the_csrf_token_and_a_token_does_not(draft):
    user, url = Member(draft, "owner").user, f"/api/v1/projects/{draft.pk}/"
    browser, script = APIClient(enforce_csrf_checks=True), APIClient(enforce_csrf_checks=True)
    browser.force_login(user)
    script.credentials(HTTP_AUTHORIZATION=f"Token {Token.objects.create(user=user).key}")

    assert [each.patch(url, {"noun": "moth"}).status_code for each in (browser, script)] == [
        403,
        200,
    ]


def test_an_expert_is_told_neither_the_invite_nor_who_the_workers_are(world, draft):
    expert = world[3]["expert"]
    image = Question.objects.get(state="answered").image_id

    told = expert.page(f"images/{image}/") + expert.page("review/") + str(expert.get(""))

    assert draft.invite not in told
    assert "tester" not in told
    assert "tester" in world[3]["researcher"].page(f"images/{image}/")
