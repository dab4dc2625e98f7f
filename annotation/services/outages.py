"""Failures of what Poser stands on. They pass, so the same work is worth another try."""

import errno

from django.db import InterfaceError, OperationalError

from annotation.storage import StorageError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def behind(error: BaseException) -> str:
    """In words that anyone may be told, or nothing if the error is not of this kind."""
    if isinstance(error, OperationalError | InterfaceError):
        return "The database is out of reach, or its disk is full."
    if isinstance(error, StorageError):
        return "The file storage is failing."
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return "The disk is full."
    return ""
