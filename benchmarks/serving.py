"""The CPU time of serving a question and storing its answer, and of a CSV export, beside peers.

    python -m benchmarks.serving [--tasks 5000] [--postgres] [--label-studio VENV] [--turkle VENV]

CPU time is that of all the product's processes and the database's, and none of the client's.
Poser's project has generated features and no outlines, and its questions come from the real jobs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil
import requests

from benchmarks.peers import LabelStudio, Turkle
from tests.servers import Postgres
from tests.support import Installation

CLASSES = 100
_GENERATE = """
import django; django.setup()
from django.conf import settings
from annotation.services import installation, projects
from benchmarks import generated
installation.ensure_database()
# Hard enough that the questions do not run out.
project, _ = generated.make_project("large", settings.POSER_FEATURES, {images}, {classes}, noise=3)
projects.start(project, {{}}, {{}})
"""


class Client:
    """A worker's calls, on the lightest client there is: it shares the server's processors."""

    def __init__(self, port, invite):
        self._connection, self._headers = HTTPConnection("127.0.0.1", port, 120), {}
        token = self.post("sessions", invite=invite, consent=True)["token"]
        self._headers = {"Authorization": f"Bearer {token}"}

    def post(self, call, **body):
        content = json.dumps(body).encode()
        return json.loads(self.send("POST", f"/api/v1/work/{call}/", content))

    def send(self, method, path, content=None):
        headers = self._headers | {"Content-Type": "application/json"}
        self._connection.request(method, path, content, headers)
        reply = self._connection.getresponse()
        content = reply.read()
        assert reply.status < 300, content
        return content

    def cycle(self):
        while not (questions := self.post("next")["questions"]):
            time.sleep(0.1)
        self.post("answers", question=questions[0]["id"], answer="agree", ms=9000)


class Poser(Installation):
    def __init__(self, home, images, database):
        super().__init__(
            home, POSER_DATABASE_URL=database or "", DJANGO_SETTINGS_MODULE="poser_site.settings"
        )
        if not home.exists():
            code = _GENERATE.format(images=images, classes=CLASSES)
            subprocess.run([sys.executable, "-c", code], env=self.environment, check=True)

    def __enter__(self):
        self.serve()
        self.owner = requests.Session()
        self.owner.headers["Authorization"] = f"Token {self.run('token').stdout.strip()}"
        self.api = f"{self.url}/api/v1/projects/1/"
        self.invite = self.owner.get(f"{self.api}status/").json()["invite"]
        while self.owner.get(f"{self.api}jobs/").json() or self._is_loading():
            time.sleep(1)
        return self

    def __exit__(self, *_):
        self.kill()

    def worker(self):
        return Client(self.port, self.invite).cycle

    def answer_all(self):
        """Every image has a label already. The first export waits for the last answers' refit."""
        self.owner.post(f"{self.api}pause/")
        self.export()
        while self.owner.get(f"{self.api}jobs/").json():
            time.sleep(1)

    def export(self):
        url = f"{self.api}exports/csv/"
        while (reply := self.owner.get(url)).status_code == 202:
            url = reply.headers["Location"]
            time.sleep(1)
        return reply.content

    def _is_loading(self):
        before = cpu_seconds([self.server.pid])
        time.sleep(1)
        return cpu_seconds([self.server.pid]) - before > 0.1


def cpu_seconds(roots):
    total = 0
    for root in map(psutil.Process, roots):
        for each in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(each.cpu_times()[:4])
    return total


def measure(product, others, options):
    def cost(work, times):
        roots, began = [product.server.pid, *others], time.perf_counter()
        before = cpu_seconds(roots)
        for _ in range(times):
            result = work()
        return (cpu_seconds(roots) - before) / times, (time.perf_counter() - began) / times, result

    cycle = product.worker()
    cost(cycle, 30)
    cpu, wall, _ = cost(cycle, options.cycles * (4 if isinstance(product, Poser) else 1))
    line = f"{type(product).__name__:12} a cycle: {1000 * cpu:6.1f} ms CPU, {1000 * wall:6.1f} ms"
    if options.export:
        product.answer_all()
        cpu, wall, table = cost(product.export, 1)
        rows = len(table.splitlines()) - 1
        line += f"; export of {rows:,} rows: {cpu:.2f} s CPU, {wall:.2f} s"
    print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=5000)
    parser.add_argument("--cycles", type=int, default=120, help="four times as many for Poser")
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--export", action="store_true")
    parser.add_argument(
        "--home", type=Path, help="of a generated project on SQLite, to keep or use"
    )
    parser.add_argument("--label-studio", type=Path, metavar="VENV")
    parser.add_argument("--turkle", type=Path, metavar="VENV", help="with waitress and psycopg2")
    options = parser.parse_args()
    with Postgres() if options.postgres else nullcontext() as postgres:
        others = [postgres.pid] if postgres else []
        for kind, venv in (
            (Poser, True),
            (Turkle, options.turkle),
            (LabelStudio, options.label_studio),
        ):
            if not venv:
                continue
            with tempfile.TemporaryDirectory() as folder:
                place = (
                    [options.home or Path(folder, "home")]
                    if kind is Poser
                    else [venv, Path(folder)]
                )
                with kind(*place, options.tasks, postgres and postgres.new_database()) as product:
                    measure(product, others, options)


if __name__ == "__main__":
    main()
