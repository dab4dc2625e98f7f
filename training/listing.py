"""The files in folders and zips, each with a way to read it."""

import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from training.errors import PoserError
from training.images import UnreadableImage

MAX_FILE_BYTES = 2**30


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


class Listing:
    def __init__(self) -> None:
        self.readers: dict[str, Callable[[], bytes]] = {}
        self.unlisted: list[Skipped] = []

    @classmethod
    def of(cls, location: Path) -> "Listing":
        listing = cls()
        if location.is_dir():
            for file in listing._walk(location, location, above=frozenset()):
                listing.readers[file.relative_to(location).as_posix()] = partial(_read_file, file)
        elif zipfile.is_zipfile(location):
            listing.add_zip(location, str(location))
        elif location.exists():
            raise PoserError(f"{location} is neither a folder nor a whole zip file.")
        else:
            raise PoserError(f"{location} does not exist.")
        return listing

    def add(self, name: str, read: Callable[[], bytes]) -> None:
        """`name` comes from outside, and becomes a path in the project."""
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            self.unlisted.append(Skipped(name, "its path leads out of the zip or folder"))
        elif self.readers.setdefault(str(path), read) is not read:
            self.unlisted.append(Skipped(name, "an earlier file has the same path"))

    def add_zip(self, file: Path | IO[bytes], name: str, folder: str = "") -> None:
        try:
            archive = zipfile.ZipFile(file)
        except zipfile.BadZipFile as error:
            raise PoserError(f"{name} is a damaged zip file: {error}") from error
        for member in archive.infolist():
            if not member.is_dir():
                self.add(folder + member.filename, partial(_read_member, archive, member))

    def _walk(self, top: Path, folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        """Links to folders are followed, except those that lead back to where we came from."""
        if (real := folder.resolve()) in above:
            return
        try:
            children = [child for child in folder.iterdir() if not child.name.startswith(".")]
        except OSError as error:
            path = folder.relative_to(top).as_posix()
            self.unlisted.append(Skipped(path, error.strerror or str(error)))
            return
        for child in children:
            if child.is_dir():
                yield from self._walk(top, child, above | {real})
            elif child.is_file() or not child.exists():
                yield child


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableImage(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MB")


def _read_file(file: Path) -> bytes:
    check_size(file.stat().st_size)
    return file.read_bytes()


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    check_size(member.file_size)
    return archive.read(member)
