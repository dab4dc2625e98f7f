"""`poser serve` behind the manual's nginx, and on a disk that fills up."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPSConnection
from ssl import create_default_context

import psutil
import pytest
import requests

from tests.live.lab import ROOT, PatientWorker
from tests.servers import listens, program
from tests.support import Installation, free_port, wait_for


@pytest.fixture
def proxy(installation, tmp_path, monkeypatch):
    """Its port. Python's clients trust its certificate."""
    port, key, certificate = free_port(), tmp_path / "poser.key", tmp_path / "poser.crt"
    made = "req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *made.split(), "-keyout", key, "-out", certificate], capture_output=True
    ).check_returncode()
    for variable in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.setenv(variable, str(certificate))
    server = re.search(r"```nginx(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)[1]
    server = server.replace("443", f"127.0.0.1:{port}").replace("/etc/ssl", str(tmp_path))
    server = server.replace("http://lab-server:8000", installation.url)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{each}_temp_path {tmp_path / each};" for each in kinds)
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} "
        f"http {{ access_log off; {paths} {server} }}"
    )
    command = [program("nginx", "nginx-light", "/usr/sbin"), "-e", "stderr", "-c"]
    with subprocess.Popen([*command, tmp_path / "nginx.conf"]) as nginx:
        wait_for(lambda: listens(port), "nginx")
        yield port
        nginx.terminate()


def test_workers_come_through_the_proxy_and_the_dashboard_does_not(installation, moths, proxy):
    site, public = installation, f"https://127.0.0.1:{proxy}"
    invite = site.begin("moths", moths, "--outline", "none")
    site.serve("--public-url", public, "--dashboard-url", site.url)
    token = site.run("token").stdout.strip()

    def outside(path):
        """Sent as it is written: `requests` would tidy it."""
        connection = HTTPSConnection("127.0.0.1", proxy, context=create_default_context())
        connection.request("GET", path, headers={"Authorization": f"Token {token}"})
        return connection.getresponse().status

    worker = PatientWorker(public, invite, token)
    question = wait_for(lambda: worker.next()["questions"], "a question")[0]
    assert worker._post("answers", question=question["id"], answer="agree") == {"stored": True}
    page = requests.get(site.json("status", "moths")["invite_url"])
    assert (page.url.startswith(public), "Strict-Transport-Security" in page.headers) == (
        True,
        True,
    )
    needed = [question["query"], *re.findall(r'"(/static/[^"]+)"', page.text)]
    assert [outside(each) for each in needed] == [200] * max(3, len(needed))
    private = ["/", "/login/", "/admin/", "/projects/1/", "/api/v1/projects/1/exports/csv/"]
    private += ["/join/../login/", "/static/%2e%2e/login/", "/api/v1/work/../projects/"]
    assert {outside(each) for each in private} == {404}
    with requests.Session() as inside:
        assert inside.get(site.sign_in_link()).url == f"{site.url}/account/"
        assert "moths" in inside.get(f"{site.url}/projects/1/").text


def test_djangos_checks_for_a_deployment_pass_under_https(tmp_path):
    site = Installation(tmp_path / "home", POSER_PUBLIC_URL="https://poser.example.org")

    assert "no issues" in site.run("check", "--deploy", "--fail-level", "WARNING").stdout


@pytest.mark.skipif(not psutil.LINUX, reason="It sets another process's limits.")
def test_a_full_disk_refuses_answers_until_there_is_room_and_loses_none(installation, moths):
    """A limit on the size of files stands in for the full disk."""
    site = installation
    invite = site.begin("moths", moths, "--outline", "none", "--budget", "0.4")
    site.serve()
    worker = PatientWorker(site.url, invite, site.run("token").stdout.strip())
    worker.work(answers=4)
    web = psutil.Process(site.server.pid)

    def leave_room(size):
        for each in (web, *web.children()):
            each.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    leave_room(1)
    refusal = requests.post(f"{site.url}/api/v1/work/next/", headers=worker._headers)
    with ThreadPoolExecutor() as pool:
        working = pool.submit(worker.work)
        wait_for(lambda: worker.refusals > 15, "a sweep to fail too")
        leave_room(psutil.RLIM_INFINITY)
        working.result()

    assert (refusal.status_code, "disk is full" in refusal.text) == (503, True)
    status = site.json("status", "moths")
    assert (status["state"], status["answers"], len(worker.acknowledged)) == ("finished", 40, 40)
    assert site.sql("PRAGMA integrity_check") == [("ok",)]
