"""The image files in a folder or a zip, by the user's own relative paths."""

import copy
import hashlib
import os
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from training.errors import PoserError
from training.images import UnreadableImage, check_image

MAX_FILE_BYTES = 2**30
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}
# What people keep beside their images. Any other file is tried, whatever its extension.
_NOT_IMAGES = {".csv", ".tsv", ".txt", ".md", ".json", ".xml", ".xmp", ".xlsx", ".yaml", ".yml"}


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


def plain_path(path: str) -> str:
    """One spelling for the paths that people take to be the same."""
    return str(PurePosixPath(unicodedata.normalize("NFC", path.replace("\\", "/"))))


class ImageSource:
    def __init__(self, location: Path) -> None:
        self.location = location
        self._unlisted: list[Skipped] = []
        if location.is_dir():
            entries = self._list_folder()
        elif zipfile.is_zipfile(location):
            entries = self._list_zip()
        elif location.exists():
            raise PoserError(f"{location} is neither a folder nor a whole zip file.")
        else:
            raise PoserError(f"{location} does not exist.")
        self._readers = {path: entries[path] for path in sorted(entries) if _may_be_image(path)}
        if not self._readers:
            raise PoserError(f"{location} holds no images.")

    @property
    def paths(self) -> list[str]:
        return list(self._readers)

    def read(self, path: str) -> bytes:
        return self._readers[path]()

    def only(self, paths: Iterable[str]) -> "ImageSource":
        part = copy.copy(self)
        part._readers = {path: self._readers[path] for path in sorted(paths)}
        return part

    def folder_labels(self) -> dict[str, str]:
        """An image's class is the folder that it lies in, unless that one holds all the rest."""
        folders = {path: PurePosixPath(path).parent for path in self.paths}
        distinct = set(folders.values())
        top = PurePosixPath(os.path.commonpath(list(distinct)) if len(distinct) > 1 else "")
        return {path: folder.name for path, folder in folders.items() if folder != top}

    def scan(
        self,
        *,
        known: frozenset[str] = frozenset(),
        keep: Callable[[str, bytes], object] = lambda digest, content: None,
    ) -> tuple[dict[str, str], list[Skipped]]:
        """Returns the SHA-256 of each readable image by its path, and the files left out.

        Content whose digest is not `known` is decoded once, and then handed to `keep`.
        """

        def inspect(path: str) -> str | Skipped:
            try:
                path.encode()
                content = self.read(path)
                digest = hashlib.sha256(content).hexdigest()
                if digest in known:
                    return digest
                check_image(content)
            except UnicodeEncodeError:
                return Skipped(os.fsencode(path).decode(errors="replace"), "its name is not UTF-8")
            except (
                UnreadableImage,
                OSError,
                RuntimeError,
                zipfile.BadZipFile,
                zlib.error,
            ) as error:
                return Skipped(path, getattr(error, "strerror", None) or str(error))
            keep(digest, content)
            return digest

        digests, skipped = {}, list(self._unlisted)
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            results = zip(self.paths, pool.map(inspect, self.paths), strict=True)
            for path, result in tqdm(results, "Reading", len(self.paths), unit="image", delay=1):
                if isinstance(result, Skipped):
                    skipped.append(result)
                else:
                    digests[path] = result
        finally:
            pool.shutdown(cancel_futures=True)
        return digests, skipped

    def _list_folder(self) -> dict[str, Callable[[], bytes]]:
        return {
            file.relative_to(self.location).as_posix(): partial(_read_file, file)
            for file in self._walk(self.location, above=frozenset())
        }

    def _walk(self, folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        """Links to folders are followed, except those that lead back to where we came from."""
        if (real := folder.resolve()) in above:
            return
        try:
            children = [child for child in folder.iterdir() if not child.name.startswith(".")]
        except OSError as error:
            path = folder.relative_to(self.location).as_posix()
            self._unlisted.append(Skipped(path, error.strerror or str(error)))
            return
        for child in children:
            if child.is_dir():
                yield from self._walk(child, above | {real})
            elif child.is_file() or not child.exists():
                yield child

    def _list_zip(self) -> dict[str, Callable[[], bytes]]:
        try:
            archive = zipfile.ZipFile(self.location)
        except zipfile.BadZipFile as error:
            raise PoserError(f"{self.location} is a damaged zip file: {error}") from error
        entries: dict[str, Callable[[], bytes]] = {}
        for member in archive.infolist():
            path = PurePosixPath(member.filename.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts:
                self._unlisted.append(Skipped(member.filename, "its path leads out of the zip"))
            elif not member.is_dir():
                entries[str(path)] = partial(_read_member, archive, member)
        return entries


def _may_be_image(path: str) -> bool:
    lowered = PurePosixPath(path.lower())
    return lowered.suffix not in _NOT_IMAGES and not any(
        part.startswith(".") or part in _CLUTTER for part in lowered.parts
    )


def _read_file(file: Path) -> bytes:
    _check_size(file.stat().st_size)
    return file.read_bytes()


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    _check_size(member.file_size)
    return archive.read(member)


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableImage(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MB")
