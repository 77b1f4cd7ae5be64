"""Which addresses are the site's own: by the settings, by the log, and by the traffic itself.

At a gateway, one end of every connection is at home. So where neither end is known to be, the
end that talks with many parts of the Internet is.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence

import numpy as np

from nids_plugin.features.slots import ABSENT, claim, find, mix, new_buckets, set_worth
from nids_plugin.flows import LOCAL, REMOTE, UNSTATED, address_text
from nids_plugin.kernels import Number, kernel
from nids_plugin.networks import PRIVATE, Networks
from nids_plugin.units import DAY

# A subnet is a /24 or a /64, and a part of the Internet is a /16 or a /32. A popular server
# talks with many home subnets too, but those lie in one or two such parts.
PARTS_OF_THE_INTERNET = 6
PLACELESS_FROM = 50  # conversations of one subnet that have not shown where it is
FORGOTTEN = 30 * DAY  # without a conversation: providers hand out new prefixes

_PRIVATE = Networks(PRIVATE)
_SLOTS = 1 << 13
_SUBNET = np.dtype(
    [
        ("hi", "u8"),
        ("lo", "u8"),
        ("last", "f8"),
        ("conversations", "i4"),
        ("parts", "i4"),  # how many of `seen` are filled
        ("seen", "u8", PARTS_OF_THE_INTERNET),
    ]
)


def mark_local(rows: np.ndarray, named: Networks | None = None) -> None:
    """Named networks win over the log. Where neither speaks, the private ranges are local."""
    for side in ("src", "dst"):
        marks = rows[f"{side}_local"]
        unstated = marks == UNSTATED
        if named is None and not unstated.any():
            continue
        inside = (named or _PRIVATE).contain(rows[f"{side}_hi"], rows[f"{side}_lo"])
        marks[unstated] = REMOTE
        marks[inside if named else inside & unstated] = LOCAL


class HomeNetworks:
    """With `named` networks, nothing is taken from the traffic."""

    def __init__(self, named: Sequence[str] = ()) -> None:
        self.state = {"buckets": new_buckets(_SLOTS), "subnets": np.zeros(_SLOTS, _SUBNET)}
        self.name(named)

    def name(self, named: Sequence[str]) -> None:
        self._named = Networks(named) if named else None

    def mark(self, rows: np.ndarray, facts: np.ndarray) -> None:
        """Set `src_local` and `dst_local`, and say in the facts which flows could not be placed."""
        mark_local(rows, self._named)
        _place(self.state["buckets"], self.state["subnets"], rows, facts, self._named is None)

    def worked_out(self) -> list[str]:
        """The networks that the traffic has shown to be at home."""
        subnets = self.state["subnets"]
        found = []
        if self._named is None:
            for subnet in subnets[subnets["parts"] == PARTS_OF_THE_INTERNET]:
                length = 64 if subnet["hi"] else 24
                address = address_text(subnet["hi"], subnet["lo"])
                found.append(ipaddress.ip_network(f"{address}/{length}", strict=False))
        return [str(network) for network in sorted(found, key=ipaddress.get_mixed_type_key)]

    def contain(self, hi: np.ndarray, lo: np.ndarray) -> np.ndarray:
        """Which addresses are at home, for those that come with no flow's word on it."""
        if self._named:
            return self._named.contain(hi, lo)
        hi, lo = np.array(hi, np.uint64), np.array(lo, np.uint64)
        learnt = _learnt(self.state["buckets"], self.state["subnets"], hi, lo)
        return learnt | _PRIVATE.contain(hi, lo)


@kernel(inline="always")
def _subnet_key(hi: int, lo: int) -> int:
    return mix(hi, np.uint64(0) if hi else lo >> np.uint64(8))


@kernel(inline="always")
def _part_key(hi: Number, lo: Number) -> Number:
    return hi >> np.uint64(32) if hi else lo >> np.uint64(16)


@kernel()
def _is_home(buckets: np.ndarray, subnets: np.ndarray, hi: int, lo: int) -> bool:
    slot = find(buckets, _subnet_key(hi, lo))
    return slot != ABSENT and subnets[slot]["parts"] == PARTS_OF_THE_INTERNET


@kernel()
def _learnt(buckets: np.ndarray, subnets: np.ndarray, hi: np.ndarray, lo: np.ndarray) -> np.ndarray:
    found = np.empty(len(hi), np.bool_)
    for i in range(len(hi)):
        found[i] = _is_home(buckets, subnets, hi[i], lo[i])
    return found


@kernel()
def _note(
    buckets: np.ndarray, subnets: np.ndarray, hi: int, lo: int, peer: int, clock: float
) -> int:
    """Note a subnet's conversation with a part of the Internet. Returns how many it has had."""
    slot, new = claim(buckets, _subnet_key(hi, lo))
    subnet = subnets[slot]
    if new or clock - subnet["last"] > FORGOTTEN:
        subnet["hi"], subnet["lo"], subnet["parts"], subnet["conversations"] = hi, lo, 0, 0
    subnet["last"] = clock
    subnet["conversations"] = min(subnet["conversations"] + 1, PLACELESS_FROM)
    is_new_part = subnet["parts"] < PARTS_OF_THE_INTERNET
    for known in range(subnet["parts"]):
        is_new_part &= subnet["seen"][known] != peer
    if is_new_part:
        subnet["seen"][subnet["parts"]] = peer
        subnet["parts"] += 1
    set_worth(buckets, slot, max(clock, 0.0) + subnet["parts"] * DAY)
    return subnet["conversations"]


@kernel()
def _place(
    buckets: np.ndarray, subnets: np.ndarray, rows: np.ndarray, facts: np.ndarray, learn: bool
) -> None:
    for i in range(len(rows)):
        row, clock = rows[i], facts[i]["clock"]
        facts[i]["placeless"] = False
        if row["src_local"] == LOCAL or row["dst_local"] == LOCAL:
            continue
        src_hi, src_lo, dst_hi, dst_lo = row["src_hi"], row["src_lo"], row["dst_hi"], row["dst_lo"]
        src_home = learn and _is_home(buckets, subnets, src_hi, src_lo)
        dst_home = learn and _is_home(buckets, subnets, dst_hi, dst_lo)
        row["src_local"] = LOCAL if src_home else REMOTE
        row["dst_local"] = LOCAL if dst_home else REMOTE
        if not (row["src_packets"] and row["dst_packets"]):
            continue  # a packet that gets no answer may bear any address
        # A home subnet's peers learn nothing from it, or every popular server would come home.
        conversations = 0
        if src_home or not dst_home:
            conversations = _note(
                buckets, subnets, src_hi, src_lo, _part_key(dst_hi, dst_lo), clock
            )
        if dst_home or not src_home:
            _note(buckets, subnets, dst_hi, dst_lo, _part_key(src_hi, src_lo), clock)
        facts[i]["placeless"] = not (src_home or dst_home) and conversations == PLACELESS_FROM
