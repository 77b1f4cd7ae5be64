"""One reviewed channel as people read it."""

from __future__ import annotations

import contextlib
import ipaddress
from typing import NamedTuple

from nids_plugin.detector.channels.records import Reviews
from nids_plugin.detector.channels.weights import Kind
from nids_plugin.features import names
from nids_plugin.flows import UDP, address_text
from nids_plugin.phrases import count, size, span


class Parties(NamedTuple):
    src: str
    vlan: int
    dst: str  # the latest address; for a name that is reached through a proxy, the proxy's
    port: int
    proto: str
    name: str | None
    proxy: str | None


def parties_of(reviews: Reviews, at: int) -> Parties:
    channel, host = reviews.channel[at], reviews.host[at]
    dst = address_text(channel["dst_hi"], channel["dst_lo"])
    name = names.name_text(reviews.destination[at]["name"]) or None
    proxy = dst if channel["marks"] & names.PROXIED else None
    if name and proxy:
        with contextlib.suppress(ValueError):  # the proxy was asked for an address
            dst, name = str(ipaddress.ip_address(name)), None
    proto = "udp" if channel["proto"] == UDP else "tcp"
    src = address_text(host["hi"], host["lo"])
    return Parties(src, int(host["vlan"]), dst, int(channel["dst_port"]), proto, name, proxy)


def sentence(kind: Kind, parties: Parties, amounts: dict[str, float], contacts: int) -> str:
    """What has happened so far."""
    address = f"[{parties.dst}]" if ":" in parties.dst else parties.dst
    if parties.proxy:
        dst = f"{parties.name or parties.dst} through the proxy {parties.proxy}"
    elif parties.name:
        dst = f"{parties.name} ({address}:{parties.port})"
    else:
        dst = f"{address}:{parties.port}"
    if amounts["rotation"] > 1:
        dst += " and other destinations"
    return kind.sentence.format(
        src=parties.src,
        dst=dst,
        times=count(contacts, "time"),
        active=span(max(amounts["active"], 0)),
        gap=span(amounts["gap"]) if amounts["gap"] > 0 else "",
        longest=span(amounts["longest"]),
        upload=size(amounts["upload"]),
    )
