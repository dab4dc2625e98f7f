"""Against moto's S3 server, a stand-in on loopback."""

import os
import socket

import boto3
import pytest
from django.core.management import CommandError
from moto import settings as moto_settings

from annotation.models import Project
from annotation.services import files
from annotation.storage import Bucket
from tests.files.conftest import labels, paths, picture
from tests.servers import S3
from tests.site.conftest import draft, poser, start  # noqa: F401
from tests.support import read_csv
from training import buckets


@pytest.fixture(scope="module")
def server():
    with S3() as running:
        yield running


@pytest.fixture
def put(server, monkeypatch):
    """Fills the bucket `photos`, which is listed three keys at a time."""
    for name in [each for each in os.environ if each.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": server.environment["AWS_ENDPOINT_URL_S3"],
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "MOTO_S3_DEFAULT_MAX_KEYS": "3",
    }.items():
        monkeypatch.setenv(name, value)
    client = boto3.Session().client("s3")
    client.create_bucket(Bucket="photos")
    keys = []

    def filled(contents):
        for key, content in contents.items():
            client.put_object(Bucket="photos", Key=key, Body=content)
            keys.append(key)
        return client

    yield filled
    for key in keys:
        client.delete_object(Bucket="photos", Key=key)


def test_a_prefix_is_imported_like_a_folder(put):
    wanted = {f"{name}/été +{n}.jpg": name for n, name in enumerate(["wren", "tit"] * 4)}
    others = {"card1/wren/": b"", "card1/.DS_Store": b"x", "card10/a.jpg": picture(20)}
    client = put(
        {f"card1/{path}": picture(number) for number, path in enumerate(wanted)}
        | {"card1/wren/cut.jpg": picture(0)[:500], "card1/../out.jpg": picture(21), **others}
    )
    assert client.list_objects_v2(Bucket="photos")["IsTruncated"]

    first, second = (
        poser("import", "p", address, "--labels-from-folders", "--json")
        for address in ("s3://photos/card1", "s3://photos/card1/")
    )

    assert labels() == wanted
    assert [each["path"] for each in first["skipped"]] == ["../out.jpg", "wren/cut.jpg"]
    assert second == first | {"added": 0}


def test_from_one_bucket_into_storage_on_another(put, server, settings):
    contents = {f"{number}.png": picture(number) for number in range(20)}
    put(contents)
    bucket = {"BACKEND": "annotation.storage.Bucket", "OPTIONS": {"url": server.new_bucket()}}
    settings.STORAGES = settings.STORAGES | {"default": bucket}

    poser("import", "p", "s3://photos")

    stored = Project.objects.get().paths.values_list("path", "image__sha256")
    assert {path: files.read_original(digest) for path, digest in stored} == contents
    assert len(server.keys(bucket["OPTIONS"]["url"])) == 20


def test_each_failure_names_its_cause(put, monkeypatch):
    def refusal(address="s3://photos"):
        with pytest.raises(CommandError) as raised:
            poser("import", "p", address)
        return str(raised.value)

    put({"a.jpg": picture(0)})
    assert "no such bucket" in refusal("s3://other/a")
    assert "names no bucket" in refusal("s3://")
    assert "s3://photos/b holds no images" in refusal("s3://photos/b")
    with monkeypatch.context() as patch:
        patch.setattr(moto_settings, "INITIAL_NO_AUTH_ACTION_COUNT", 0)
        assert "access is denied" in refusal()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert "does not answer" in refusal()
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        assert "no credentials" in refusal()
    assert not Project.objects.exists()


def test_an_outage_halfway_skips_nothing_and_the_import_resumes(put, monkeypatch, tmp_path):
    contents = {f"{number}.png": picture(number) for number in range(4)}
    put(contents)
    read = buckets._read
    with socket.socket() as deaf, monkeypatch.context() as patch:
        deaf.bind(("127.0.0.1", 0))
        dead = boto3.Session().client(
            "s3", endpoint_url=f"http://127.0.0.1:{deaf.getsockname()[1]}"
        )
        patch.setattr(
            buckets, "_read", lambda client, *x: read(dead if x[1] == "3.png" else client, *x)
        )
        with pytest.raises(CommandError, match=r"s3://photos/3\.png: the server does not answer"):
            poser("import", "p", "s3://photos")
    assert len(list(tmp_path.glob("stored/originals/*/*"))) == 3

    poser("import", "p", "s3://photos")

    assert paths() == list(contents)
    assert all(files.has_original(each.sha256) for each in Project.objects.get().images.all())


def test_predict_reads_a_bucket(put, start, moths, tmp_path):  # noqa: F811
    seeds = read_csv(moths.seeds)[::3]
    put({f"new/{row['path']}": (moths.folder / row["path"]).read_bytes() for row in seeds})
    start("--outline", "none")

    poser("predict", "moths", "s3://photos/new", "--output", tmp_path / "out.csv")

    found = [{"path": x["path"], "label": x["label"]} for x in read_csv(tmp_path / "out.csv")]
    assert found == seeds


def test_a_folder_made_in_the_console_is_no_file_to_back_up(put):
    put({"poser/": b"", "poser/classifiers/": b"", "poser/classifiers/one": b"1"})

    assert [name for name, _ in Bucket("s3://photos/poser").under("")] == ["classifiers/one"]
