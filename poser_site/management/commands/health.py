from typing import Any

from django.db import connection
from kombu.exceptions import OperationalError

from annotation.management.base import PoserCommand
from annotation.storage import storage
from poser_site.celery import app
from training.errors import PoserError


class Command(PoserCommand):
    help = "Check that the database, the broker and the storage can be reached from here."
    migrates = False

    def handle(self, **options: Any) -> None:
        connection.ensure_connection()
        try:
            with app.connection_for_write() as broker:
                broker.ensure_connection(max_retries=0)
        except OperationalError as error:
            raise PoserError(f"The broker is out of reach: {error}") from error
        next(storage.under("classifiers"), None)
        self.stdout.write("The database, the broker and the storage answer.")
