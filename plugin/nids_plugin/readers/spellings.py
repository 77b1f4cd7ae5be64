"""Numbers and times as people's tools write them. Arrow reads the usual spellings itself."""

from __future__ import annotations

import re
from datetime import datetime, timezone

UNSET = frozenset({"", "-", "(empty)", "null", "none", "nan", "nat", "n/a", "<na>"})
# What a function here returns for an unset value, and for one that it cannot read.
MISSING, UNREADABLE = float("nan"), float("inf")

# Only year first: 02/03/2024 is two different days.
_DATE = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)[T -](\d\d?)[:-](\d\d)[:-](\d\d)([.,]\d+)?"
    r" ?(?:Z|UTC|GMT|([-+])([01]\d):?([0-5]\d)?)?",
    re.IGNORECASE,
)
_TIMEDELTA = re.compile(r"(?:(\d{1,6}) days?,? )?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)")


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return MISSING if text.lower() in UNSET else UNREADABLE


def seconds(text: str) -> float:
    """An interval: 1.5, 1,5 or pandas's '0 days 00:00:01.5'."""
    if ":" in text and (match := _TIMEDELTA.fullmatch(text)):
        days, hours, minutes, rest = map(float, match.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + rest
    return number(text.replace(",", "."))


def moment(text: str) -> float:
    """A time: a number, or a date that is in UTC unless it says otherwise."""
    match = _DATE.fullmatch(text)
    if not match:
        # A spreadsheet's 1.67702E+09 has lost the hours.
        rounded = re.fullmatch(r"\d[.,]\d{0,6}E\+\d+", text)
        return UNREADABLE if rounded else number(text.replace(",", "."))
    *date, fraction, sign, hours, minutes = match.groups("0")
    year, month, day, hour, minute, second = map(int, date)
    try:
        whole = datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc).timestamp()
    except ValueError:
        return UNREADABLE
    east = (int(hours) * 3600 + int(minutes) * 60) * (-1 if sign == "-" else 1)
    return whole - east + float(fraction.replace(",", "."))
