"""What `poser import` costs: time, memory, and how long it keeps others from writing.

    python -m benchmarks.imports FOLDER [--images 50000] [--size 64x48] [--labelled 500] [--zip]

FOLDER is scratch space. The JPEGs are generated there once, and each run has a new data folder.
The import is timed twice: into a new project, and again, when it has nothing to add.
"""

import argparse
import io
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES, PICTURES = 50, 16


def generate(folder: Path, count: int, size: tuple[int, int]) -> None:
    """A few grainy pictures, each made into many files by a number after its last marker."""
    rng, pictures = np.random.default_rng(0), []
    for _ in range(min(count, PICTURES)):
        shapes = Image.fromarray(rng.integers(20, 230, (12, 16, 3), np.uint8)).resize(size)
        grain = rng.integers(0, 20, (size[1], size[0], 1), np.uint8)
        pictures.append(io.BytesIO())
        Image.fromarray(np.asarray(shapes) // 10 * 9 + grain).save(pictures[-1], "JPEG", quality=90)
    for number in range(count):
        file = folder / path_of(number)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pictures[number % PICTURES].getvalue() + str(number).encode())


def path_of(number: int) -> str:
    """Cameras use the same names on every card."""
    return f"card-{number // 1000}/IMG_{number % 1000:04}.jpg"


def measure(home: Path, *arguments: object) -> str:
    """Meanwhile it asks for SQLite's write lock every 5 ms, as a worker's answer would."""
    command = [sys.executable, "-m", "poser_site", "import", *map(str, arguments)]
    began = last_free = time.monotonic()
    longest = 0.0
    child = subprocess.Popen(
        command, env={**os.environ, "POSER_HOME": str(home)}, stdout=subprocess.DEVNULL
    )
    with closing(
        sqlite3.connect(home / "poser.sqlite3", timeout=0, isolation_level=None)
    ) as database:
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            try:
                database.execute("BEGIN IMMEDIATE")
                database.execute("ROLLBACK")
                last_free = time.monotonic()
            except sqlite3.OperationalError:
                longest = max(longest, time.monotonic() - last_free)
            time.sleep(0.005)
    _, status, used = ended
    if status:
        sys.exit("The import failed.")
    return (
        f"{time.monotonic() - began:.1f} s, {used.ru_utime:.1f} + {used.ru_stime:.1f} CPU-s "
        f"(user + system), {used.ru_maxrss / 1024:.0f} MB, longest lock {longest * 1000:.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=50_000)
    parser.add_argument("--size", default="64x48", help="4000x3000 is 12 megapixels")
    parser.add_argument("--labelled", type=int, default=500, help="rows in the table of labels")
    parser.add_argument("--facts", action="store_true", help="give each row a group and a site")
    parser.add_argument("--zip", action="store_true")
    given = parser.parse_args()

    source = given.folder / f"{given.images}-{given.size}"
    if not source.exists():
        width, height = map(int, given.size.split("x"))
        generate(source, given.images, (width, height))
    if given.zip:
        source = Path(shutil.make_archive(str(source), "zip", source))
    table, home = given.folder / "labels.csv", given.folder / "home"
    with table.open("w") as stream:
        print("path,label" + ",group,site" * given.facts, file=stream)
        for number in range(min(given.labelled, given.images)):
            more = f",visit {number // 5},site {number % 7}" * given.facts
            print(f"{path_of(number)},species {number % CLASSES}{more}", file=stream)

    shutil.rmtree(home, ignore_errors=True)
    subprocess.run(
        [sys.executable, "-m", "poser_site", "import", "empty"],
        env={**os.environ, "POSER_HOME": str(home)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    for name in ("new", "again"):
        print(f"{name}: {measure(home, 'timed', source, '--labels', table)}", flush=True)
    shutil.rmtree(home)


if __name__ == "__main__":
    main()
