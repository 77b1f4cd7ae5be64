"""The flow table: what every reader returns, whatever the sensor."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from nids_plugin import arrays
from nids_plugin.events import Events

ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58

# Zeek's conn_state values. Other sensors' states are translated into these.
CONN_STATES = (
    "OTH", "S0", "S1", "S2", "S3", "SF", "REJ", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR",
)  # fmt: skip
STATE = {name: code for code, name in enumerate(CONN_STATES)}

# The protocol that the sensor itself recognised in a flow, whatever its port, by Zeek's name for
# it (but tls for ssl). Saved state and models hold the codes, so new services go at the end.
SERVICES = (
    "", "other", "ssh", "http", "tls", "dns", "ftp", "ftp_data", "smb", "rdp", "smtp", "kerberos",
    "dce_rpc", "ntp", "quic", "mysql", "postgresql", "redis", "ldap", "dhcp", "snmp", "syslog",
    "sip", "irc", "imap", "pop3", "telnet", "vnc", "socks", "mqtt", "modbus", "dnp3", "nfs",
    "tftp", "radius", "xmpp", "dtls", "ike", "bittorrent",
)  # fmt: skip
SERVICE = {name: code for code, name in enumerate(SERVICES)}
NO_SERVICE, OTHER_SERVICE = SERVICE[""], SERVICE["other"]

# Whether an address is on the site's own network, as far as the log says.
UNSTATED, REMOTE, LOCAL = 0, 1, 2

# An address is two 64-bit halves. IPv4 is mapped into IPv6 (::ffff:a.b.c.d).
V4_PREFIX = 0xFFFF << 32

# One flow as Zeek would log it: src is the originator. Unset numbers are 0.
ROW = np.dtype(
    [
        ("ts", "f8"),  # start, in seconds since 1970
        ("duration", "f8"),
        ("src_hi", "u8"),
        ("src_lo", "u8"),
        ("dst_hi", "u8"),
        ("dst_lo", "u8"),
        ("src_packets", "f4"),
        ("src_bytes", "f4"),  # IP bytes, headers included
        ("dst_packets", "f4"),
        ("dst_bytes", "f4"),
        ("src_port", "u2"),  # for ICMP, the type
        ("dst_port", "u2"),
        ("proto", "u1"),  # IP protocol number; 0 if unknown
        ("state", "u1"),  # index into CONN_STATES
        ("src_local", "u1"),  # UNSTATED, REMOTE or LOCAL
        ("dst_local", "u1"),
        ("bad_checksum", "u1"),  # 1 if the sensor dropped packets of this flow for their checksum
        ("service", "u1"),  # index into SERVICES
        ("vlan", "u2"),  # the innermost tag; 0 for none
        # A connection that lasts can have several rows, each with its totals so far.
        ("open", "u1"),  # 1 if it had not ended when this row was written
        ("update", "u1"),  # 1 if the stream has had a row of it before: this is no new flow
    ],
    align=True,
)


@dataclass(frozen=True)
class Flows:
    """A batch of flows, in the order that the sensor wrote them, and the events among them.

    Its length counts the flows alone, so a batch of length 0 may still hold events.
    """

    rows: np.ndarray  # of ROW
    uid: pa.Array  # strings, never null
    # Only from flow.log: one float64 column per CICFlowMeter name.
    measures: dict[str, np.ndarray] = field(default_factory=dict)
    # Only where the trainer asks for it: lower-case strings, never null.
    label: pa.Array | None = None
    # In the stream's order: an event at position p comes just before flow p. None if there is none.
    events: Events | None = None

    @staticmethod
    def of_events(events: Events) -> Flows:
        """A batch with no flows."""
        return Flows(np.zeros(0, ROW), arrays.blanks(0), events=events.placed(0))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Flows:
        """Some flows, each with the events before it. The last one also has those after it."""
        measures = {name: column[part] for name, column in self.measures.items()}
        label = None if self.label is None else self.label[part]
        return Flows(self.rows[part], self.uid[part], measures, label, self._events_of(part))

    def _events_of(self, part: slice) -> Events | None:
        if self.events is None:
            return None
        places = max(len(self), 1)  # with no flows, the events go where the first flow would
        start, stop, _ = part.indices(places)
        position = self.events.rows["position"]
        first, end = np.searchsorted(position, np.array([start, stop], position.dtype))
        if stop == places:
            end = len(position)
        if start >= stop or first == end:
            return None
        return self.events[first:end].placed(position[first:end] - start)

    def take(self, index: np.ndarray) -> Flows:
        """The flows at the given places, without the events."""
        measures = {name: column[index] for name, column in self.measures.items()}
        label = None if self.label is None else arrays.take(self.label, index)
        return Flows(self.rows.take(index), arrays.take(self.uid, index), measures, label)

    def with_events(self, events: Events) -> Flows:
        """These flows with these events, each before the first flow that ended at or after it."""
        if not len(events):
            return replace(self, events=None)
        events = events.take(np.argsort(events.rows["ts"], kind="stable"))
        ended = np.maximum.accumulate(self.rows["ts"] + self.rows["duration"])
        return replace(self, events=events.placed(np.searchsorted(ended, events.rows["ts"])))

    @property
    def profile(self) -> str:
        return "flow" if self.measures else "conn"

    @staticmethod
    def concat(batches: Sequence[Flows]) -> Flows:
        """Join one or more batches. Measures and labels are kept if all flows have them."""
        events, before = [], 0
        for batch in batches:
            if batch.events is not None:
                events.append(batch.events.placed(batch.events.rows["position"] + before))
            before += len(batch)
        batches = [batch for batch in batches if len(batch)] or batches[:1]
        measured = [name for name in batches[0].measures if all(b.measures for b in batches)]
        labels = [batch.label for batch in batches if batch.label is not None]
        return Flows(
            arrays.join_records([batch.rows for batch in batches]),
            pa.concat_arrays([batch.uid for batch in batches]),
            {name: np.concatenate([b.measures[name] for b in batches]) for name in measured},
            pa.concat_arrays(labels) if len(labels) == len(batches) else None,
            Events.concat(events) if events else None,
        )


def weave(parts: Sequence[tuple[Flows | Events, np.ndarray]]) -> Flows:
    """One batch, in the order of the number that comes with each flow and event. Ties keep theirs.

    Each part is in that order itself. Events that its flows already have are ignored.
    """
    flows = [(part, ranks) for part, ranks in parts if isinstance(part, Flows)]
    events = [(part, ranks) for part, ranks in parts if isinstance(part, Events) and len(part)]
    batch, flow_ranks = Flows(np.zeros(0, ROW), arrays.blanks(0)), np.zeros(0)
    if len(flows) == 1:  # in order already
        batch, flow_ranks = flows[0]
    elif flows:
        flow_ranks = np.concatenate([ranks for _, ranks in flows])
        order = np.argsort(flow_ranks, kind="stable")
        batch, flow_ranks = Flows.concat([part for part, _ in flows]).take(order), flow_ranks[order]
    if not events:
        return replace(batch, events=None)
    woven, event_ranks = events[0]
    if len(events) > 1:
        event_ranks = np.concatenate([ranks for _, ranks in events])
        order = np.argsort(event_ranks, kind="stable")
        woven, event_ranks = Events.concat([e for e, _ in events]).take(order), event_ranks[order]
    return replace(batch, events=woven.placed(np.searchsorted(flow_ranks, event_ranks)))


def address_halves(text: str) -> tuple[int, int]:
    """The two halves that the flow table keeps for an address."""
    address = ipaddress.ip_address(text)
    if address.version == 4:
        return 0, V4_PREFIX | int(address)
    return divmod(int(address), 1 << 64)


def address_text(hi: int, lo: int) -> str:
    """An address of the flow table, as Zeek prints it."""
    address = ipaddress.IPv6Address(int(hi) << 64 | int(lo))
    return str(address.ipv4_mapped or address)
