"""The part of a name that somebody registered: example.co.uk of www.example.co.uk.

The public suffix list comes with the `publicsuffixlist` package, and nothing is fetched. Its
private part counts too: each customer of a hosting or dynamic DNS service has a domain of its own.
Names are in lower case, with no final dot. An address, or a public suffix, is its own domain.
"""

from __future__ import annotations

import functools
from pathlib import Path

import numpy as np
import pyarrow as pa
from publicsuffixlist import PSLFILE, encode_idn

from nids_plugin import arrays
from nids_plugin.kernels import Number, kernel

DOT = ord(".")
_COLON, _ZERO, _NINE = ord(":"), ord("0"), ord("9")

# What the list says of a name, as bits.
_SUFFIX, _WILDCARD, _EXCEPTION, _LISTED = 1, 2, 4, 8  # listed: a rule ends in it
_RULE = np.dtype([("key", "u8"), ("kinds", "u1")], align=True)
_SLOTS = 1 << 16  # several times the list's rules, so that a search ends at once

_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)

SPLIT = np.dtype(
    [
        ("key", "u8"),  # `text_key` of the registered domain
        ("domain", "i4"),  # where in the name the registered domain starts, in bytes
        ("suffix", "i4"),  # where its public suffix starts
        ("public", "?"),  # the list knows its top-level domain: not so for .local or .corp
    ],
    align=True,
)


def split_names(names: pa.Array) -> np.ndarray:
    """A SPLIT for each name."""
    found = np.zeros(len(names), SPLIT)
    if len(names):
        _split(_suffix_table(), *arrays.text_buffers(names), found)
    return found


def registered_domains(names: pa.Array) -> pa.Array:
    """The registered domain of each name."""
    offsets, data = arrays.text_buffers(names)
    # Each name is cut in two, and every second piece is kept.
    cuts = np.repeat(offsets, 2)[:-1]
    cuts[1::2] += split_names(names)["domain"]
    buffers = [None, pa.py_buffer(cuts), pa.py_buffer(data)]
    pieces = pa.Array.from_buffers(pa.string(), 2 * len(names), buffers)
    return arrays.take(pieces, np.arange(1, len(pieces), 2))


def registered_domain(name: str) -> str:
    """The registered domain of one name."""
    return str(registered_domains(arrays.strings([name]))[0])


@kernel(inline="always")
def _extend(key: Number, byte: Number) -> Number:
    return (key ^ np.uint64(byte)) * _FNV_PRIME


@kernel()
def text_key(data: np.ndarray, start: int, end: int) -> Number:
    """A key for some bytes. It reads backwards, so that a name's key leads on from its parent's."""
    key = _FNV_START
    for at in range(end - 1, start - 1, -1):
        key = _extend(key, data[at])
    return key


@kernel(inline="always")
def _slot(table: np.ndarray, key: Number) -> Number:
    at = np.int64(key >> np.uint64(32)) % _SLOTS
    while table[at]["kinds"] and table[at]["key"] != key:
        at = (at + 1) % _SLOTS
    return at


@kernel()
def _enter(table: np.ndarray, offsets: np.ndarray, data: np.ndarray, kinds: np.ndarray) -> None:
    for i in range(len(kinds)):
        start, key = offsets[i], _FNV_START
        for at in range(offsets[i + 1] - 1, start - 1, -1):
            key = _extend(key, data[at])
            if at == start or data[at - 1] == DOT:
                rule = table[_slot(table, key)]
                rule["key"] = key
                rule["kinds"] |= _LISTED | (kinds[i] if at == start else 0)


@functools.cache
def _suffix_table() -> np.ndarray:
    names, kinds = [], []
    for line in Path(PSLFILE).read_text(encoding="utf-8").splitlines():
        if not line.strip() or line.startswith("//"):
            continue
        rule = line.split()[0]
        name = rule.lstrip("!*.")
        names.append(name if name.isascii() else encode_idn(name))
        kinds.append({"!": _EXCEPTION, "*": _WILDCARD}.get(rule[0], _SUFFIX))
    table = np.zeros(_SLOTS, _RULE)
    _enter(table, *arrays.text_buffers(arrays.strings(names)), np.array(kinds, np.uint8))
    return table


@kernel(inline="always")
def _is_address(data: np.ndarray, start: int, end: int) -> bool:
    """No top-level domain is a number or holds a colon."""
    digits = True
    for at in range(end - 1, start - 1, -1):
        if data[at] == DOT:
            break
        if data[at] == _COLON:
            return True
        digits = digits and _ZERO <= data[at] <= _NINE
    return digits


@kernel()
def _split(table: np.ndarray, offsets: np.ndarray, data: np.ndarray, found: np.ndarray) -> None:
    for i in range(len(found)):
        start, end = int(offsets[i]), int(offsets[i + 1])
        domain = suffix = start
        if not _is_address(data, start, end):
            key, suffix, under_wildcard = _FNV_START, end, True  # any last label is a suffix
            for at in range(end - 1, start - 1, -1):
                key = _extend(key, data[at])
                if at > start and data[at - 1] != DOT:
                    continue
                kinds = table[_slot(table, key)]["kinds"]
                found[i]["public"] |= kinds != 0
                if (under_wildcard or kinds & (_SUFFIX | _WILDCARD)) and not kinds & _EXCEPTION:
                    suffix = at
                if not kinds:
                    break
                under_wildcard = (kinds & _WILDCARD) != 0
            domain = max(suffix - 1, start)
            while domain > start and data[domain - 1] != DOT:
                domain -= 1
        found[i]["domain"], found[i]["suffix"] = domain - start, suffix - start
        found[i]["key"] = text_key(data, domain, end)
