"""The images among some files, by the user's own relative paths."""

import copy
import hashlib
import os
import posixpath
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from training import archives, buckets, decoding
from training.decoding import UnreadableImage
from training.errors import PoserError
from training.listing import Listing, Skipped, printable
from training.overlap import overlapped

MAX_FILE_BYTES = 2**30
_LARGE_BYTES = 32 * 2**20
# Handing a thread one small file costs as much as reading it.
_TURN_BYTES, _TURN_FILES = 2**20, 64
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir"}
# What people keep beside their images. Any other file is tried, whatever its extension.
_NOT_IMAGES = (".csv", ".tsv", ".txt", ".md", ".json", ".xml", ".xmp", ".xlsx", ".yaml", ".yml")


def plain_path(path: str) -> str:
    """One spelling for the paths that people take to be the same."""
    plain = unicodedata.normalize("NFC", path).replace("\\", "/")
    parts = [part.strip() for part in plain.split("/") if part not in ("", ".")]
    return "/" * plain.startswith("/") + "/".join(parts)


class ImageSource:
    def __init__(self, location: Path | Listing) -> None:
        listing = Listing.of(location) if isinstance(location, Path) else location
        self.location, self._is_remote = listing.location, listing.is_remote
        self._unlisted = listing.unlisted
        self._entries = {
            path: listing.entries[path] for path in sorted(listing.entries) if _may_be_image(path)
        }
        if not self._entries:
            why = "".join(f" {each.path}: {each.reason}." for each in self._unlisted[:1])
            raise PoserError(f"{self.location} holds no images.{why}")

    @classmethod
    def typed(cls, place: str) -> "ImageSource":
        """For commands alone: a bucket is read with the server's own credentials."""
        return cls(buckets.listing(place) if place.startswith(buckets.SCHEME) else Path(place))

    @property
    def paths(self) -> list[str]:
        return list(self._entries)

    def read(self, path: str) -> bytes:
        size, read = self._entries[path]
        if size > MAX_FILE_BYTES:
            raise UnreadableImage(f"larger than the limit of {MAX_FILE_BYTES // 2**30} GB")
        if size > _LARGE_BYTES:
            decoding.check_signature(read(16))
        if len(content := read(size + 1)) > size:
            raise UnreadableImage("it is still being written")
        return content

    def only(self, paths: Iterable[str]) -> "ImageSource":
        part = copy.copy(self)
        part._entries = {path: self._entries[path] for path in sorted(paths)}
        return part

    def folder_labels(self) -> dict[str, str]:
        """An image's class is the folder that it lies in, unless that one holds all the rest."""
        folders = {path: posixpath.dirname(path) for path in self._entries}
        distinct = set(folders.values()) - {""}
        top = os.path.commonpath(list(distinct)) if len(distinct) > 1 else ""
        return {
            path: posixpath.basename(each)
            for path, each in folders.items()
            if each not in ("", top)
        }

    def scan(
        self,
        *,
        known: frozenset[str] = frozenset(),
        is_whole: Callable[[str], bool] = lambda digest: False,
        keep: Callable[[str, bytes, Image.Image], object] = lambda digest, content, stored: None,
        keeps_remotely: bool = False,
        report: Callable[[int, int], object] = lambda done, total: None,
    ) -> tuple[dict[str, str], list[Skipped]]:
        """Returns the SHA-256 of each readable image by its path, and the files left out.

        Content whose digest is not `known` is handed to `keep`. It is decoded first, unless
        `is_whole` vouches for it.
        """

        def inspect(path: str) -> str | Skipped:
            if printable(path) != path:
                return Skipped(printable(path), "its name is not UTF-8")
            try:
                content = self.read(path)
            except (UnreadableImage, OSError, *archives.DAMAGE) as error:
                reason = getattr(error, "strerror", None) or str(error) or "it is cut short"
                return Skipped(path, reason)
            digest = hashlib.sha256(content).hexdigest()
            if digest not in known:
                try:
                    stored = decoding.header(content)
                    if not is_whole(digest):
                        decoding.check_pixels(stored)
                except UnreadableImage as error:
                    return Skipped(path, str(error))
                keep(digest, content, stored)
            return digest

        digests, skipped, total = {}, list(self._unlisted), len(self._entries)
        is_remote = self._is_remote or keeps_remotely
        turns = overlapped(
            lambda paths: [inspect(path) for path in paths],
            self._turns(1 if is_remote else _TURN_FILES),
            is_remote=is_remote,
            size_of=lambda paths: sum(self._entries[path].size for path in paths),
        )
        with closing(turns):
            results = zip(self._entries, chain.from_iterable(turns), strict=True)
            shown = tqdm(results, "Reading", total, unit="image", delay=1)
            for done, (path, result) in enumerate(shown, start=1):
                if isinstance(result, Skipped):
                    skipped.append(result)
                else:
                    digests[path] = result
                report(done, total)
        return digests, skipped

    def _turns(self, most: int) -> Iterator[list[str]]:
        paths, size = [], 0
        for path, entry in self._entries.items():
            paths.append(path)
            size += entry.size
            if len(paths) == most or size > _TURN_BYTES:
                yield paths
                paths, size = [], 0
        yield paths


def _may_be_image(path: str) -> bool:
    lowered = path.lower()
    return not lowered.endswith(_NOT_IMAGES) and not any(
        part.startswith(".") or part in _CLUTTER for part in lowered.split("/")
    )
