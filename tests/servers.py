"""Throwaway servers on loopback.

`python -m tests.servers COMMAND` runs a command, such as pytest, with a PostgreSQL of its own.
"""

import logging
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import uuid
from contextlib import closing, suppress
from pathlib import Path

import psycopg2
import pytest
import redis

from tests.support import free_port, wait_for


def program(name, package, *places):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, places)]))
    if not found:
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing(f"Install {name} (apt-get install {package}).")
    return found


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Server:
    def __enter__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="poser-server-"))
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass


class Postgres(Server):
    def prepare(self):
        places = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._programs = Path(program("initdb", "postgresql", *places)).parent
        # It refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--username=poser", "--auth=trust", "--no-sync", "--encoding=UTF8")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def stop(self):
        """As abruptly as a crash."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    @property
    def pid(self):
        return int((self.folder / "data" / "postmaster.pid").read_text().split()[0])

    def new_database(self):
        query(self.url("postgres"), f"CREATE DATABASE {(name := f'd{uuid.uuid4().hex}')}")
        return self.url(name)

    def url(self, name):
        return f"postgresql://poser@127.0.0.1:{self.port}/{name}"

    def _run(self, name, *arguments):
        command = [self._programs / name, *arguments, "--pgdata", self.folder / "data"]
        subprocess.run(
            command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )


def query(url, statement, *values):
    with closing(psycopg2.connect(url)) as database, database.cursor() as cursor:
        database.autocommit = True
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else None


class Redis(Server):
    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._process = subprocess.Popen(
            [program("redis-server", "redis-server"), *options],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
        )
        wait_for(lambda: listens(self.port), "Redis")

    def stop(self):
        self._process.kill()
        self._process.wait()

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def waiting_clients(self):
        with redis.Redis.from_url(self.url) as client:
            return client.info()["blocked_clients"]


class S3(Server):
    """moto's stand-in. While `is_failing`, it answers every request with a 500."""

    is_failing, failed = False, 0

    def start(self):
        import boto3
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        working = create_backend_app("s3")

        def application(environ, respond):
            if not self.is_failing:
                return working(environ, respond)
            self.failed += 1
            respond("500 Internal Server Error", [])
            return [b"<Error><Code>InternalError</Code><Message>Try again</Message></Error>"]

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", self.port, application, threaded=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.environment = {
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.client = boto3.Session("dummy", "dummy", region_name="us-east-1").client(
            "s3", endpoint_url=self.environment["AWS_ENDPOINT_URL_S3"]
        )

    def stop(self):
        self._server.shutdown()

    def new_bucket(self):
        self.client.create_bucket(Bucket=(name := uuid.uuid4().hex))
        return f"s3://{name}/lab"

    def keys(self, url):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=url.split("/")[2])
        return [each["Key"] for page in pages for each in page.get("Contents", [])]


if __name__ == "__main__":
    with Postgres() as postgres:
        environment = os.environ | {"POSER_TEST_DATABASE_URL": postgres.url("postgres")}
        sys.exit(subprocess.run(sys.argv[1:], env=environment).returncode)
