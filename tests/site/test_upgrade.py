"""What an earlier release stored still opens."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import Installation

RELEASES = sorted((Path(__file__).parent / "releases").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
def test_its_database_migrates_and_exports_the_same_labels(release, tmp_path):
    (tmp_path / "home").mkdir()
    with closing(sqlite3.connect(tmp_path / "home" / "poser.sqlite3")) as database:
        database.executescript(gzip.decompress((release / "database.sql.gz").read_bytes()).decode())
    site = Installation(tmp_path / "home")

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
