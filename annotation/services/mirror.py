"""Features and fine-tuned backbones are worked on in local folders, and shared through the bucket.

With no bucket there is one machine, and nothing to do.
"""

import json
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from django.conf import settings
from filelock import FileLock

from annotation.storage import Bucket, storage
from training.disk import write_whole

SUFFIXES = (".safetensors", ".json")
# For each file as last shared: its version in the bucket, and its time on this disk.
_SHARED = ".shared"
_AT_ONCE = 8


def is_needed() -> bool:
    return isinstance(storage, Bucket)


def share(folder: Path) -> None:
    """Sends what was written here, fetches what was written elsewhere, and drops what is gone."""
    if not is_needed():
        return
    bucket, prefix = cast(Bucket, storage), _name(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f"{_SHARED}.lock"):
        shared = json.loads(log.read_text()) if (log := folder / _SHARED).exists() else {}
        there = {name.removeprefix(f"{prefix}/"): tag for name, tag in bucket.under(prefix)}
        here = _times(folder)

        def match(name: str) -> None:
            file, (_, time) = folder / name, shared.get(name, (None, None))
            if name in here and here[name] != time:
                shared[name] = bucket.put(f"{prefix}/{name}", file.read_bytes()), here[name]
            elif name not in there:
                file.unlink(missing_ok=True)
                shared.pop(name)
            else:
                with suppress(FileNotFoundError):
                    write_whole(file, bucket.open(f"{prefix}/{name}").read())
                    shared[name] = there[name], file.stat().st_mtime_ns

        unlike = [
            name
            for name in there.keys() | here.keys()
            if shared.get(name) != [there.get(name), here.get(name)]
        ]
        if unlike:
            try:
                with ThreadPoolExecutor(_AT_ONCE) as pool:
                    list(pool.map(match, unlike))
            finally:
                write_whole(log, json.dumps(shared).encode())


@contextmanager
def changing(*folders: Path) -> Iterator[None]:
    """For work that may also delete files in them."""
    for folder in folders:
        share(folder)
    before = [_times(folder) for folder in folders]
    try:
        yield
    finally:
        for folder, had in zip(folders, before, strict=True):
            if is_needed():
                for name in had.keys() - _times(folder).keys():
                    storage.delete(f"{_name(folder)}/{name}")
            share(folder)


def folders_in(parent: Path) -> list[Path]:
    if not is_needed():
        return []
    return sorted({(settings.POSER_HOME / name).parent for name, _ in storage.under(_name(parent))})


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    storage.delete_folder(_name(folder))


def _name(folder: Path) -> str:
    return folder.relative_to(settings.POSER_HOME).as_posix()


def _times(folder: Path) -> dict[str, int]:
    files = (each for each in folder.glob("[!.]*") if each.suffix in SUFFIXES)
    return {each.name: each.stat().st_mtime_ns for each in files}
