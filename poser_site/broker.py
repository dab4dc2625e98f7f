"""The embedded message broker: kombu's SQL transport, in a SQLite file of its own."""

from typing import Any

from kombu.transport import sqlalchemy
from sqlalchemy import text


class Transport(sqlalchemy.Transport):
    # The stock second is felt between rounds, and this transport refuses it as an option.
    polling_interval = 0.2


def delete_delivered(channel: Any) -> None:
    """The transport only hides the messages that it delivers."""
    channel.session.execute(text("DELETE FROM kombu_message WHERE NOT visible"))
    channel.session.commit()
