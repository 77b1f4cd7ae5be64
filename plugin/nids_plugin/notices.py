"""What the detector reports, and the names that Zeek knows it by."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

BENIGN = "benign"


class Family(NamedTuple):
    note: str
    technique: str  # MITRE ATT&CK


FAMILIES = {
    "scan": Family("NIDS::Scan", "T1046"),
    "bruteforce": Family("NIDS::Brute_Force", "T1110"),
    "flood": Family("NIDS::Flood", "T1498"),
    "slow_dos": Family("NIDS::Slow_DoS", "T1499.002"),
    "web_attack": Family("NIDS::Web_Attack", "T1190"),
    "c2": Family("NIDS::Command_And_Control", "T1071"),
    "other": Family("NIDS::Attack", ""),
}

# Notices about the detector itself.
SENSOR_FAULT = "NIDS::Sensor_Fault"
DRIFT = "NIDS::Drift"

# Words in the public data sets' finer labels. The first match wins.
_FAMILY_WORDS = (
    ("slow_dos", ("slow",)),
    ("bruteforce", ("brute", "patator")),
    ("scan", ("scan", "probe")),
    ("flood", ("flood", "dos")),
    ("web_attack", ("web", "xss", "sql")),
    ("c2", ("c2", "c&c", "bot")),
)


def family_of(label: str) -> str:
    """The family of a model's class: 'DoS Hulk' is a flood."""
    lowered = label.lower()
    return next((f for f, words in _FAMILY_WORDS if any(w in lowered for w in words)), "other")


@dataclass(frozen=True)
class Notice:
    """One line of notice.log. The first ten fields are Zeek's own columns."""

    ts: float  # the traffic's time
    note: str
    msg: str
    sub: str = ""  # why: the measurements that drove the verdict
    uid: str | None = None
    src: str | None = None  # the attacker (for C&C, the infected host); unset if they are many
    dst: str | None = None  # the victim; unset if they are many
    p: int | None = None
    proto: str | None = None  # tcp, udp or icmp
    n: int = 0  # flows counted
    confidence: float | None = None
    technique: str | None = None
    uids: tuple[str, ...] = ()  # a few flows that lead back to conn.log
    sources: tuple[str, ...] = ()  # where src is unset: the attackers not listed before
    incident: str = ""  # shared by an incident's notices, and the same when a log is read again
    repeat: int = 0  # 0 for an incident's first notice
    sensor: str | None = None
