from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage

from training.disk import write_whole


class WholeFileStorage(FileSystemStorage):
    """Like an object store, it never shows a file that is half written."""

    def _save(self, name: str, content: File) -> str:
        write_whole(Path(self.path(name)), content.read())
        return name
