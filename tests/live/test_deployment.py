"""PostgreSQL, Redis and a stand-in for S3, with each part killed or failing in turn."""

import csv
import io
import shutil
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from celery import Celery

from tests.live.lab import Lab, PatientWorker
from tests.servers import S3, Postgres, Redis
from tests.support import Installation, true_class, wait_for

UNFINISHED = "SELECT id, kind FROM annotation_job WHERE state IN ('queued', 'running')"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with (
        Postgres() as postgres,
        Redis() as redis,
        S3() as s3,
        Lab(tmp_path_factory.mktemp("lab"), postgres, redis, s3) as running,
    ):
        yield running


def test_two_workers_share_the_features_and_nothing_is_left_of_a_deleted_project(lab, moths):
    lab.start("gpu", "second")
    wait_for(lambda: lab.redis.waiting_clients() >= 3, "every worker")

    project, invite = lab.begin("shared", moths, budget=0.12)
    worker = PatientWorker(lab.url, invite, lab.token)
    first = wait_for(lambda: worker.next()["questions"], "a question")[0]
    worker.work()

    assert requests.get(lab.url + first["query"]).headers["Content-Type"] == "image/jpeg"
    assert first["outline"]
    rows = list(csv.DictReader(io.StringIO(lab.api("GET", f"{project}/exports/csv/").text)))
    assert sum(row["label"] == true_class(row["path"]) for row in rows) > 60
    assert lab.sql("SELECT 1 FROM annotation_job WHERE kind = 'help' AND done > 0")
    assert 10 <= sum("/features/" in key for key in lab.s3.keys(lab.bucket)) <= 13
    assert not (lab.folder / "web" / "features").exists()
    assert not list(lab.folder.glob("*/files"))
    assert lab.is_healthy("default")
    lab.api("DELETE", f"{project}/?name=shared")
    wait_for(lambda: not lab.s3.keys(lab.bucket), "an empty bucket")
    lab.kill("second")
    assert not any("Traceback" in each.read_text() for each in lab.folder.glob("*.log"))


def kill_the_web_process(lab):
    lab.kill("web")
    lab.start("web")


def kill_a_worker_in_mid_training(lab):
    worker = lab.child("gpu")
    while True:
        worker.suspend()
        if lab.sql(f"{UNFINISHED} AND state = 'running' AND kind = 'retrain'"):
            return worker.kill()
        worker.resume()
        time.sleep(0.01)


def kill_the_scheduler(lab):
    lab.child("scheduler").kill()


def run_two_schedulers(lab):
    lab.start("scheduler", "rival")
    time.sleep(2)


def restart_redis_empty(lab):
    lab.redis.stop()
    wait_for(lambda: lab.sql(f"{UNFINISHED} AND state = 'queued'"), "a message to be lost")
    lab.redis.start()


def restart_postgres(lab):
    wait_for(lambda: lab.sql(UNFINISHED), "a job")
    lab.postgres.stop()
    time.sleep(1)
    lab.postgres.start()


def fail_s3(lab):
    lab.s3.is_failing = True
    try:
        wait_for(lambda: lab.sql(f"{UNFINISHED} AND error LIKE '%%storage is failing%%'"), "it")
    finally:
        lab.s3.is_failing = False


def deliver_tasks_twice(lab):
    with Celery(broker=lab.redis.url, set_as_current=False) as sender:
        for job, _ in 3 * wait_for(lambda: lab.sql(UNFINISHED), "a job"):
            sender.send_task("annotation.tasks.run_job", [job], queue="default")


@pytest.mark.parametrize(
    "fault",
    [
        kill_the_web_process,
        kill_a_worker_in_mid_training,
        kill_the_scheduler,
        restart_redis_empty,
        restart_postgres,
        fail_s3,
        deliver_tasks_twice,
        run_two_schedulers,
    ],
)
def test_no_answer_is_lost_no_round_runs_twice_and_the_project_ends(lab, moths, fault):
    project, invite = lab.begin(fault.__name__, moths, budget=0.5, outline="none")
    workers = [PatientWorker(lab.url, invite, lab.token) for _ in range(3)]
    workers[0].work(answers=4)

    with ThreadPoolExecutor() as pool:
        working = pool.map(PatientWorker.work, workers)
        fault(lab)
        list(working)

    acknowledged = sorted(question for each in workers for question in each.acknowledged)
    stored = lab.sql(
        "SELECT question_id FROM annotation_answer JOIN annotation_assignment a "
        "ON a.id = assignment_id WHERE project_id = %s",
        project,
    )
    assert sorted(str(each) for (each,) in stored) == acknowledged
    rounds = lab.sql(
        "SELECT number, size, count(*) FROM annotation_round r JOIN annotation_question q "
        "ON q.round_id = r.id WHERE r.project_id = %s AND purpose = 'real' "
        "GROUP BY 1, 2 ORDER BY 1",
        project,
    )
    assert rounds == [(number, size, size) for number, (_, size, _) in enumerate(rounds, 1)]
    status = lab.api("GET", f"{project}/status/").json()
    assert (status["state"], status["answers"], status["spent_usd"]) == ("finished", 50, 0.5)


def test_a_backup_of_a_busy_laptop_moves_to_a_server_and_back(lab, installation, moths, tmp_path):
    laptop, backup = installation, tmp_path / "backup"
    invite = laptop.begin("moths", moths, "--outline", "none", "--strategy", "ssl-hf")
    laptop.serve()
    token = laptop.run("token").stdout.strip()
    worker = PatientWorker(laptop.url, invite, token)
    worker.work(answers=5)
    before = set(worker.acknowledged)
    worker.pause = 0.05
    with ThreadPoolExecutor() as pool:
        working = pool.submit(worker.work, 50)
        laptop.run("backup", backup)
        working.result()
    (tmp_path / "server").mkdir()
    services = {
        "POSER_DATABASE_URL": lab.postgres.new_database(),
        "POSER_STORAGE_URL": lab.s3.new_bucket(),
    }
    server = Installation(tmp_path / "server" / "home", **services, **lab.s3.environment)
    again = Installation(tmp_path / "server" / "laptop")

    server.run("restore", backup)
    server.run("export", "moths", "--output", tmp_path / "server.csv")
    server.run("backup", tmp_path / "second", "--no-features")
    again.run("restore", tmp_path / "second")
    again.run("export", "moths", "--output", tmp_path / "again.csv")

    assert (tmp_path / "server.csv").read_text() == (tmp_path / "again.csv").read_text()
    kept = again.sql("SELECT question_id FROM annotation_assignment WHERE state = 'answered'")
    assert before <= {str(uuid.UUID(each)) for (each,) in kept} <= set(worker.acknowledged)
    status = server.json("status", "moths")
    assert status["spent_usd"] == status["answers"] / 100 == len(kept) / 100
    assert server.run("token").stdout.strip() == token
    first = "SELECT created_at, ms, value FROM annotation_answer ORDER BY id LIMIT 5"
    assert again.sql(first) == laptop.sql(first)
    assert "has projects" in again.run("restore", backup, check=False).stderr
    shutil.rmtree(again.home)
    table = backup / "tables" / "annotation_answer.jsonl"
    table.write_text(table.read_text()[:-9] + " " * 9)
    assert "annotation_answer is not whole" in again.run("restore", backup, check=False).stderr
    next(filter(Path.is_file, (backup / "files").rglob("*"))).unlink()
    assert "some of it is missing" in again.run("restore", backup, check=False).stderr
