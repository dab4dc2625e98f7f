"""Many scripted workers at once, while the project retrains again and again.

    python -m benchmarks.load [--workers 200] [--images 100000] [--postgres] [--pictures]

The project is generated, and has no outlines. With --pictures each worker also fetches every
picture of every question, as a browser does; all of them are one stand-in of 40 kB.
"""

import argparse
import asyncio
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import psycopg2

from benchmarks.serving import CLASSES, Poser
from tests.servers import Postgres

_PICTURES = """
import django; django.setup()
from benchmarks import generated
generated.add_pictures(bytes(40_000))
"""
_RETRAIN = """
import time, django; django.setup()
from annotation.models import Job, Project
from annotation.services import schedule
project = Project.objects.get()
while True:
    if not project.jobs.filter(state__in=Job.UNFINISHED).exists():
        schedule.enqueue(project, Job.Kind.RETRAIN)
    print(int(project.jobs.filter(kind="retrain", state="running").exists()), flush=True)
    time.sleep(0.5)
"""


class Crowd:
    def __init__(self, site, options):
        self.site, self.options, self.is_retraining = site, options, False
        self.times, self.counts = defaultdict(list), Counter()
        if url := site.environment["POSER_DATABASE_URL"]:
            (database := psycopg2.connect(url)).autocommit = True
        else:
            database = sqlite3.connect(site.home / "poser.sqlite3")
        self.database = database.cursor()

    async def run(self):
        code = [sys.executable, "-c", _RETRAIN]
        workers = [asyncio.create_task(self.work()) for _ in range(self.options.workers)]
        await asyncio.sleep(self.options.warm_up)
        asking = await asyncio.create_subprocess_exec(
            *code, env=self.site.environment, stdout=subprocess.PIPE
        )
        began = time.monotonic()
        while time.monotonic() - began < self.options.seconds:
            self.is_retraining = int(await asking.stdout.readline())
            self.counts["seconds"] += self.is_retraining / 2
        asking.kill()
        await asking.wait()
        for each in workers:
            if not each.cancel():
                each.result()

    async def work(self):
        await asyncio.sleep(random.uniform(0, self.options.warm_up / 3))
        line = await asyncio.open_connection("127.0.0.1", self.site.port)
        joining = {"invite": self.site.invite, "consent": True}
        token = json.loads(await self.call(line, "/api/v1/work/sessions/", joining))["token"]
        fetched, due = set(), time.monotonic()
        while True:
            held = json.loads(await self.call(line, "/api/v1/work/next/", {}, token))["questions"]
            self.counts["turns"] += self.is_retraining
            self.counts["empty"] += self.is_retraining and not held
            for each in held if self.options.pictures else ():
                for url in () if each["id"] in fetched else self.pictures_of(each):
                    await self.call(line, url)
                fetched.add(each["id"])
            due = max(due + self.options.pause, time.monotonic())
            await asyncio.sleep(due - time.monotonic())
            if held:
                answer = "agree" if self.believes(held[0]) else "disagree"
                body = {"question": held[0]["id"], "answer": answer, "ms": 2000}
                await self.call(line, "/api/v1/work/answers/", body, token)

    def believes(self, question):
        """Right nine times in ten, or the project would soon stop asking."""
        self.database.execute(
            f"SELECT (image_id - proposed_id) % {CLASSES} FROM annotation_question "
            f"WHERE id = '{question['id'].replace('-', '')}'"
        )
        return (self.database.fetchall() == [(0,)]) == (random.random() < 0.9)

    @staticmethod
    def pictures_of(question):
        return [question["query"], *question["group_a"], *question["group_b"]]

    async def call(self, line, path, body=None, token=""):
        """By hand, since the client shares the server's processors."""
        (reader, writer), began = line, time.perf_counter()
        method, content = ("GET", "") if body is None else ("POST", json.dumps(body))
        writer.write(
            f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
            f"{content}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        reply = await reader.readexactly(int(head.split(b"Content-Length: ")[1].split()[0]))
        self.counts["errors"] += not head.startswith(b"HTTP/1.1 2")
        if self.is_retraining:
            name = "picture" if body is None else path.split("/")[-2]
            self.times[name].append(time.perf_counter() - began)
        return reply

    def report(self):
        print(
            "{seconds:.0f} s of retraining; {errors} errors; "
            "no question at {empty} of {turns} turns".format_map(self.counts)
        )
        for name, times in self.times.items():
            median, p95, p99, most = 1000 * np.percentile(times, [50, 95, 99, 100])
            print(
                f"{name:8} {len(times):6} calls: median {median:.0f}, p95 {p95:.0f}, "
                f"p99 {p99:.0f}, longest {most:.0f} ms"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=200)
    parser.add_argument("--pause", type=float, default=2, help="seconds between one's answers")
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--warm-up", type=float, default=15, help="seconds, for joining")
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--pictures", action="store_true")
    parser.add_argument("--home", type=Path, help="of a generated project, to keep or use")
    options = parser.parse_args()
    with (
        Postgres() if options.postgres else nullcontext() as postgres,
        tempfile.TemporaryDirectory() as folder,
    ):
        home = options.home or Path(folder, "home")
        site = Poser(home, options.images, postgres and postgres.new_database())
        if options.pictures:
            subprocess.run([sys.executable, "-c", _PICTURES], env=site.environment, check=True)
        with site:
            asyncio.run((crowd := Crowd(site, options)).run())
            crowd.report()


if __name__ == "__main__":
    main()
