"""A workbook keeps numbers and dates with a format code. These are the texts that they show."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

from annotation.services.reading.cells import Reworded

_PLAIN = ("General", "@")
_LONGEST_PLAIN = 11  # characters; beyond them a plain cell rounds, or turns to 1.2E+11
_FIXED = re.compile(r"(0+)(?:\.(0+))?(%?)")
# Excel's built-in codes, which stand for the short date of whichever computer opens the file.
_LOCAL_DATES = ("mm-dd-yy", "m/d/yy h:mm")
_DATE_PARTS = re.compile(r"yyyy|yy|m{1,4}|d{1,2}(?!d)|h{1,2}|s{1,2}|[-/.:, ]|(.)")
_DIRECTIVES = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b"}
_DIRECTIVES |= {"mm": "%m", "dd": "%d", "hh": "%H", "nn": "%M", "ss": "%S"}


def shown(value: bool | float | date | time | timedelta, code: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, code)
    if isinstance(value, timedelta):
        return Reworded(value)
    # Never a name: a spreadsheet makes dates of names such as 1-2 and MARCH1.
    return Reworded(_date(value, code) or value.isoformat().removesuffix("T00:00:00"))


def _number(value: float, code: str) -> str:
    exact = Decimal(f"{value:.15g}")  # all the digits that a spreadsheet has
    if fixed := _FIXED.fullmatch(code):
        whole, places, percent = (each or "" for each in fixed.groups())
        step, wide = Decimal(1).scaleb(-len(places)), Context(400, ROUND_HALF_UP)
        rounded = abs(exact * (100 if percent else 1)).quantize(step, context=wide)
        digits = f"{rounded:f}".zfill(len(whole) + len(places) + bool(places))
        return "-" * (value < 0) + digits + percent
    text = f"{exact:f}"
    return text if code in _PLAIN and len(text) <= _LONGEST_PLAIN else Reworded(text)


def _date(value: date | time, code: str) -> str:
    """Nothing where the code leaves it to the computer, or has parts that are not known here."""
    if code in _LOCAL_DATES:
        return ""
    code = code.lower().removesuffix(";@").replace("\\", "")
    # Beside hours or seconds, m is the minute.
    minutes = re.sub(r"(?<=h:)m+|m+(?=:s)", lambda found: "n" * len(found[0]), code)
    moment = datetime.combine(date.min, value) if isinstance(value, time) else value
    text = ""
    for part in _DATE_PARTS.finditer(code):
        if part[1]:
            return ""
        name = minutes[part.start() : part.end()]
        if name in _DIRECTIVES:
            text += moment.strftime(_DIRECTIVES[name])
        elif name * 2 in _DIRECTIVES:
            text += str(int(moment.strftime(_DIRECTIVES[name * 2])))
        else:
            text += name
    return text
