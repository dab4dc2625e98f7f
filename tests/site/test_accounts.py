"""Accounts, invitations and roles."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone
from rest_framework.test import APIClient

from annotation.models import Invitation
from annotation.services import installation, projects
from tests.site.conftest import Member

PASSWORD = "a long pass phrase"


@pytest.fixture(autouse=True)
def _quick_hashes(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def owner():
    return Member(projects.get_or_create("birds"), "owner")


def account(name):
    return {"username": name, "password1": PASSWORD, "password2": PASSWORD}


def sign_in(name, password=PASSWORD, url="/login/", **options):
    return Client().post(url, {"username": name, "password": password}, **options).status_code


def test_the_printed_link_sets_up_the_owner_and_works_once():
    url, first = installation.sign_in_url(), Client()
    assert not installation.owner().has_usable_password()

    assert first.get(url).url == "/account/"
    assert Client().get(url).status_code == 404
    assert first.post("/account/", account("chief")).url == "/"

    assert first.get("/").status_code == 200
    assert sign_in("chief") == 302
    assert installation.owner().username == "chief"


def test_a_password_is_changed_with_the_old_one_or_by_the_printed_link():
    User.objects.create_superuser("chief", password="the first one")
    signed_in, by_link = Client(), Client()
    signed_in.force_login(installation.owner())

    signed_in.post("/account/", account("chief"))
    assert sign_in("chief") == 200
    by_link.get(installation.sign_in_url())
    by_link.post("/account/", account("chief"))

    assert sign_in("chief") == 302


@pytest.mark.parametrize("url", ["/login/", "/admin/login/"])
def test_guessing_a_password_is_stopped_for_that_name_and_address(url):
    User.objects.create_superuser("chief", password=PASSWORD)
    User.objects.create_superuser("second", password=PASSWORD)

    assert [sign_in("chief", "a guess", url) for _ in range(5)] == [200, 200, 200, 200, 429]

    assert sign_in("chief", url=url) == 429
    assert sign_in("second", url=url) == 302
    assert sign_in("chief", url=url, REMOTE_ADDR="127.0.0.2") == 302


def test_an_invitation_lets_one_person_in(owner):
    url, guest = owner.post("invitations/", role="expert")["url"], Client()

    assert guest.get(url).status_code == 200
    assert guest.post(url, account("guest") | {"password2": "another"}).status_code == 200
    assert guest.post(url, account("guest"), follow=True).request["PATH_INFO"].endswith("/seeds/")
    assert Client().post(url, account("late")).status_code == 404

    roles = {each["name"]: each["role"] for each in owner.get("members/")["results"]}
    assert roles == {owner.user.username: "owner", "guest": "expert"}


def test_a_revoked_or_old_invitation_does_not(owner):
    revoked, old = (owner.post("invitations/", role="researcher") for _ in range(2))

    owner.call("delete", f"invitations/{revoked['id']}/")
    Invitation.objects.update(expires_at=timezone.now() - timedelta(seconds=1))

    assert [
        Client().post(each["url"], account("guest")).status_code for each in (revoked, old)
    ] == [404, 404]
    assert not User.objects.filter(username="guest").exists()


def test_an_invitation_never_lowers_a_role(owner):
    owner.client.post(owner.post("invitations/", role="expert")["url"])

    assert owner.get("")["role"] == "owner"


def test_a_researcher_manages_experts_alone(owner):
    researcher, expert = Member(owner.project, "researcher"), Member(owner.project, "expert")
    ids = {each["role"]: each["id"] for each in owner.get("members/")["results"]}
    for_an_owner = owner.post("invitations/", role="owner")["id"]

    for method, path, body in [
        ("post", "invitations/", {"role": "researcher"}),
        ("delete", f"invitations/{for_an_owner}/", None),
        ("patch", f"members/{ids['researcher']}/", {"role": "owner"}),
        ("patch", f"members/{ids['expert']}/", {"role": "researcher"}),
        ("delete", f"members/{ids['owner']}/", None),
    ]:
        researcher.call(method, path, body, status=403)
    researcher.call("delete", f"members/{ids['expert']}/")

    expert.call("get", "", status=404)


def test_the_last_owner_stays_and_a_leavers_links_die(owner):
    researcher = Member(owner.project, "researcher")
    url = researcher.post("invitations/", role="expert")["url"]
    own, other = (each["id"] for each in owner.get("members/")["results"])

    assert "needs an owner" in owner.refused("patch", f"members/{own}/", role="expert")
    owner.call("delete", f"members/{other}/")

    assert Client().get(url).status_code == 404


def test_a_new_token_replaces_the_old(owner):
    tokens = [owner.client.post("/api/v1/account/token/").json()["token"] for _ in range(2)]

    replies = [
        APIClient().get("/api/v1/projects/", HTTP_AUTHORIZATION=f"Token {each}") for each in tokens
    ]

    assert [each.status_code for each in replies] == [401, 200]
