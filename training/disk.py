import os
import tempfile
from pathlib import Path


def write_whole(file: Path, content: bytes) -> None:
    """The file appears complete or not at all, and only its owner can read it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(dir=file.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
        Path(partial).replace(file)
    finally:
        Path(partial).unlink(missing_ok=True)
