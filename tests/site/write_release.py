"""Keeps a small data folder, as this version writes it, for later versions to open.

python -m tests.site.write_release
"""

import gzip
import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from PIL import Image

from tests.support import BACKBONE, Installation, ScriptedWorker, true_class
from training.specimens import SPECIES, draw_collection

RELEASES = Path(__file__).parent / "releases"


def write_labels(file, paths):
    file.write_text("path,label\n" + "".join(f"{each},{true_class(each)}\n" for each in paths))
    return file


def run_a_project(site, place):
    draw_collection(images := place / "images", 14, SPECIES[:4])
    for file in images.glob("*/*"):
        Image.open(file).resize((112, 112)).save(file)
    first_five = (f"{each.parent.name}/{each.name}" for each in images.glob("*/*-00[0-4].jpg"))
    seeds = write_labels(place / "seeds.csv", sorted(first_five))
    for name in ("draft", "moths"):
        site.run("import", name, images, "--labels", seeds)
    site.run("start", "moths", "--backbone", BACKBONE, "--budget", 1, "--group-size", 1)
    site.serve()
    invite, token = site.json("status", "moths")["invite"], site.run("token").stdout.strip()
    workers = [ScriptedWorker(site.url, invite, token) for _ in range(12)]
    for worker in workers:
        worker.work(answers=4)
    assert site.sql("SELECT 1 FROM annotation_worker WHERE gold_asked"), "No gold came. Try again."
    site.run("pause", "moths")
    site.kill()
    sample = site.run("audit", "moths", "--size", 8).stdout.splitlines()
    site.run("audit", "moths", "--verdicts", write_labels(place / "verdicts.csv", sample))


def main():
    (kept := RELEASES / version("poser")).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as place, Installation(Path(place, "home")) as site:
        run_a_project(site, Path(place))
        site.run("export", "moths", "--output", kept / "labels.csv")
        with closing(sqlite3.connect(site.home / "poser.sqlite3")) as database:
            database.execute("DELETE FROM authtoken_token")
            dump = "\n".join(database.iterdump())
        (kept / "database.sql.gz").write_bytes(gzip.compress(dump.encode()))
        shutil.rmtree(site.home / "files" / "renditions")
        with zipfile.ZipFile(kept / "files.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for file in (*site.home.glob("files/**/*"), *site.home.glob("features/**/*")):
                archive.write(file, file.relative_to(site.home))


if __name__ == "__main__":
    main()
