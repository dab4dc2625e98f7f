"""How a marketplace fails, in terms that are the same for all of them."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from training.errors import PoserError

T = TypeVar("T")
READ_ATTEMPTS = 3


class MarketplaceError(PoserError):
    """The message is fit for the researcher, and holds no credential."""


class TryLater(MarketplaceError):
    """A throttle, a fault or a silence. If `uncertain`, the request may have taken effect."""

    def __init__(self, message: str, uncertain: bool = False) -> None:
        super().__init__(message)
        self.uncertain = uncertain


class Unreachable(TryLater):
    """No connection could be made."""


class BadCredentials(MarketplaceError):
    """A credential or setting is missing, malformed or not accepted."""


class Refused(MarketplaceError):
    """The request had no effect, and the same request will be refused again."""


class InsufficientFunds(Refused):
    """The account needs topping up."""


class NotFound(Refused):
    """The marketplace knows no such thing."""


class NotHeld(Refused):
    """The visitor holds no place on this listing now. The message is fit for the visitor."""


class BonusUnknown(MarketplaceError):
    """The bonus may have been paid. This is no `TryLater`, so that nothing retries it."""


def refusal(marketplace: str, reason: str, missing: bool) -> Refused:
    message = f"{marketplace} refused: {reason}"
    if re.search(r"(insufficient|not enough)\W*(\w+ )?(funds|balance)", reason, re.IGNORECASE):
        return InsufficientFunds(message)
    return NotFound(message) if missing else Refused(message)


def read_again(read: Callable[[], T]) -> T:
    """Repeat a read at once if it fails, so that one bad reply does not undo a long survey."""
    for _ in range(READ_ATTEMPTS - 1):
        with suppress(TryLater):
            return read()
    return read()


def pay_once(pay: Callable[[], object]) -> None:
    try:
        pay()
    except TryLater as error:
        if error.uncertain:
            raise BonusUnknown(f"The bonus may or may not have been paid. {error}") from None
        raise
