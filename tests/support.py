"""Driving a real installation from outside: its command, its processes and its HTTP API."""

import contextlib
import csv
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import requests

from training.detectors.boxes import iou

BACKBONE = "resnet18.a1_in1k"
PATIENCE = 180


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.1)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def read_csv(file):
    with Path(file).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def true_class(path):
    return path.split("/")[0]


class Installation:
    def __init__(self, home, command=(sys.executable, "-m", "poser_site"), **environment):
        self.home, self.command = home, list(command)
        self.environment = {**os.environ, "POSER_HOME": str(home), **environment}
        self.log = home.parent / "serve.log"
        self.server = None
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.server:
            self.kill()
            print(self.log.read_text())

    def run(self, *arguments, check=True):
        done = subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.environment,
            cwd=self.home.parent,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def sql(self, query, *values):
        with contextlib.closing(
            sqlite3.connect(self.home / "poser.sqlite3", timeout=60)
        ) as database:
            return database.execute(query, values).fetchall()

    def begin(self, name, moths, *options):
        """Imports and starts a project, and returns its invite."""
        self.run("import", name, moths.folder, "--labels", moths.seeds)
        self.run("start", name, "--backbone", BACKBONE, *options)
        return self.sql("SELECT invite FROM annotation_project WHERE name = ?", name)[0][0]

    def serve(self, *options, command="serve"):
        with self.log.open("a") as log:
            self.server = subprocess.Popen(
                [*self.command, command, "--port", str(self.port), *map(str, options)],
                env=self.environment,
                cwd=self.home.parent,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        wait_for(self._is_healthy, "the site")

    def sign_in_link(self):
        return wait_for(lambda: re.search(r"http\S+/sign-in/\S+", self.log.read_text()), "it")[0]

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.server.pid, signal.SIGKILL)
        self.server.wait()

    def _is_healthy(self):
        assert self.server.poll() is None, self.log.read_text()
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/healthz", timeout=30).ok
        return False


class ScriptedWorker:
    """Answers over HTTP from the truth, which it looks up with the owner's token."""

    pause = 0

    def __init__(self, url, invite, owner_token, **session):
        self._api, self._owner = f"{url}/api/v1", {"Authorization": f"Token {owner_token}"}
        self._headers = {}
        self.acknowledged = {}
        token = self._post("sessions", invite=invite, name="script", consent=True, **session)[
            "token"
        ]
        self._headers = {"Authorization": f"Bearer {token}"}

    def next(self):
        """The practice is gone through on the way."""
        screen = self._post("next")
        practice = [each for each in screen["questions"] if "right_answer" in each]
        for each in practice:
            self._post("answers", question=each["id"], answer=each["right_answer"], ms=900)
        return self._post("next") if practice else screen

    def look_up(self, question):
        reply = requests.get(
            f"{self._api}/questions/{question['id']}/", headers=self._owner, timeout=60
        )
        reply.raise_for_status()
        return reply.json()

    def answer(self, question):
        time.sleep(self.pause)
        known = self.look_up(question)
        is_right = self.believes(true_class(known["image_path"]) == known["proposed_class"])
        self._post(
            "answers", question=question["id"], answer="agree" if is_right else "disagree", ms=900
        )
        self.acknowledged[question["id"]] = known

    def believes(self, is_right):
        return is_right

    def work(self, answers=None):
        """Until the project is done, or this many answers are in."""
        while answers is None or len(self.acknowledged) < answers:
            screen = wait_for(lambda: (got := self.next())["state"] != "wait" and got, "a question")
            if screen["state"] == "done":
                return
            for question in screen["questions"]:
                self.answer(question)

    def _post(self, call, **body):
        reply = requests.post(
            f"{self._api}/work/{call}/", json=body, headers=self._headers, timeout=60
        )
        reply.raise_for_status()
        return reply.json()


def true_boxes(tinted):
    rows = read_csv(tinted / "boxes.csv")
    return {row.pop("path"): [int(each) for each in row.values()] for row in rows}


def is_red_moth(boxes, path, box):
    """As a careful person would judge a patch."""
    return bool(
        path and path.startswith("red/") and iou(np.array(boxes[path]), np.array(box)) >= 0.3
    )
