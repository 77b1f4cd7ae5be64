"""Days of each channel, destination and local host, in tables of a fixed size."""

from __future__ import annotations

import numpy as np

from nids_plugin.detector.channels import contacts as of
from nids_plugin.detector.channels import ports
from nids_plugin.detector.channels.records import CHANNEL, DESTINATION, HOST, POOL, SITE, Reviews
from nids_plugin.detector.channels.rhythm import KEPT, check_in, measure_rhythm
from nids_plugin.detector.channels.volume import LEAST_UPLOAD, add_sizes, note_upload
from nids_plugin.features import clock, names
from nids_plugin.features.column import log2p
from nids_plugin.features.context import fade
from nids_plugin.features.slots import claim, find, look_ahead, mix, new_buckets, set_worth
from nids_plugin.kernels import Number, inner, kernel
from nids_plugin.units import DAY, HOUR, MINUTE

_TABLES = {
    "channels": (1 << 16, CHANNEL),
    "destinations": (1 << 15, DESTINATION),
    "hosts": (1 << 13, HOST),
}
# A record outlasts those of one visit by this long for each doubling of its use.
_KEPT_A_DOUBLING = 6 * HOUR
# A young channel is reviewed when its check-ins have grown by a fifth, and any this often.
_REVIEW_GROWTH, _YOUNG, _REVIEW_EVERY = 0.2, 10 * KEPT, 10 * MINUTE
# A channel that has none of these is not handed on: it would get no notice.
LEAST_CHECK_INS, LEAST_LONG = 4, 5 * MINUTE
_LEAST_STEADY, _LEAST_BEATS, _TELLING = 0.6, 6, names.BY_ADDRESS | names.UNTRUSTED
_MANY_HOSTS = 10
# A channel joins its host's pool when it has had this many flows, nearly all of one size.
_POOLED_FROM, _POOLED_SAME_SIZE = 3, 0.9
_NOT_POOLED = names.PROXIED | of.INSIDE | of.MIDSTREAM | POOL


class Memory:
    def __init__(self) -> None:
        self.state: dict[str, np.ndarray] = {
            "clock": np.zeros(1, clock.CLOCK),
            "site": np.zeros(1, SITE),
        }
        for name, (slots, record) in _TABLES.items():
            self.state[f"{name}.buckets"] = new_buckets(slots)
            self.state[f"{name}.records"] = np.zeros(slots, record)

    def take(self, contacts: np.ndarray, namings: np.ndarray) -> tuple[np.ndarray, Reviews]:
        """Add contacts, with a NAMING for each or for none.

        Returns the contacts that made a channel due for a review, and those channels.
        """
        state = self.state
        clock.advance(state["clock"], contacts, contacts)
        room = 2 * len(contacts)  # for a channel and its pool; untouched memory costs nothing
        causes = np.empty(room, np.int64)
        due = Reviews(*(np.empty(room, record) for record in (CHANNEL, DESTINATION, HOST, SITE)))
        tables = [state[f"{name}.{part}"] for name in _TABLES for part in ("buckets", "records")]
        count = _update(*tables, state["site"], ports.USES, contacts, namings, causes, *due)
        return causes[:count], Reviews(*(part[:count] for part in due))

    def everything(self) -> Reviews:
        """Every channel whose host and destination are still known, as it is now."""
        channels, destinations, hosts = (self.state[f"{name}.records"] for name in _TABLES)
        known = channels["host_key"] != 0
        for name, table in (("host", hosts), ("destination", destinations)):
            known &= channels[f"{name}_key"] == table["key"].astype(np.uint32)[channels[name]]
        channels = channels.take(np.flatnonzero(known))
        return Reviews(
            channels,
            destinations.take(channels["destination"]),
            hosts.take(channels["host"]),
            self.state["site"].repeat(len(channels)),
        )


@inner
def _worth(now: float, uses: Number) -> float:
    return max(now, 0.0) + _KEPT_A_DOUBLING * log2p(uses) + 1


@kernel(inline="always")
def _host_key(hi: int, lo: int, vlan: int) -> Number:
    return mix(hi ^ np.uint64(vlan), lo)


@kernel(inline="always")
def _bit(key: int, bits: int) -> Number:
    return np.uint64(1) << (key >> np.uint64(32)) % np.uint64(bits)


