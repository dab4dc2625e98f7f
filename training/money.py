"""Money is counted in whole millionths of a dollar, and a marketplace's cash in cents."""

from decimal import Decimal, InvalidOperation

from training.errors import PoserError

DOLLAR = 1_000_000
CENT = DOLLAR // 100
DEFAULT_ANSWER_PRICE = CENT
DEFAULT_EXPERT_PRICE = DOLLAR
MOST_DOLLARS, MOST_CASH = 10**9, 10**6
_SIGNS = {"USD": "$", "GBP": "£", "": ""}


def parse_usd(text: str) -> int:
    try:
        dollars = Decimal(text.removeprefix("$"))
        if 0 <= dollars <= MOST_DOLLARS:
            return round(dollars * DOLLAR)
    except InvalidOperation:
        pass
    raise PoserError(f"'{text}' is not an amount of dollars, such as 25 or 0.05")


def usd(amount: int) -> float:
    return amount / DOLLAR


def parse_cents(text: str) -> int:
    try:
        cents, rest = divmod(parse_usd(text.removeprefix("£")), CENT)
        if 0 < cents <= 100 * MOST_CASH and not rest:
            return cents
    except PoserError:
        pass
    raise PoserError("Give an amount in whole cents, such as 50 or 0.75.")


def cash(cents: int, currency: str) -> str:
    """With no currency, the bare number as it would be typed."""
    sign, grouping = _SIGNS.get(currency, f"{currency} "), "," if currency else ""
    return f"{'−' * (cents < 0)}{sign}{abs(cents) // 100:{grouping}}.{abs(cents) % 100:02}"
