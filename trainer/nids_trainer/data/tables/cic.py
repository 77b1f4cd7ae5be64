"""The columns and labels of CICFlowMeter's CSVs, under the names that each build gives them."""

from __future__ import annotations

import re

import numpy as np

from nids_plugin.families import BENIGN
from nids_plugin.readers.cicflowmeter import COLUMNS
from nids_trainer.data import labels

CORRECTED, ORIGINAL = "cic-corrected", "cic-original"
LABEL, SOURCE = "Label", "Src IP"
# Every other column is an identifier (address, source port, time) or a note on the label.
FEATURES = ("Dst Port", "Protocol", *COLUMNS)
RATES = ("Flow Bytes/s", "Flow Packets/s", "Fwd Packets/s", "Bwd Packets/s")
_TIMES = re.compile("Duration| IAT |^Active |^Idle ")

_WORDS = {
    "pkt": "packet", "pkts": "packet", "packets": "packet", "byts": "bytes", "len": "length",
    "tot": "total", "totlen": "total length", "cnt": "count", "var": "variance", "blk": "bulk",
    "b": "bulk", "seg": "segment", "average": "avg", "forward": "fwd", "backward": "bwd",
    "destination": "dst", "source": "src", "cwe": "cwr", "of": "",
}  # fmt: skip


def _key(name: str) -> tuple[str, ...]:
    """A name's words, spelt out and sorted: the builds abbreviate and order them differently."""
    words = (_WORDS.get(word, word) for word in re.findall("[a-z0-9]+", name.lower()))
    return tuple(sorted(" ".join(words).split()))


_NAMES = {_key(name): name for name in (*FEATURES, LABEL, SOURCE)}


def header_names(cells: list[str]) -> list[str] | None:
    """The corrected release's name for each cell, or '' for none; None if this is no header."""
    names = [_NAMES.get(_key(cell), "") for cell in cells]
    names = ["" if name in names[:place] else name for place, name in enumerate(names)]
    return names if "Flow Duration" in names and sum(map(bool, names)) >= 5 else None


def kind_of(names: list[str]) -> str:
    """Only the corrected build has these columns."""
    added = ("Fwd RST Flags", "Bwd RST Flags", "ICMP Code", "ICMP Type", "Total TCP Flow Time")
    return CORRECTED if set(added) & set(names) else ORIGINAL


def class_of(label: str) -> str | None:
    """One spelling for each class, or None for a row that has no label."""
    label = " ".join(label.lower().split())
    # The dash was saved in Windows-1252, and each copy of the data set has garbled it further.
    label = re.sub(r"^web attack(\\x..|[^a-z])*(?=[a-z])", "web attack - ", label)
    return BENIGN if is_attempt(label) else labels.class_of(label)


def is_attempt(label: str) -> bool:
    """The corrected release marks so the attacker's flows that carried no attack."""
    return label.strip().lower().endswith("attempted")


def to_microseconds(features: np.ndarray, columns: tuple[str, ...]) -> bool:
    """Rescale the times in place if they are in seconds, as the Python port writes them."""
    needed = ("Flow Duration", "Fwd Packets/s", "Total Fwd Packet")
    if not set(needed) <= set(columns):
        return False
    duration, rate, packets = (features[:, columns.index(name)] for name in needed)
    timed = (duration > 0) & (rate > 0) & (packets > 0)
    if not timed.any() or not 0.9 < np.median((duration * rate)[timed] / packets[timed]) < 1.1:
        return False
    features[:, [bool(_TIMES.search(name)) for name in columns]] *= 1e6
    return True
