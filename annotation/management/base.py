"""What every `poser` command shares."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.core.serializers.json import DjangoJSONEncoder
from django.db import OperationalError

from annotation.services import installation
from annotation.storage import StorageError
from training.errors import PoserError
from training.listing import Skipped

_DJANGO_OPTIONS = "version verbosity settings pythonpath traceback no-color force-color"


class PoserCommand(BaseCommand):
    migrates = True
    requires_system_checks = []
    suppressed_base_arguments = {f"--{name}" for name in _DJANGO_OPTIONS.split()}

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if self.migrates:
                installation.ensure_database()
            return super().execute(*args, **options)
        except (PoserError, OSError, OperationalError, StorageError) as error:
            raise CommandError(str(error)) from error

    def note(self, message: str) -> None:
        self.stderr.write(message, style_func=str)

    def note_if_not_served(self) -> None:
        if not (settings.POSER_IS_SPREAD or installation.is_served_here()):
            self.note("Nothing happens until 'poser serve' runs.")

    def print_json(self, result: Mapping[str, object]) -> None:
        self.stdout.write(json.dumps(result, cls=DjangoJSONEncoder))

    def list_skipped(self, skipped: Iterable[Skipped]) -> None:
        for each in skipped:
            self.note(f"Skipped {each.path}: {each.reason}")


def add_json_option(parser: CommandParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_device_option(parser: CommandParser) -> None:
    parser.add_argument(
        "--device", default=settings.POSER_DEVICE, help="auto, cpu, mps, cuda or cuda:N"
    )
