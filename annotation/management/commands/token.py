from typing import Any

from annotation.management.base import PoserCommand
from annotation.services import installation


class Command(PoserCommand):
    help = "Print an API token for the installation's owner."

    def handle(self, **options: Any) -> None:
        self.stdout.write(installation.owner_token())
