import pytest
from django.core.management import CommandError

from annotation.services import projects
from tests.files.conftest import picture, written
from tests.site.conftest import poser


def test_boxes_under_other_column_names_are_refused_and_not_ignored(tmp_path):
    projects.get_or_create("p")
    written(tmp_path, {"a.png": picture(0), "b.csv": b"path,X,Y,w,h\na.png,4,4,20,20\n"})
    options = ["--boxes", tmp_path / "b.csv", "--output", tmp_path / "out.csv"]

    with pytest.raises(CommandError, match="needs the columns width, height"):
        poser("predict", "p", tmp_path, *options)
