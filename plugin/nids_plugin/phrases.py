"""Numbers as people read them."""

from __future__ import annotations

import time


def count(number: float, noun: str) -> str:
    """'1 port', '1,000 ports'."""
    return f"{number:,.0f} {noun}" + "s" * (round(number) != 1)


def span(seconds: float) -> str:
    """'40 ms', '2.5 s', '12 min', '3 days'."""
    for unit, length, start in (("days", 86400, 2), ("h", 3600, 1.5), ("min", 60, 2), ("s", 1, 1)):
        if seconds >= start * length:
            return f"{_short(seconds / length)} {unit}"
    return f"{_short(seconds * 1000)} ms"


def size(octets: float) -> str:
    """'512 B', '1.5 MB'."""
    for unit, length in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if octets >= length:
            return f"{_short(octets / length)} {unit}"
    return f"{octets:.0f} B"


def _short(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{round(number, 1):g}"


def moment(ts: float) -> str:
    """'2026-01-31 08:00:00', in UTC."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(ts))
