"""Zip files, held to their limits before anything is unpacked."""

import os
import zipfile
import zlib
from typing import IO

from training.errors import PoserError

MAX_ENTRIES = 1_000_000
MAX_RATIO, ALWAYS_UNPACKED_BYTES = 100, 2**30
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
_MAX_DIRECTORY_BYTES = 256 * MAX_ENTRIES
_AFTER_DIRECTORY_BYTES = 2**16 + 98  # the end records, and the longest comment
_ENCRYPTED = 1


def open_zip(file: IO[bytes], name: str) -> zipfile.ZipFile:
    size = file.seek(0, os.SEEK_END)
    try:
        if _has_too_many_entries(file, size):
            raise PoserError(f"{name} has more than the limit of {MAX_ENTRIES:,} entries.")
        # macOS and Linux write UTF-8 names without the flag that says so.
        archive = zipfile.ZipFile(file, metadata_encoding="utf-8")
    except UnicodeDecodeError as error:
        raise PoserError(
            f"{name} holds the name '{error.object.decode(errors='replace')}', which is not "
            "UTF-8. Unpack it where it was made, and use the folder."
        ) from error
    except DAMAGE as error:
        raise PoserError(f"{name} is a damaged zip file: {error}") from error
    if (unpacked := unpacked_bytes(archive)) > max(ALWAYS_UNPACKED_BYTES, MAX_RATIO * size):
        raise PoserError(
            f"{name} would unpack to {unpacked / 2**30:,.1f} GB. The limit is {MAX_RATIO} times a "
            f"zip's own size, or {ALWAYS_UNPACKED_BYTES // 2**30} GB if that is more."
        )
    return archive


def unpacked_bytes(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, length: int) -> bytes:
    """With a length, Deflate stops there whatever the entry claims. The other methods do not."""
    if member.flag_bits & _ENCRYPTED:
        raise NotImplementedError("it needs a password")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError("it is packed by a method other than Deflate")
    # In some Pythons, such as 3.12.3, opening seeks from wherever another thread left the file.
    with archive._lock:  # type: ignore[attr-defined]
        stream = archive.open(member)
    with stream:
        return stream.read(length)


def _has_too_many_entries(file: IO[bytes], size: int) -> bool:
    """ZipFile makes an object of each before it can be asked, and a zip's own count may lie."""
    end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    directory_bytes = end[zipfile._ECD_SIZE] if end else 0  # type: ignore[attr-defined]
    if min(directory_bytes, size) > _MAX_DIRECTORY_BYTES:
        return True
    file.seek(max(0, size - directory_bytes - _AFTER_DIRECTORY_BYTES))
    return file.read(_MAX_DIRECTORY_BYTES).count(b"PK\1\2") > MAX_ENTRIES
