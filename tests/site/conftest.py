"""The site in this process. Jobs are run by hand, so that a test chooses when."""

import io
import json
import random
import shutil

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.utils import timezone
from rest_framework.test import APIClient

from annotation.models import Job, Project
from annotation.services import jobs, recovery, schedule
from annotation.tasks import run_job
from tests.support import BACKBONE, true_class


@pytest.fixture(autouse=True)
def _database(db, monkeypatch):
    # A test is one transaction, whose lock a heartbeat's thread would wait for.
    monkeypatch.setattr(jobs, "HEARTBEAT_SECONDS", 3600)
    random.seed(0)  # who gets gold, and when
    yield
    # Ids start again in each test, and these folders go by them.
    for folder in ("tuned", "files/projects"):
        shutil.rmtree(settings.POSER_HOME / folder, ignore_errors=True)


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
        # It asks about every image, and outlining them would be most of a test's time.
        options = ("--outline", "none", *options) if strategy == "ssl-hf" else options
        poser("start", "moths", "--backbone", BACKBONE, "--strategy", strategy, *options)
        run_jobs()
        draft.refresh_from_db()
        return draft

    return started


class Person:
    """A worker who goes through the practice without being told."""

    def __init__(self, project):
        self.project, self.client = project, APIClient()
        body = {"invite": project.invite, "name": "tester", "consent": True}
        token = self.client.post("/api/v1/work/sessions/", body).json()["token"]
        self.client.credentials(HTTP_AUTHORIZATION=f"Bearer {token}")

    def next(self):
        screen = self.screen()
        practice = [each for each in screen["questions"] if "right_answer" in each]
        for each in practice:
            self.answer(each["id"], each["right_answer"])
        return self.screen() if practice else screen

    def screen(self):
        return self.client.post("/api/v1/work/next/").json()

    def held(self):
        return [question["id"] for question in self.next()["questions"]]

    def answer(self, question, value="agree", ms=1200):
        body = {"question": question, "answer": value, "ms": ms}
        return self.client.post("/api/v1/work/answers/", body)

    def answer_truthfully(self, question, ms=1200):
        asked = self.project.questions.get(pk=question)
        is_right = true_class(asked.image.first_path) == asked.proposed.name
        self.answer(question, "agree" if is_right else "disagree", ms)

    def answer_all(self, value=None, ms=1200):
        """Everything that is on offer without a job being run."""
        answered = []
        while held := self.held():
            for question in held:
                self.answer(question, value, ms) if value else self.answer_truthfully(question, ms)
            answered += held
        return answered


class Member:
    """Someone with an account, who uses a project's pages and its API."""

    def __init__(self, project, role, name=None):
        self.project, self.client = project, APIClient()
        self.user = User.objects.create_user(name or f"{role}-of-{project.pk}")
        project.memberships.create(user=self.user, role=role)
        self.client.force_login(self.user)

    def call(self, method, path, body=None, status=None, **options):
        reply = getattr(self.client, method)(
            f"/api/v1/projects/{self.project.pk}/{path}", body, **options
        )
        while reply.status_code == 202:
            settle()
            reply = getattr(self.client, method)(
                reply["Location"], body if method != "get" else None
            )
        assert reply.status_code == status if status else reply.status_code < 300, reply.content
        return reply

    def get(self, path, **query):
        return self.call("get", path, query).json()

    def post(self, path, **body):
        reply = self.call("post", path, body)
        return reply.json() if reply.content else None

    def refused(self, method, path, **body):
        return str(self.call(method, path, body, status=400).json())

    def page(self, path=""):
        reply = self.client.get(f"/projects/{self.project.pk}/{path}", follow=True)
        assert reply.status_code == 200
        return reply.text

    def download(self, kind, **query):
        return b"".join(self.call("get", f"exports/{kind}/", query).streaming_content)

    def send(self, kind, files):
        """Imports files, given by their paths, and returns how it ended."""
        batch = self.post("imports/", kind=kind)["id"]
        parts = {"path": list(files), "file": [io.BytesIO(each) for each in files.values()]}
        self.call("post", f"imports/{batch}/files/", parts, format="multipart")
        self.post(f"imports/{batch}/start/")
        run_jobs()
        return self.get(f"imports/{batch}/")


def settle():
    """Runs every job that the sweep would, without waiting until it is due."""
    Project.objects.exclude(analysis_due_at=None).update(analysis_due_at=timezone.now())
    recovery.sweep()
    run_jobs()


def image_at(project, path):
    return project.paths.get(path=path).image_id


@pytest.fixture
def analysed(draft):
    """A draft whose first labels and checks are ready."""
    Project.objects.update(backbones=[BACKBONE])
    schedule.request_analysis(draft)
    run_jobs()
    draft.refresh_from_db()
    return draft
