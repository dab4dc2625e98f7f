"""Money is counted in whole millionths of a dollar."""

from decimal import Decimal, InvalidOperation

from training.errors import PoserError

DOLLAR = 1_000_000
DEFAULT_ANSWER_PRICE = DOLLAR // 100
DEFAULT_EXPERT_PRICE = DOLLAR
MOST_DOLLARS = 10**9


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
