"""Whether a name is spelled as people spell, or is encoded data or a random string."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from nids_plugin import arrays
from nids_plugin.features.domains import DOT, split_names
from nids_plugin.kernels import kernel

# The letters that often follow each letter in English words, in brands and in host names.
_FOLLOWERS = {
    "a": "bcdfgiklmnprstuvwxyz", "b": "aeiloruy", "c": "acdehiklorstu", "d": "adeinorsuy",
    "e": "abcdefgilmnoprstuvwxy", "f": "aefilortu", "g": "aeghilnorsu", "h": "aeiortu",
    "i": "abcdefgklmnoprstvxz", "j": "aeou", "k": "aeios", "l": "adeilostuy", "m": "abeimopsu",
    "n": "acdefgiknostuy", "o": "abcdfgiklmnoprstuvwxy", "p": "adehiloprstu", "q": "u",
    "r": "acdegikmnorstuvy", "s": "acehikloprstuy", "t": "acehilorstuwy", "u": "abcdegilmnprst",
    "v": "aeio", "w": "aehinosw", "x": "pt", "y": "aeops", "z": "aeo",
}  # fmt: skip
# Of the pairs of neighbours in a word about 1 in 10 is none of those, in random letters 6 in 10,
# and in hex or base32 more.
_ODD_SHARE = 0.4
_SHORTEST_JUDGED = 6  # characters: abbreviations are shorter

# The lengths of MD5 and SHA-1 in hex (SHA-256 is cut in two), and of MD5 and SHA-256 in base32.
_HEX_DIGESTS, _BASE32_DIGESTS = (32, 40), (26, 52)
_HEX = np.isin(np.arange(256), list(b"0123456789abcdef"))

SPELLING = np.dtype(
    [
        ("domain", "u8"),  # a key for the registered domain
        ("encoded", "i4"),  # characters in those labels before that domain that are no words
        ("digest", "?"),  # one of those labels has the form of a file's hash
        ("random_domain", "?"),  # the registered label is no word
        ("public", "?"),  # the top-level domain exists
        ("no_domain", "?"),  # even the last label is data, so no resolver could deliver it
    ],
    align=True,
)


def _odd_pairs() -> np.ndarray:
    odd = np.ones((256, 256), np.uint8)
    odd[ord("-"), :] = odd[:, ord("-")] = 0
    for letter, followers in _FOLLOWERS.items():
        odd[ord(letter), list(followers.encode())] = 0
    return odd


_ODD_PAIRS = _odd_pairs()


def spelling_of(names: pa.Array) -> np.ndarray:
    """A SPELLING for each name."""
    found = np.zeros(len(names), SPELLING)
    _spell(*arrays.text_buffers(names), split_names(names), found)
    return found


@kernel()
def _is_encoded(data: np.ndarray, start: int, end: int) -> bool:
    if end - start < _SHORTEST_JUDGED:
        return False
    odd = 0
    for at in range(start + 1, end):
        odd += _ODD_PAIRS[data[at - 1], data[at]]
    return odd >= _ODD_SHARE * (end - start - 1)


@kernel(inline="always")
def _is_digest(data: np.ndarray, start: int, end: int) -> bool:
    hexadecimal = True
    for at in range(start, end):
        hexadecimal &= _HEX[data[at]]
    return end - start in (_HEX_DIGESTS if hexadecimal else _BASE32_DIGESTS)


@kernel()
def _spell(offsets: np.ndarray, data: np.ndarray, splits: np.ndarray, found: np.ndarray) -> None:
    for i in range(len(found)):
        split, spelling = splits[i], found[i]
        first, end = int(offsets[i]), int(offsets[i + 1])
        domain, suffix = first + split["domain"], first + split["suffix"]
        spelling["domain"], spelling["public"] = split["key"], split["public"]
        spelling["random_domain"] = _is_encoded(data, domain, suffix - 1)
        if not split["public"] and domain < suffix and _is_encoded(data, suffix, end):
            spelling["no_domain"], spelling["domain"], domain = True, 0, end + 1

        start = first
        for at in range(first, domain):
            if at == end or data[at] == DOT:
                if _is_encoded(data, start, at):
                    spelling["encoded"] += at - start
                    spelling["digest"] |= _is_digest(data, start, at)
                start = at + 1
