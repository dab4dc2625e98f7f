"""A lab's server: the commands of docker-compose.yml, each with a disk of its own."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import requests
import yaml

from tests.servers import program, query
from tests.support import BACKBONE, PATIENCE, ScriptedWorker, free_port, wait_for

ROOT = Path(__file__).parents[2]


def composed(folder, settings):
    """The services as Compose itself reads them, with this `.env`."""
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    is_plugin = (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    compose = ["docker", "compose"] if is_plugin else [program("docker-compose", "docker-compose")]
    done = subprocess.run(
        [*compose, "--profile", "nvidia", "--profile", "https", "config"],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": str(folder)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]


class Lab:
    def __init__(self, folder, postgres, redis, s3):
        self.folder, self.postgres, self.redis, self.s3 = folder, postgres, redis, s3
        self.port, self.database, self.bucket = (
            free_port(),
            postgres.new_database(),
            s3.new_bucket(),
        )
        self.url, self.processes = f"http://127.0.0.1:{self.port}", {}
        settings = {"POSTGRES_PASSWORD": "secret", "POSER_STORAGE_URL": self.bucket}
        quick = {"POSER_SILENCE_SECONDS": 6, "POSER_SLICE_IMAGES": 8, "POSER_LEASE_SECONDS": 30}
        self.services = composed(folder, settings | s3.environment | quick)
        # Only where things listen differs from the containers.
        self._here = {
            "postgresql://poser:secret@postgres:5432/poser": self.database,
            "redis://redis:6379/0": redis.url,
            "0.0.0.0": "127.0.0.1",
            "8000": str(self.port),
        }

    def __enter__(self):
        self.run("migrate", *self.services["migrate"]["command"])
        for service in ("web", "default", "scheduler", "gpu"):
            self.start(service)
        self.token = self.run("web", "poser", "token").strip()
        wait_for(lambda: self.is_healthy("web"), "the site")
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)
        for log in self.folder.glob("*.log"):
            print(log.name, log.read_text(), sep="\n")

    def start(self, service, name=None):
        name = name or service
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                **self._call(service, name, self.services[service]["command"]),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self, name):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.processes[name].pid, signal.SIGKILL)
        self.processes.pop(name).wait()

    def child(self, name):
        return psutil.Process(self.processes[name].pid).children()[0]

    def run(self, service, *command):
        done = subprocess.run(
            **self._call(service, service, command), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def is_healthy(self, service):
        _, *check = self.services[service]["healthcheck"]["test"]
        return not subprocess.run(
            **self._call(service, service, check), capture_output=True
        ).returncode

    def sql(self, statement, *values):
        return query(self.database, statement, *values)

    def api(self, method, path, **body):
        headers = {"Authorization": f"Token {self.token}"}
        url = f"{self.url}/api/v1/projects/{path}"
        while (
            reply := requests.request(method, url, json=body, headers=headers, timeout=60)
        ).status_code == 202:
            url = reply.headers["Location"]
            time.sleep(0.2)
        assert reply.ok, reply.text
        return reply

    def begin(self, name, moths, budget, **settings):
        """Returns the project's id and its invite."""
        self.run("web", "poser", "import", name, moths.folder, "--labels", moths.seeds)
        ((project, invite),) = self.sql(
            "SELECT id, invite FROM annotation_project WHERE name = %s", name
        )
        self.api("PATCH", f"{project}/", backbones=[BACKBONE], **settings)
        self.api("POST", f"{project}/start/", budget_usd=budget)
        return project, invite

    def _call(self, service, name, command):
        def here(text):
            for there, local in self._here.items():
                text = local if text == there else text.replace(f":{there}/", f":{local}/")
            return text

        own = {key: here(str(each)) for key, each in self.services[service]["environment"].items()}
        first, *rest = map(str, command)
        return {
            "args": [str(Path(sys.executable).with_name(first)), *map(here, rest)],
            "env": os.environ | own | {"POSER_HOME": str(self.folder / name)},
            "cwd": self.folder,
        }


class PatientWorker(ScriptedWorker):
    """Like the page, it tries again when the server is away or says that it is out of order."""

    refusals = 0

    def _post(self, call, **body):
        return self._patiently(super()._post, call, **body)

    def look_up(self, question):
        return self._patiently(super().look_up, question)

    def _patiently(self, call, *arguments, **options):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return call(*arguments, **options)
            except requests.RequestException as error:
                assert error.response is None or error.response.status_code == 503, (
                    error.response.text
                )
                assert time.monotonic() < deadline
                self.refusals += 1
                time.sleep(0.2)
