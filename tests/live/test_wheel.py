import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import requests

from tests.support import Installation, ScriptedWorker, read_csv

CHECKOUT = Path(__file__).parents[2]


def test_the_installed_wheel_runs_the_main_job_outside_the_checkout(tmp_path, moths):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, CHECKOUT],
        check=True,
    )
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "--no-deps",
            "--no-index",
            wheel,
        ],
        check=True,
    )
    # Lends the dependencies, but not the editable install: a lent folder's .pth files are not read.
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    with Installation(tmp_path / "home", [python.with_name("poser")]) as installed:
        invite = installed.begin("moths", moths, "--budget", "0.05")
        installed.serve()

        assert "Group A" in requests.get(f"{installed.url}/join/{invite}/").text
        assert requests.get(f"{installed.url}/static/work/main.js").ok
        assert requests.get(f"{installed.url}/static/admin/css/base.css").ok
        assert "<h1" in requests.get(installed.sign_in_link()).text
        ScriptedWorker(installed.url, invite, installed.run("token").stdout.strip()).work()
        installed.run("export", "moths", "--output", tmp_path / "labels.csv")
        assert "crowd" in {row["source"] for row in read_csv(tmp_path / "labels.csv")}
