"""PostgreSQL, with transactions that take turns as they do on SQLite.

So what is right on a laptop is right on a server. Only workers' own calls, which lock their rows
themselves (`annotation.sql.own_locks`), go beside the others. Reading never waits.
"""

from typing import Any

from django.db.backends.postgresql import base

_TURN = int.from_bytes(b"poser")


class DatabaseWrapper(base.DatabaseWrapper):
    takes_turns = True

    def set_autocommit(self, autocommit: bool, *args: Any, **options: Any) -> None:
        super().set_autocommit(autocommit, *args, **options)
        if self.takes_turns and not autocommit:
            try:
                with self.cursor() as cursor:
                    cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_TURN])
            except BaseException:
                self.close()  # `atomic` has not begun, so nothing else would end this transaction
                raise
