"""Numbers as people read them. A missing one is a dash."""

from django import template

from training import money

register = template.Library()
_MISSING = "–"


@register.filter
def percent(share: float | str | None, places: int = 0) -> str:
    return f"{share:.{places}%}" if isinstance(share, int | float) else _MISSING


@register.filter
def share_of(part: int, whole: int) -> float | None:
    return part / whole if whole else None


@register.filter
def dollars(amount: float | None) -> str:
    if amount is None:
        return _MISSING
    return f"${amount:,.2f}" if amount >= 0.01 or not amount else f"${amount:f}".rstrip("0")


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return _MISSING
    if seconds < 90:
        return f"{seconds:.{int(0 < seconds < 10)}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"


@register.filter
def typed(amount: float | None) -> str:
    """An amount as someone would type it into a field."""
    return "" if amount is None else f"{amount:f}".rstrip("0").rstrip(".")


@register.filter
def cash(cents: int | None, currency: str) -> str:
    return _MISSING if cents is None else money.cash(cents, currency)
