from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand
from annotation.services import backup


class Command(PoserCommand):
    help = "Fill a new installation from a backup, whatever database and storage it came from."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path)

    def handle(self, **options: Any) -> None:
        loaded = backup.restore(options["folder"])
        self.note(f"Restored {loaded['rows']:,} rows and {loaded['files']:,} files.")
        if backup.open_campaigns():
            self.note("A paid crowd is open. Stop the old installation before you serve this one.")
