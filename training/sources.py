"""The images among some files, by the user's own relative paths."""

import copy
import hashlib
import os
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from training.errors import PoserError
from training.images import UnreadableImage, check_image
from training.listing import Listing, Skipped

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}
# What people keep beside their images. Any other file is tried, whatever its extension.
_NOT_IMAGES = {".csv", ".tsv", ".txt", ".md", ".json", ".xml", ".xmp", ".xlsx", ".yaml", ".yml"}


def plain_path(path: str) -> str:
    """One spelling for the paths that people take to be the same."""
    return str(PurePosixPath(unicodedata.normalize("NFC", path.replace("\\", "/"))))


class ImageSource:
    def __init__(self, location: Path | Listing) -> None:
        self.location = location if isinstance(location, Path) else "What was sent"
        listing = Listing.of(location) if isinstance(location, Path) else location
        self._unlisted = listing.unlisted
        self._readers = {
            path: listing.readers[path] for path in sorted(listing.readers) if _may_be_image(path)
        }
        if not self._readers:
            raise PoserError(f"{self.location} holds no images.")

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
        report: Callable[[int, int], object] = lambda done, total: None,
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
                report(len(digests) + len(skipped) - len(self._unlisted), len(self._readers))
        finally:
            pool.shutdown(cancel_futures=True)
        return digests, skipped


def _may_be_image(path: str) -> bool:
    lowered = PurePosixPath(path.lower())
    return lowered.suffix not in _NOT_IMAGES and not any(
        part.startswith(".") or part in _CLUTTER for part in lowered.parts
    )
