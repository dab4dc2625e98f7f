"""The site in this process. Jobs are run by hand, so that a test chooses when."""

import io
import json
import random
import shutil

import pytest
from django.conf import settings
from django.core.management import call_command
from rest_framework.test import APIClient

from annotation.models import Job, Project
from annotation.services import jobs
from annotation.tasks import run_job
from tests.support import BACKBONE, true_class


@pytest.fixture(autouse=True)
def _database(db, monkeypatch):
    # A test is one transaction, whose lock a heartbeat's thread would wait for.
    monkeypatch.setattr(jobs, "HEARTBEAT_SECONDS", 3600)
    random.seed(0)  # who gets gold, and when
    yield
    # Ids start again in each test, and a tuned backbone's folder goes by its id.
    shutil.rmtree(settings.POSER_HOME / "tuned", ignore_errors=True)


def poser(*arguments):
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output)
    return json.loads(output.getvalue()) if "--json" in arguments else output.getvalue()


def run_jobs():
    for _ in range(100):
        if not (job := Job.objects.filter(state="queued").first()):
            return
        run_job(job.pk)
    pytest.fail("The jobs never end")


@pytest.fixture
def draft(moths):
    poser("import", "moths", moths.folder, "--labels", moths.seeds)
    Project.objects.update(random_seed=0)
    return Project.objects.get()


@pytest.fixture
def start(draft):
    def started(*options, strategy="ssl-hf"):
        poser("start", "moths", "--backbone", BACKBONE, "--strategy", strategy, *options)
        run_jobs()
        draft.refresh_from_db()
        return draft

    return started


class Person:
    def __init__(self, project):
        self.project, self.client = project, APIClient()
        body = {"invite": project.invite, "name": "tester", "consent": True}
        token = self.client.post("/api/v1/work/sessions/", body).json()["token"]
        self.client.credentials(HTTP_AUTHORIZATION=f"Bearer {token}")

    def next(self):
        return self.client.post("/api/v1/work/next/").json()

    def held(self):
        return [question["id"] for question in self.next()["questions"]]

    def answer(self, question, value="agree"):
        body = {"question": question, "answer": value, "ms": 1200}
        return self.client.post("/api/v1/work/answers/", body)

    def answer_truthfully(self, question):
        asked = self.project.questions.get(pk=question)
        is_right = true_class(asked.image.first_path) == asked.proposed.name
        self.answer(question, "agree" if is_right else "disagree")

    def answer_all(self, value=None):
        """Everything that is on offer without a job being run."""
        answered = []
        while held := self.held():
            for question in held:
                self.answer(question, value) if value else self.answer_truthfully(question)
            answered += held
        return answered
