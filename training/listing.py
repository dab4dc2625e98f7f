"""The files in folders and zips, each with a way to read it."""

import os
import weakref
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from training import archives
from training.errors import PoserError

_MAX_PATH_BYTES = 2000  # PostgreSQL indexes nothing much longer


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


class Entry(NamedTuple):
    size: int
    read: Callable[[int], bytes]  # so many bytes from the start


class Listing:
    def __init__(self, location: Path | str = "What was sent", *, is_remote: bool = False) -> None:
        self.location, self.is_remote = location, is_remote
        self.entries: dict[str, Entry] = {}
        self.unlisted: list[Skipped] = []

    @classmethod
    def of(cls, location: Path) -> "Listing":
        listing = cls(location)
        if location.is_dir():
            listing._walk(location, "", above=frozenset())
        elif zipfile.is_zipfile(location):
            file = location.open("rb")
            weakref.finalize(listing.add_zip(file, str(location)), file.close)
        elif location.exists():
            raise PoserError(f"{location} is neither a folder nor a whole zip file.")
        else:
            raise PoserError(f"{location} does not exist.")
        return listing

    def add(self, name: str, entry: Entry) -> None:
        """`name` comes from outside, and becomes a path in the project."""
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or name[1:3] in (":/", ":\\"):
            self.unlisted.append(Skipped(name, "its path leads out of the zip or folder"))
        elif len(name.encode()) > _MAX_PATH_BYTES:
            self.unlisted.append(Skipped(name[:100], f"its path is over {_MAX_PATH_BYTES:,} bytes"))
        elif self.entries.setdefault(str(path), entry) is not entry:
            self.unlisted.append(Skipped(name, "an earlier file has the same path"))

    def add_zip(self, file: IO[bytes], name: str, folder: str = "") -> zipfile.ZipFile:
        archive = archives.open_zip(file, name)
        for member in archive.infolist():
            if not member.filename.endswith(("/", "\\")):
                read = partial(archives.read_member, archive, member)
                self.add(folder + member.filename, Entry(member.file_size, read))
        return archive

    def _walk(self, folder: Path, prefix: str, above: frozenset[Path]) -> None:
        """Links to folders are followed, except those that lead back to where we came from."""
        if (real := folder.resolve()) in above:
            return
        try:
            children = [child for child in os.scandir(folder) if not child.name.startswith(".")]
        except OSError as error:
            self._leave_out(prefix.rstrip("/") or ".", error)
            return
        for child in children:
            try:
                if child.is_dir():
                    self._walk(Path(child), f"{prefix}{child.name}/", above | {real})
                    continue
                size = child.stat().st_size
                if child.is_file():
                    self.entries[prefix + child.name] = Entry(size, partial(_read, child.path))
            except OSError as error:
                self._leave_out(prefix + child.name, error)

    def _leave_out(self, path: str, error: OSError) -> None:
        self.unlisted.append(Skipped(printable(path), error.strerror or str(error)))


def printable(path: str) -> str:
    """The same, unless the file system's name for it is not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def _read(file: str, length: int) -> bytes:
    with open(file, "rb") as stream:  # noqa: PTH123 (a Path for each of a million files is slow)
        return stream.read(length)
