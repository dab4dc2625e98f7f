"""Schemathesis, on every call in the OpenAPI schema."""

import pytest
import schemathesis
from django.apps import apps
from django.core.management.color import no_style
from django.core.wsgi import get_wsgi_application
from django.db import connection, transaction
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi.checks import response_schema_conformance

from annotation.api.schema import schema
from annotation.channels.link import Link
from annotation.services import installation, members
from tests.site.conftest import Member, Person


@pytest.fixture
def application(monkeypatch):
    # A test is one transaction, which the end of a request must not close.
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)
    return get_wsgi_application()


@pytest.fixture
def ids_from_one():
    """PostgreSQL does not take back the ids that earlier tests used."""
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), apps.get_models()):
            cursor.execute(statement)


def test_the_schema_is_valid_and_complete(client):
    served = client.get("/api/v1/schema/").json()

    validate_schema(served)
    assert not GENERATOR_STATS
    assert all(
        each.get("description") for path in served["paths"].values() for each in path.values()
    )
    assert "projects/{project_id}/exports/{kind}/" in client.get("/api/v1/").text


def test_no_request_gives_a_server_error(ids_from_one, start, application, pytestconfig):
    project = start(strategy="adaptive")
    person, member = Person(project), Member(project, "researcher")
    question = person.held()[0]
    person.answer(question)
    person.client.post("/api/v1/work/reports/", {"question": question, "reason": "other"})
    members.invite(project, member.user, "expert", "")
    project.imports.create()
    member.post("audit/draw/", size=3)
    tokens = {
        False: f"Token {installation.owner_token()}",
        True: f"Bearer {Link(project).admit({}, '')}",
    }
    api, statuses = schemathesis.openapi.from_dict(schema()), set()
    api.app = application

    for operation in (each.ok() for each in api.get_all_operations()):
        cases = st.one_of(
            operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
        )

        @settings(
            max_examples=pytestconfig.getoption("api_examples"),
            suppress_health_check=list(HealthCheck),
            phases=[Phase.generate],
        )
        @given(cases)
        def check(case):
            # Random ids would all end at a 404, short of the code that matters.
            for name in {"project_id", "id"} & set(case.path_parameters or {}):
                case.path_parameters[name] = question if "questions" in case.path else 1
            with transaction.atomic():
                reply = case.call(headers={"Authorization": tokens["/work/" in case.path]})
                transaction.set_rollback(True)
            statuses.add(reply.status_code)
            case.validate_response(
                reply, checks=[schemathesis.checks.not_a_server_error, response_schema_conformance]
            )

        check()

    assert {200, 201, 204, 400} <= statuses
