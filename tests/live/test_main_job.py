"""The served site with its real Celery workers, driven only from outside."""

import re
import shutil
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

from tests.support import BACKBONE, ScriptedWorker, read_csv, true_class, wait_for


def owner_token(installation):
    return installation.run("token").stdout.strip()


def accuracy(rows):
    return sum(row["label"] == true_class(row["path"]) for row in rows) / len(rows)


def test_from_a_folder_to_a_label_for_every_image(installation, moths, tmp_path):
    shutil.rmtree(installation.home / "features")
    installation.serve()
    invite = installation.begin("moths", moths, "--strategy", "ssl-hf")
    worker = ScriptedWorker(installation.url, invite, owner_token(installation))
    wait_for(lambda: worker.next()["questions"], "the first question")
    installation.run("export", "moths", "--output", tmp_path / "before.csv")

    worker.work()

    status = installation.json("status", "moths")
    assert (status["state"], status["images"]) == ("finished", 80)
    assert status["answers"] == len(worker.acknowledged)
    assert status["spent_usd"] == pytest.approx(0.01 * status["answers"])
    assert status["invite_url"] == f"{installation.url}/join/{invite}/"
    assert status["round"] > 1
    installation.run("export", "moths", "--output", tmp_path / "after.csv")
    before, after = read_csv(tmp_path / "before.csv"), read_csv(tmp_path / "after.csv")
    assert len(after) == 80
    assert accuracy(after) > accuracy(before)
    asked = {known["image_path"] for known in worker.acknowledged.values()}
    assert {row["path"] for row in after if row["source"] == "crowd"} == asked
    assert "Traceback" not in installation.log.read_text()


@pytest.mark.parametrize("strategy", ["ssl-hf", "adaptive"])
def test_eight_workers_at_once_give_no_surplus_answer(installation, moths, strategy):
    invite = installation.begin("moths", moths, "--strategy", strategy, "--budget", "0.5")
    installation.serve()
    token = owner_token(installation)
    workers = [ScriptedWorker(installation.url, invite, token) for _ in range(8)]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(ScriptedWorker.work, workers))

    given = [question for worker in workers for question in worker.acknowledged]
    assert len(given) == len(set(given)) == 50
    status = installation.json("status", "moths")
    assert (status["answers"], status["spent_usd"]) == (50, 0.5)
    assert status["reason"] == "The budget is spent."
    assert "locked" not in installation.log.read_text()


def test_a_round_goes_on_after_everything_is_killed(installation, moths):
    invite = installation.begin("moths", moths, "--strategy", "ssl-hf")
    installation.serve()
    worker = ScriptedWorker(installation.url, invite, owner_token(installation))
    worker.work(answers=8)
    held = [question["id"] for question in wait_for(lambda: worker.next()["questions"], "more")]

    installation.kill()
    installation.serve()

    stored = installation.sql(
        "SELECT question_id FROM annotation_answer "
        "JOIN annotation_assignment a ON a.id = assignment_id"
    )
    assert {str(uuid.UUID(row[0])) for row in stored} == set(worker.acknowledged)
    assert [question["id"] for question in worker.next()["questions"]][: len(held)] == held
    worker.work()
    first_round = [known for known in worker.acknowledged.values() if known["round"] == 1]
    assert [(len(first_round),)] == installation.sql(
        "SELECT size FROM annotation_round WHERE number = 1"
    )


def test_the_demo_is_ready_to_answer_and_ctrl_c_stops_all_of_it(installation):
    installation.serve("--backbone", BACKBONE, command="demo")
    printed = wait_for(lambda: re.search(r"/join/(\w+)/", installation.log.read_text()), "the link")

    assert ScriptedWorker(installation.url, printed[1], "").next()["state"] == "open"
    assert "drawn moth" in requests.get(f"{installation.url}/join/{printed[1]}/").text
    web = psutil.Process(installation.server.pid)
    workers = web.children(recursive=True)
    if psutil.LINUX:
        with_torch = [each for each in (web, *workers) if "libtorch" in str(each.memory_maps())]
        assert [each.cmdline()[-1] for each in with_torch] == ["gpu"]

    installation.server.send_signal(signal.SIGINT)

    assert installation.server.wait(30) == 0
    assert len(workers) == 3
    assert not any(each.is_running() for each in workers)
    assert "Traceback" not in installation.log.read_text()


def test_workers_do_not_outlive_a_killed_supervisor(installation):
    installation.serve()
    workers = psutil.Process(installation.server.pid).children()

    installation.server.kill()

    def has_ended(process):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE

    assert wait_for(lambda: all(map(has_ended, workers)), "the workers to end")


def test_a_public_url_is_accepted_and_printed_but_no_other_name(installation, moths):
    installation.serve("--public-url", "http://lab.example:8123/")
    invite = installation.begin("moths", moths)

    def status_under(host):
        return requests.get(
            f"{installation.url}/join/{invite}/", headers={"Host": host}
        ).status_code

    assert (
        installation.json("status", "moths")["invite_url"]
        == f"http://lab.example:8123/join/{invite}/"
    )
    assert (status_under("lab.example:8123"), status_under("elsewhere.example")) == (200, 400)
    second = installation.run("serve", "--port", "0", check=False)
    assert second.returncode == 1
    assert "already serves" in second.stderr


def test_a_failed_download_fails_the_project_and_says_so(installation, moths, tmp_path):
    shutil.rmtree(installation.home / "features")
    installation.environment |= {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    installation.begin("moths", moths)
    installation.serve()

    wait_for(
        lambda: installation.sql("SELECT 1 FROM annotation_project WHERE state = 'failed'"), "it"
    )

    assert (
        f"Could not download the weights of {BACKBONE}"
        in installation.run("status", "moths").stdout
    )
    assert not list(installation.home.glob("features/*/*"))
