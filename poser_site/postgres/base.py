"""PostgreSQL, with transactions that take turns as they do on SQLite.

So what is right on a laptop is right on a server. Only workers' own calls, which lock their rows
themselves (`annotation.sql.own_locks`), go beside the others. Reading never waits.
"""

from typing import Any

from django.db.backends.postgresql import base

_TURN = int.from_bytes(b"poser")


class DatabaseWrapper(base.DatabaseWrapper):
    takes_turns = True
    unsent: list[bytes] | None = None

    def set_autocommit(self, autocommit: bool, *args: Any, **options: Any) -> None:
        super().set_autocommit(autocommit, *args, **options)
        if self.takes_turns and not autocommit:
            try:
                with self.cursor() as cursor:
                    cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_TURN])
            except BaseException:
                self.close()  # `atomic` has not begun, so nothing else would end this transaction
                raise

    def init_connection_state(self) -> None:
        super().init_connection_state()
        self._prepared: dict[str, str] = {}

    def prepared(self, statement: str) -> str:
        """One that does the same. Planning these short statements costs more than running them."""
        if statement not in self._prepared:
            name, (first, *rest) = f"poser_{len(self._prepared)}", statement.split("%s")
            numbered = "".join(f"${place}{text}" for place, text in enumerate(rest, 1))
            with self.cursor() as cursor:
                cursor.execute(f"PREPARE {name} AS {first}{numbered}")
            values = f"({', '.join(['%s'] * len(rest))})" if rest else ""
            self._prepared[statement] = f"EXECUTE {name}{values}"
        return self._prepared[statement]
