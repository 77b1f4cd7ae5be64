"""What the detector reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

# Notices about the detector itself. Those about attacks are in `families`.
SENSOR_FAULT = "NIDS::Sensor_Fault"
DRIFT = "NIDS::Drift"

# The bounds are checked when a notice is read back from a file or a socket.
Time = Annotated[float, msgspec.Meta(ge=-1e11, le=1e11)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Port = Annotated[int, msgspec.Meta(ge=0, le=65535)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


@dataclass(frozen=True)
class Notice:
    """One line of notice.log. The first ten fields are Zeek's own columns.

    A new field needs a default, so that the notices which earlier releases stored still load.
    """

    ts: Time  # the traffic's time
    note: str
    msg: str
    sub: str = ""  # why: the measurements that drove the verdict
    uid: str | None = None
    src: str | None = None  # the attacker (for C&C, the infected host); unset if they are many
    dst: str | None = None  # the victim; unset if they are many
    p: Port | None = None
    proto: str | None = None  # tcp, udp or icmp
    n: Count = 0  # flows counted
    confidence: Share | None = None
    technique: str | None = None
    uids: tuple[str, ...] = ()  # a few flows that lead back to conn.log
    sources: tuple[str, ...] = ()  # where src is unset: the attackers not listed before
    incident: str = ""  # shared by an incident's notices, and the same when a log is read again
    repeat: Count = 0  # 0 for an incident's first notice
    sensor: str | None = None
    targets: tuple[str, ...] = ()  # the victims or controllers so far
    more_targets: Count | None = None  # how many more there are than `targets` has room for
    domain: str | None = None
    first_seen: Time | None = None
    last_seen: Time | None = None
    ended: bool | None = None  # if true, the counts are final
    priority: str | None = None  # high, medium or low
    vlan: Count | None = None
    src_name: str | None = None  # as the host calls itself in DHCP, Kerberos or NTLM
    dst_name: str | None = None
    community_id: str | None = None  # of the flow `uid`; only EVE alerts carry it


def notice_fields(notice: Notice) -> dict[str, Any]:
    """A notice as plain JSON values."""
    return msgspec.to_builtins(notice)


def notice_from(fields: dict[str, Any]) -> Notice:
    """The reverse of `notice_fields`. Raises ValueError for a value of the wrong type or range."""
    try:
        return msgspec.convert(fields, Notice)
    except msgspec.ValidationError as error:
        raise ValueError(f"a damaged notice: {error}") from error
