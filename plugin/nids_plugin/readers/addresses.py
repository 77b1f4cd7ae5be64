"""IPv4 and IPv6 text to the flow table's two halves, straight from Arrow's buffers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from nids_plugin.kernels import kernel

_DOT, _COLON, _SPACE = ord("."), ord(":"), ord(" ")
_signed: Callable[[Any], Any] = np.int64


@kernel()
def _dotted(text: np.ndarray, start: int, end: int) -> int:
    """The value of a.b.c.d, or -1."""
    value = octet = digits = dots = 0
    for at in range(start, end):
        char = _signed(text[at])
        if 48 <= char <= 57 and (digits == 0 or octet > 0):  # 010 could be octal or decimal
            octet = octet * 10 + char - 48
            digits += 1
            if octet > 255:
                return -1
        elif char == _DOT and digits:
            value = value << 8 | octet
            octet = digits = 0
            dots += 1
        else:
            return -1
    return value << 8 | octet if dots == 3 and digits else -1


@kernel()
def _groups(text: np.ndarray, at: int, end: int, groups: np.ndarray) -> bool:
    """Fill in the eight 16-bit groups of an IPv6 address. False if it is not one."""
    count, gap = 0, -1
    if end - at >= 2 and text[at] == _COLON and text[at + 1] == _COLON:
        gap, at = 0, at + 2
    while at < end:
        start, value = at, 0
        while at < end and at - start < 4:
            char = _signed(text[at])
            if 48 <= char <= 57:
                value = value << 4 | char - 48
            elif 97 <= char | 32 <= 102:
                value = value << 4 | (char | 32) - 87
            else:
                break
            at += 1
        if at == start or count == 8:
            return False
        if at < end and text[at] == _DOT:
            value = _dotted(text, start, end)
            if value < 0 or count > 6:
                return False
            groups[count], groups[count + 1] = value >> 16, value & 0xFFFF
            count += 2
            break
        groups[count] = value
        count += 1
        if at < end:
            if text[at] != _COLON or at + 1 == end:
                return False
            at += 1
            if text[at] == _COLON and gap < 0:
                gap, at = count, at + 1
    if gap < 0 or count == 8:
        return gap < 0 and count == 8
    zeros = 8 - count
    for place in range(7, gap - 1, -1):
        groups[place] = groups[place - zeros] if place - zeros >= gap else 0
    return True


@kernel()
def parse_addresses(
    offsets: np.ndarray, text: np.ndarray, hi: np.ndarray, lo: np.ndarray, bad: np.ndarray
) -> None:
    """Parse each string into int64 `hi` and `lo`, and set `bad` where it is no address."""
    groups = np.empty(8, np.int64)
    for row in range(len(bad)):
        start, end = _signed(offsets[row]), _signed(offsets[row + 1])
        while start < end and text[start] == _SPACE:
            start += 1
        while start < end and text[end - 1] == _SPACE:
            end -= 1
        value = _dotted(text, start, end)
        if value >= 0:
            hi[row], lo[row] = 0, 0xFFFF << 32 | value
        elif _groups(text, start, end, groups):
            hi[row] = groups[0] << 48 | groups[1] << 32 | groups[2] << 16 | groups[3]
            lo[row] = groups[4] << 48 | groups[5] << 32 | groups[6] << 16 | groups[7]
        else:
            bad[row] = True
