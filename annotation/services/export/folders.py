"""A zip with a folder for each class, as torchvision and Hugging Face load one."""

import re
from collections.abc import Iterator
from itertools import chain, count
from pathlib import PurePosixPath

from zipstream import ZipStream

from annotation.models import Project, Status
from annotation.services import files, tables
from annotation.services.export.labels import Selection
from training.images import plain_copy

_LIST = "files.csv"
_LONGEST_NAME_BYTES = 150
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)
# Hugging Face takes these words in a name for a split, and then leaves the other files out.
_SPLIT_WORDS = re.compile(
    r"(?<![a-z])(train|training|validation|valid|dev|val|test|testing|eval|evaluation)(?![a-z])"
)


def as_zip(project: Project, selection: Selection) -> Iterator[bytes]:
    """Identified images, each once. `files.csv` leads back to the user's own paths and names."""
    wanted = selection.status or Status.IDENTIFIED
    rows = selection.paths(project).filter(image__label__status=wanted)
    archive, listed = ZipStream(), []
    folders: dict[str, str] = {}
    members: dict[str, str] = {}
    taken = {_LIST}
    for path, digest, name, confidence in rows.values_list(
        "path", "image__sha256", "image__label__category__name", "image__label__confidence"
    ):
        label = name or wanted
        if label not in folders:
            folders[label] = _unused("", label, "", taken)
        if digest not in members:
            content, suffix = plain_copy(files.read_original(digest), keep_position=selection.gps)
            members[digest] = _unused(f"{folders[label]}/", PurePosixPath(path).stem, suffix, taken)
            archive.add(content, members[digest])
            yield from archive.all_files()
        listed.append((members[digest], path, label, round(confidence, 4)))
    archive.add(tables.csv_chunks(("file", "path", "label", "confidence"), listed), _LIST)
    yield from archive.finalize()


def _unused(folder: str, name: str, suffix: str, taken: set[str]) -> str:
    """A name that every file system takes, and that differs from the others by more than case."""
    short = name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")
    stem = _FORBIDDEN.sub("_", short.lstrip("._ ").rstrip(". ")) or "_"
    stem = _SPLIT_WORDS.sub(lambda word: word[0].capitalize(), re.sub("^_+", "_", stem))
    tries = (f"{folder}{stem}{mark}{suffix}" for mark in chain([""], (f"-{n}" for n in count(2))))
    found = next(each for each in tries if each.casefold() not in taken)
    taken.add(found.casefold())
    return found
