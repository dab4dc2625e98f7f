"""Line charts, laid out for `parts/chart.html` to draw as SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

PERCENT, DOLLARS, POUNDS, COUNT = "{:.1%}", "${:,.2f}", "£{:,.2f}", "{:,.0f}"
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 344, 10, 158
_MOST_DOTS = 30


def lines(
    xs: Sequence[int], series: Mapping[str, Sequence[float | None]], form: str
) -> dict[str, Any] | None:
    values = [each for ys in series.values() for each in ys if each is not None]
    if not values:
        return None
    # A share is shown over its own range; an amount from zero.
    y_ticks = (
        _ticks(min(values), max(values), 0.01)
        if form == PERCENT
        else _ticks(0, max(values), 1 if form == COUNT else 0.01)
    )
    x_ticks = _ticks(min(xs), max(xs), 1)

    def across(x: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (x - x_ticks[0]) / (x_ticks[-1] - x_ticks[0]), 1)

    def down(y: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (y - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]), 1)

    def tick(y: float) -> str:
        return form.format(y).replace(".0%", "%").removesuffix(".00" * (y_ticks[1] >= 1))

    drawn = {
        name: [(across(x), down(y)) for x, y in zip(xs, ys, strict=True) if y is not None]
        for name, ys in series.items()
    }
    return {
        "left": _LEFT,
        "right": _RIGHT,
        "x_ticks": [(across(x), COUNT.format(x)) for x in x_ticks],
        "y_ticks": [(down(y), tick(y)) for y in y_ticks],
        "series": [
            {
                "name": name,
                "points": " ".join(f"{x},{y}" for x, y in dots),
                "dots": dots[-1:] if len(dots) > _MOST_DOTS else dots,
            }
            for name, dots in drawn.items()
        ],
        "rows": [
            [COUNT.format(x), *("" if y is None else form.format(y) for y in ys)]
            for x, *ys in zip(xs, *series.values(), strict=True)
        ],
    }


def _ticks(low: float, high: float, finest: float) -> list[float]:
    """Two to six round numbers that span the range."""
    wanted = max((high - low) / 4, finest)
    power = 10.0 ** math.floor(math.log10(wanted))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= wanted * 0.999)
    last = math.ceil(high / step - 1e-9)
    first = math.floor(low / step + 1e-9)
    if first == last:
        first, last = (first - 1, last) if first else (0, 1)
    return [each * step for each in range(first, last + 1)]
