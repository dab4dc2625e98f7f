"""What an earlier release stored still opens."""

import gzip
import sqlite3
import zipfile
from contextlib import closing

import pytest

from tests.site.write_release import RELEASES
from tests.support import Installation, read_csv

pytestmark = pytest.mark.own_database


def opened(release, tmp_path):
    (home := tmp_path / "home").mkdir()
    with closing(sqlite3.connect(home / "poser.sqlite3")) as database:
        database.executescript(gzip.decompress((release / "database.sql.gz").read_bytes()).decode())
    return Installation(home)


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda each: each.name)
def test_its_database_migrates_and_exports_the_same_labels(release, tmp_path):
    site = opened(release, tmp_path)

    site.run("export", "moths", "--output", tmp_path / "labels.csv")

    assert (tmp_path / "labels.csv").read_text() == (release / "labels.csv").read_text()
    assert site.json("status", "draft")["labelled"] == 20
    assert site.json("audit", "moths")["stale"] is False
    tallies = (
        "SELECT sum(agreed + disagreed), sum(gold_asked), sum(gold_right) FROM annotation_worker"
    )
    ((answers, gold, gold_right),) = site.sql(tallies)
    assert answers == site.json("status", "moths")["answers"]
    assert gold == gold_right > 0


@pytest.mark.parametrize("files", sorted(RELEASES.glob("*/files.zip")), ids=lambda x: x.parent.name)
def test_its_images_and_classifier_still_open(files, tmp_path):
    site = opened(files.parent, tmp_path)
    zipfile.ZipFile(files).extractall(site.home)
    labels = {row["path"]: row["label"] for row in read_csv(files.parent / "labels.csv")}

    site.run("export", "moths", "--format", "folders", "--output", tmp_path / "moths.zip")
    site.run("predict", "moths", tmp_path / "moths.zip", "--output", tmp_path / "new.csv")

    predicted = read_csv(tmp_path / "new.csv")
    assert len(predicted) == sum(map(bool, labels.values()))
    as_exported = [row["label"] in row["path"].split("/")[:-1] for row in predicted]
    assert sum(as_exported) > 0.7 * len(predicted)
