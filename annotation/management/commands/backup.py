from argparse import BooleanOptionalAction
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.management.base import PoserCommand
from annotation.services import backup


class Command(PoserCommand):
    help = "Copy the whole installation to a new folder. The site can stay up."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path)
        parser.add_argument(
            "--features",
            action=BooleanOptionalAction,
            default=True,
            help="without them, they are computed again after a restore",
        )

    def handle(self, **options: Any) -> None:
        saved = backup.back_up(options["folder"], with_features=options["features"])
        self.note(
            f"Wrote {saved['rows']:,} rows and {saved['files']:,} files to {options['folder']}."
        )
