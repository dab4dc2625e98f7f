"""Leases, answers and money, through the work API."""

import io
import json
import uuid
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.db import transaction
from django.db.models import Sum
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from rest_framework.test import APIClient

from annotation.api import throttles
from annotation.models import Answer, Assignment, Budget
from annotation.services import files, pictures, recovery
from tests.site.conftest import Person, poser


def let_leases_run_out():
    Assignment.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    recovery.sweep()


def test_asking_again_returns_what_is_held_and_nobody_else_gets_it(start):
    project = start()
    first, second = Person(project), Person(project)

    held = first.held()

    assert len(held) == 4
    assert first.held() == held
    assert not set(second.held()) & set(held)
    assert second.answer(held[0]).status_code == 404


def test_sending_an_answer_again_changes_nothing(start):
    person = Person(start())
    question = person.held()[0]

    replies = [person.answer(question, value).status_code for value in ("agree", "agree", "idk")]

    assert replies == [200, 200, 200]
    assert list(Answer.objects.values_list("value", "ms")) == [("agree", 1200)]
    assert poser("status", "moths", "--json")["spent_usd"] == 0.01


def test_an_abandoned_question_goes_to_another_and_a_late_answer_is_kept(start):
    project = start("--budget", "0.04")
    absent, present = Person(project), Person(project)
    held = absent.held()
    assert present.next()["state"] == "wait"

    let_leases_run_out()
    assert present.held() == held
    absent.answer(held[0])
    assert present.answer_all() == held[1:]
    absent.answer(held[1])

    status = poser("status", "moths", "--json")
    assert (status["answers"], status["spent_usd"]) == (5, 0.04)


def test_someone_who_comes_back_takes_their_questions_up_again(start):
    person = Person(start())
    held = person.held()
    let_leases_run_out()

    assert person.held() == held


def test_a_paused_project_hands_out_nothing_but_takes_what_is_held(start):
    project = start()
    early, late = Person(project), Person(project)
    held = early.held()

    poser("pause", "moths")

    assert (late.next()["state"], late.next()["is_paused"]) == ("wait", True)
    assert early.answer_all() == held
    poser("start", "moths")
    assert late.next()["state"] == "open"


def test_the_budget_cannot_be_set_below_what_is_promised(start):
    Person(start()).held()

    with pytest.raises(CommandError, match=r"\$0.04 of it is spent or promised"):
        poser("start", "moths", "--budget", "0.03")


@pytest.fixture
def with_small_budget(start):
    project = start("--budget", "0.09")
    return [Person(project) for _ in range(3)]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.sampled_from(["next", "answer", "answer", "expire"]), st.integers(0, 59)),
        min_size=10,
        max_size=30,
    )
)
def test_the_books_balance_whatever_workers_do(with_small_budget, steps):
    ever_held = [[] for _ in with_small_budget]
    with transaction.atomic():
        for action, pick in steps:
            person, questions = with_small_budget[pick % 3], ever_held[pick % 3]
            if action == "next":
                questions += person.held()
            elif action == "expire":
                let_leases_run_out()
            elif questions:
                assert person.answer(questions[pick % len(questions)]).status_code == 200

            budget, held = Budget.objects.get(), Assignment.objects.filter(state="held")
            assert budget.reserved == held.aggregate(sum=Sum("price", default=0))["sum"]
            assert budget.spent == Answer.objects.aggregate(sum=Sum("cost", default=0))["sum"]
            assert not held.exclude(question__state="held").exists()
        transaction.set_rollback(True)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"consent": False}, 400),
        ({"consent": None}, 400),
        ({"invite": "x"}, 404),
        ({"name": "\0"}, 400),
    ],
)
def test_a_session_needs_consent_and_a_real_invite(draft, body, status):
    body = {"invite": draft.invite, "name": "", "consent": True, **body}

    assert APIClient().post("/api/v1/work/sessions/", body).status_code == status
    assert not draft.workers.exists()


def test_bad_answers_are_refused(start):
    person = Person(start())

    assert person.answer(person.held()[0], "maybe").status_code == 400
    assert person.answer("7").status_code == 400
    assert person.answer(str(uuid.uuid4())).status_code == 404
    assert APIClient().post("/api/v1/work/next/").status_code == 401
    assert not Answer.objects.exists()


def test_workers_are_told_no_name_path_or_confidence(start, client):
    project = start()
    screen = Person(project).next()
    told = json.dumps(screen) + client.get(f"/join/{project.invite}/").text

    secrets = [
        *project.categories.values_list("name", flat=True),
        "speckled",
        "moths",
        "confidence",
    ]
    secrets += project.images.values_list("sha256", flat=True)
    assert [secret for secret in secrets if secret in told] == []
    urls = [
        url
        for each in screen["questions"]
        for url in (each["query"], *each["group_a"], *each["group_b"])
    ]
    assert len(urls) == len(set(urls)) == 28
    assert {client.get(url)["Content-Type"] for url in urls} == {"image/jpeg"}


def test_a_picture_needs_its_own_fresh_signature(start, client, monkeypatch):
    url = Person(start()).next()["questions"][0]["query"]

    assert client.get(url.replace("-0.", "-1.")).status_code == 404
    monkeypatch.setattr(pictures, "LIFETIME_SECONDS", -1)
    assert client.get(url).status_code == 404


def test_a_rendition_is_upright_and_holds_no_metadata():
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "secret place"
    exif.get_ifd(0x8825)[1] = "N"
    original = io.BytesIO()
    Image.new("RGB", (3000, 2000)).save(
        original, "JPEG", exif=exif, comment="secret", xmp=b"secret"
    )
    files.save_original("ab" * 32, original.getvalue())

    rendition = files.rendition("ab" * 32)

    assert b"secret" not in rendition
    assert not Image.open(io.BytesIO(rendition)).getexif()
    assert Image.open(io.BytesIO(rendition)).size == (853, 1280)


def test_only_the_owner_can_look_a_question_up(start, django_user_model):
    person = Person(start())
    url = f"/api/v1/questions/{person.held()[0]}/"
    stranger, owner = APIClient(), APIClient()
    stranger.force_authenticate(django_user_model.objects.create_user("stranger"))
    owner.credentials(HTTP_AUTHORIZATION=f"Token {poser('token').strip()}")

    statuses = [each.get(url).status_code for each in (APIClient(), person.client, stranger, owner)]

    assert statuses == [401, 401, 404, 200]
    known = owner.get(url).json()
    assert {path.split("/")[0] for path in known["group_a"]} == {known["proposed_class"]}
    assert [path.split("/")[0] for path in known["group_b"]] == known["rival_classes"]


def test_a_flood_is_refused_without_stopping_others_at_the_same_address(start, monkeypatch):
    project = start()
    flooder, neighbour = Person(project), Person(project)
    monkeypatch.setattr(throttles, "WINDOW_SECONDS", 10**9)
    monkeypatch.setattr(throttles.Calls, "most", 3)
    monkeypatch.setattr(throttles.Joining, "most", 1)

    calls = [flooder.client.post("/api/v1/work/next/") for _ in range(4)]
    joining = {"invite": project.invite, "consent": True}
    joins = [flooder.client.post("/api/v1/work/sessions/", joining) for _ in range(2)]

    assert [each.status_code for each in calls + joins] == [200, 200, 200, 429, 201, 429]
    assert int(calls[-1]["Retry-After"]) > 0
    assert neighbour.screen()["state"] == "open"
