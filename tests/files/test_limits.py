"""Each runs the real command in a process whose memory and processor time are capped."""

import io
import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest
from PIL import Image

from annotation.services.reading import cells
from tests.files.conftest import Upload, encoded, picture, written, zipped
from tests.files.test_tables import ROWS, workbook
from training import archives

MEMORY, SECONDS = 900 * 2**20, 30
CAPPED = f"""
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY}, {MEMORY}))
resource.setrlimit(resource.RLIMIT_CPU, ({SECONDS}, {SECONDS}))
import django
django.setup()
from django.core.management import CommandError, call_command
for arguments in json.loads(sys.argv[1]):
    try:
        call_command("import", "p", *arguments, "--json")
    except CommandError as error:
        print(json.dumps(str(error)))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")


def run_capped(tmp_path, imports):
    """The report of each import, or its refusal."""
    environment = {
        "POSER_HOME": str(tmp_path / "home"),
        "DJANGO_SETTINGS_MODULE": "poser_site.settings",
        "OMP_NUM_THREADS": "1",
    }
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, json.dumps(imports, default=str)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def sparse(file, size, start=b""):
    with file.open("wb") as stream:
        stream.write(start)
        stream.truncate(size)
    return file


def with_size(png, width, height):
    head = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + head + struct.pack(">I", zlib.crc32(head)) + png[33:]


def bomb(name, claimed):
    """One entry that inflates to 2 GB of zeros, whatever size it claims."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    archive = bytearray(zipped({name: block * 2048 + packer.flush()}, zipfile.ZIP_STORED))
    directory = archive.rindex(b"PK\1\2")
    struct.pack_into("<H", archive, directory + 10, zipfile.ZIP_DEFLATED)
    struct.pack_into("<I", archive, directory + 24, claimed)
    return bytes(archive)


def crowded(count):
    """Its own count says one."""
    archive = zipped({"a": b""})
    start, end = archive.index(b"PK\1\2"), archive.index(b"PK\5\6")
    record = bytearray(archive[end:])
    struct.pack_into("<I", record, 12, (end - start) * count)
    return archive[:start] + archive[start:end] * count + record


def test_what_is_past_a_limit_is_refused_and_a_large_scan_is_not(tmp_path):
    gif = encoded(Image.new("P", (1, 1)), "GIF", disposal=2)
    frame = gif.index(b",\0\0\0\0") + 5
    folder = written(
        tmp_path / "images",
        {
            "scan.jpg": encoded(Image.new("L", (10_000, 10_000), 90), "JPEG"),
            "scan.tif": encoded(Image.new("L", (10_000, 10_000)), "TIFF", compression="packbits"),
            "huge.png": with_size(picture(0), 16_000, 16_000),
            "huge.gif": gif[:frame] + b"\xff" * 4 + gif[frame + 4 :],
        },
    )
    sparse(folder / "long.jpg", 2**30 + 1, picture(0, "JPEG"))
    sparse(folder / "film.mov", 2**30, b"\0\0\0\x14ftypqt  ")
    far_row = workbook([*ROWS], lambda sheet: sheet.cell(9, 1, "x"))
    with zipfile.ZipFile(written(tmp_path, {"far": far_row}) / "far") as book:
        parts = {x: book.read(x).replace(b'r="9"', b'r="4000000000"') for x in book.namelist()}
    refused = {
        "bomb.zip": (bomb("a.jpg", 2**31), "would unpack to 2.0 GB"),
        "liar.zip": (bomb("a.jpg", 1000), "Bad CRC"),
        "bzip2.zip": (zipped({"a.jpg": b"x"}, zipfile.ZIP_BZIP2), "other than Deflate"),
        "crowded.zip": (crowded(archives.MAX_ENTRIES + 1), "limit of 1,000,000 entries"),
        "tall.csv": (b"path,label" + b"\n" * (cells.MAX_ROWS + 1), "limit for a table"),
        "wide.csv": (b"path,label" + b"," * (cells.MAX_CELLS + 1), "limit for a table"),
        "bomb.xlsx": (bomb("xl/sharedStrings.xml", 2**29), "limit for a table"),
        "liar.xlsx": (bomb("[Content_Types].xml", 1000), "Bad CRC"),
        "far.xlsx": (zipped(parts), "limit for a table"),
        "long.csv": (b"", "limit for a table"),
    }
    written(tmp_path, {name: content for name, (content, _) in refused.items()})
    sparse(tmp_path / "long.csv", 2**32)
    imports = [["--labels"] * (not x.endswith(".zip")) + [tmp_path / x] for x in refused]

    report, *refusals = run_capped(tmp_path, [[folder], *imports])

    assert report["images"] == 2
    assert {each["path"]: each["reason"] for each in report["skipped"]} == {
        "huge.png": "larger than the limit of 250 megapixels",
        "huge.gif": "larger than the limit of 250 megapixels",
        "long.jpg": "larger than the limit of 1 GB",
        "film.mov": "not an image in a format that Poser reads",
    }
    for (name, (_, words)), refusal in zip(refused.items(), refusals, strict=True):
        assert words in str(refusal), name


def test_an_upload_meets_the_same_limits():
    member = Upload().member
    batch = member.post("imports/", kind="labels")["id"]
    part = {"path": "t.csv", "file": io.BytesIO(b"x"), "offset": cells.MAX_BYTES}

    reply = member.call("post", f"imports/{batch}/files/", part, 400, format="multipart")

    assert "limit for a table" in reply.text
    assert "would unpack to" in member.send("images", {"a.zip": bomb("a.jpg", 2**31)})["error"]