@kernel(inline="always")
def _goes_by_name(contact: np.void, naming: np.void) -> bool:
    """A server inside has one name for many services, so there an answer alone names nothing."""
    if contact["marks"] & of.INSIDE and not naming["marks"] & (names.STATED | names.PROXIED):
        return False
    return naming["key"] != 0


@inner
def _keys(contacts: np.ndarray, namings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The keys of each contact's host, destination and channel. Adds its naming's marks, too."""
    hosts, destinations = np.empty(len(contacts), np.uint64), np.empty(len(contacts), np.uint64)
    channels = np.empty(len(contacts), np.uint64)
    for i in range(len(contacts)):
        contact = contacts[i]
        vlan = contact["vlan"] if contact["marks"] & of.INSIDE else np.uint16(0)
        address = _host_key(contact["dst_hi"], contact["dst_lo"], vlan)
        destination = mix(address, np.uint64(contact["dst_port"]))
        if len(namings):
            contact["marks"] |= namings[i]["marks"]
            if _goes_by_name(contact, namings[i]):
                destination = mix(namings[i]["key"], np.uint64(0))
        hosts[i] = _host_key(contact["src_hi"], contact["src_lo"], contact["vlan"])
        destinations[i], channels[i] = destination, mix(hosts[i], destination)
    return hosts, destinations, channels


@kernel(error_model="numpy")
def _update(
    channel_buckets: np.ndarray, channels: np.ndarray, destination_buckets: np.ndarray,
    destinations: np.ndarray, host_buckets: np.ndarray, hosts: np.ndarray, site: np.ndarray,
    uses: np.ndarray, contacts: np.ndarray, namings: np.ndarray, causes: np.ndarray,
    due_channels: np.ndarray, due_destinations: np.ndarray, due_hosts: np.ndarray,
    due_sites: np.ndarray,
) -> int:  # fmt: skip
    no_channel, no_host = np.zeros(1, channels.dtype), np.zeros(1, hosts.dtype)
    no_destination, gaps = np.zeros(1, destinations.dtype), np.zeros(KEPT, np.float32)
    host_keys, destination_keys, keys = _keys(contacts, namings)
    due = 0
    for i in range(len(contacts)):
        look_ahead(channel_buckets, channels, keys, i)
        look_ahead(destination_buckets, destinations, destination_keys, i)
        contact = contacts[i]
        now = contact["clock"]

        host_slot, new = claim(host_buckets, host_keys[i])
        host = hosts[host_slot]
        if new:
            hosts[host_slot] = no_host[0]
            host["key"], host["first_at"], host["vlan"] = host_keys[i], now, contact["vlan"]
            host["hi"], host["lo"] = contact["src_hi"], contact["src_lo"]
            site[0]["hosts"] += 1
        set_worth(host_buckets, host_slot, _worth(now, (now - host["first_at"]) / HOUR))
        site[0]["recognises"] |= contact["marks"] & of.WEB_PROTOCOL != 0
        if contact["marks"] & names.PROXIED:
            proxy = _host_key(contact["dst_hi"], contact["dst_lo"], contact["vlan"])
            proxy_slot = find(host_buckets, proxy)
            if proxy_slot >= 0:
                hosts[proxy_slot]["proxy"] = 1

        destination_slot, new = claim(destination_buckets, destination_keys[i])
        destination = destinations[destination_slot]
        if new:
            destinations[destination_slot] = no_destination[0]
            destination["key"], destination["first_at"] = destination_keys[i], now
            if len(namings) and _goes_by_name(contact, namings[i]):
                for at in range(names.NAME_BYTES):
                    destination["name"][at] = namings[i]["name"][at]
        host_bit = _bit(host_keys[i], 64)
        destination["hosts"] |= host_bit

        key = keys[i]
        after_events = contact["source"] == of.FLOW and len(namings) and namings[i]["events"] > 0
        for is_pool in range(2):
            slot, new = claim(channel_buckets, key)
            channel = channels[slot]
            if new:
                channels[slot] = no_channel[0]
                channel["first"], channel["marks"] = contact["ts"], POOL * is_pool
                channel["reviewed_at"] = now
                if not is_pool:
                    _count_channel(host, contact, uses[contact["dst_port"]])
            elif channel["marks"] & ~contact["marks"] & of.ANSWERED:
                break  # retries during an outage would blur the rhythm of a channel that works
            channel["host"], channel["destination"] = host_slot, destination_slot
            channel["host_key"], channel["destination_key"] = host_keys[i], destination_keys[i]
            channel["destinations"] |= _bit(destination_keys[i], 32)
            # A connection's first row, handshake or request has checked in for it already.
            if not (contact["marks"] & of.UPDATE or (after_events and channel["events"])):
                check_in(channel, contact["began"])
            _add(channel, contact)
            is_due = contact["duration"] >= max(LEAST_LONG, 0.5 * channel["longest"])
            if channel["check_ins"] >= LEAST_CHECK_INS:
                is_due |= _review_rhythm(channel, now, gaps)
            is_due = is_due and not _is_commonplace(channel, destination, uses[contact["dst_port"]])
            is_due |= note_upload(channel, destination, host, now)

            worth = _worth(now, _use(channel))
            set_worth(channel_buckets, slot, worth)
            if not is_pool:
                is_shared = destination["hosts"] != host_bit
                set_worth(destination_buckets, destination_slot, worth + DAY * is_shared)
            if is_due:
                causes[due], due_channels[due] = i, channels[slot]
                due_destinations[due] = destinations[destination_slot]
                due_hosts[due], due_sites[due] = hosts[host_slot], site[0]
                due += 1
            if contact["source"] != of.FLOW or not _joins_pool(channel):
                break
            half_doublings = np.uint64(2 * log2p(channel["size"]))
            key = mix(host_keys[i], half_doublings << np.uint64(16) | contact["dst_port"])
    return due


@inner
def _count_channel(host: np.void, contact: np.void, use: int) -> None:
    left = fade(contact["clock"] - host["faded_at"], DAY) if host["faded_at"] else np.float32(0)
    outside = not contact["marks"] & of.INSIDE
    resolved = contact["marks"] & names.RESOLVED != 0
    is_service = use == ports.SERVICE or contact["dst_port"] >= ports.FIRST_DYNAMIC
    host["faded_at"] = contact["clock"]
    host["outside"] = host["outside"] * left + outside
    host["resolved"] = host["resolved"] * left + (outside and resolved)
    host["peers"] = host["peers"] * left + (outside and use == ports.ODD and not resolved)
    host["inside"] = host["inside"] * left + (of.stays_inside(contact["marks"]) and not is_service)


@inner
def _add(channel: np.void, contact: np.void) -> None:
    channel["first"] = min(channel["first"], contact["ts"])
    channel["last"] = contact["ts"] + contact["duration"]
    channel["dst_hi"], channel["dst_lo"] = contact["dst_hi"], contact["dst_lo"]
    channel["dst_port"], channel["proto"] = contact["dst_port"], contact["proto"]
    channel["marks"] |= contact["marks"]
    add_sizes(channel, contact)


@inner
def _use(channel: np.void) -> Number:
    """An upload or a long connection is worth as much as many check-ins."""
    bulk = channel["most_sent"] / LEAST_UPLOAD + channel["longest"] / LEAST_LONG
    return channel["check_ins"] + bulk


@inner
def _review_rhythm(channel: np.void, now: float, gaps: np.ndarray) -> bool:
    """Measure the rhythm if it is time to. True if the channel should be scored now."""
    check_ins = channel["check_ins"]
    new = check_ins - channel["measured"]
    if not new:
        return False
    overdue = now - channel["reviewed_at"] >= _REVIEW_EVERY
    if not overdue and new < min(_REVIEW_GROWTH * check_ins, KEPT):
        return False
    measure_rhythm(channel, gaps)
    if not overdue and check_ins >= _YOUNG:
        return False
    channel["reviewed_at"] = now
    has_timer = channel["steady"] >= _LEAST_STEADY and channel["beats"] >= _LEAST_BEATS
    return has_timer or channel["marks"] & _TELLING != 0


@inner
def _is_commonplace(channel: np.void, destination: np.void, use: int) -> bool:
    """Most of a site's traffic: many hosts use it, on an ordinary port and in an ordinary way."""
    if use == ports.ODD or channel["marks"] & (_TELLING | names.POSTED | names.SCRIPTED):
        return False
    hosts = destination["hosts"]
    for _ in range(_MANY_HOSTS - 1):
        hosts &= hosts - np.uint64(1)  # clears one bit
    return hosts != 0


@inner
def _joins_pool(channel: np.void) -> bool:
    """An implant that picks one of many addresses each time keeps its rhythm only over them all."""
    return (
        channel["flows"] >= _POOLED_FROM
        and channel["same_size"] > _POOLED_SAME_SIZE
        and channel["marks"] & (_NOT_POOLED | of.ANSWERED) == of.ANSWERED
    )
