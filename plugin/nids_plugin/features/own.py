"""The columns that one flow gives by itself: each declared here, and worked out below."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nids_plugin.features.column import BYTES, COUNT, FLAG, SECONDS, Column, log2p
from nids_plugin.features.facts import (
    COMPLETE,
    FIRST_HIGH_PORT,
    OPEN,
    PORT_MASK,
    REFUSED,
    RESET,
    UNANSWERED,
    has_failed,
)
from nids_plugin.flows import ICMP, ICMP6, LOCAL, SERVICE, STATE, TCP, UDP
from nids_plugin.kernels import kernel
from nids_plugin.phrases import count, size, span

# Kinds of service, by the responder's port. A port's number itself says little on another network.
SERVICES = {
    "login": (21, 22, 23, 110, 139, 143, 445, 2222, 2323, 3389, 5900, 5985),
    "database": (1433, 1521, 3306, 5432, 6379, 9200, 11211, 27017),
    "web": (80, 8000, 8008, 8080, 8081, 8888),
    "tls": (443, 8443),
    "dns": (53, 853),
    "upkeep": (
        25, 67, 68, 88, 123, 161, 162, 389, 465, 514, 546, 547, 587, 636, 993, 995, 1812, 1883,
        3478, 5060, 5222, 5223, 5228, 8883, 9100, 10050, 10051,
    ),
    "industrial": (102, 502, 1911, 2404, 4840, 9600, 20000, 44818, 47808),
    "discovery": (137, 138, 427, 1900, 3702, 5351, 5353, 5355),
}  # fmt: skip
LOGIN, DATABASE, WEB, TLS, DNS, UPKEEP, INDUSTRIAL, DISCOVERY = range(len(SERVICES))
NO_SERVICE = -1
_SERVICE_OF_PORT = np.full(PORT_MASK + 1, NO_SERVICE, np.int8)
for _kind, _ports in enumerate(SERVICES.values()):
    _SERVICE_OF_PORT[list(_ports)] = _kind

# The same kinds, by the protocol that the sensor recognised. Directories take logins too.
PROTOCOLS = {
    "login": ("ssh", "ftp", "smb", "rdp", "imap", "pop3", "telnet", "vnc", "kerberos", "ldap"),
    "database": ("mysql", "postgresql", "redis"),
    "web": ("http",),
    "tls": ("tls", "quic"),
}
DIRECTORY_PORTS = (88, 389)
_KERBEROS, _LDAP = DIRECTORY_PORTS
_SERVICE_OF_PROTOCOL = np.full(256, NO_SERVICE, np.int8)
for _name, _protocols in PROTOCOLS.items():
    _SERVICE_OF_PROTOCOL[[SERVICE[name] for name in _protocols]] = list(SERVICES).index(_name)

# Larger values read the same, so that no outlier decides.
MOST_SECONDS, MOST_PACKETS, MOST_BYTES, MOST_PACKET_SIZE = 4096.0, 4096, 2.0**22, 1500
_SMALLEST_PACKET = 46  # Suricata counts Ethernet's padding, and Zeek does not
_BARE_PACKET = 64  # headers alone
_S0, _REJ = STATE["S0"], STATE["REJ"]


def _flag(name: str, meaning: str, words: str | None = None) -> Column:
    """A 0 is seldom worth a reader's time."""
    said = meaning if words is None else words
    return Column(name, FLAG, meaning, lambda is_set: said if is_set else "")


def _packets(way: str) -> Callable[[float], str]:
    return lambda packets: f"{count(packets, 'packet')} {way} a flow" if packets else "no answer"


def _bytes(template: str) -> Callable[[float], str]:
    def wording(amount: float) -> str:
        if not amount:
            return "no answer"
        if amount <= _BARE_PACKET:
            return "packets that carry no data"
        return template.format(size(amount))

    return wording


OWN_COLUMNS = (
    Column("duration", SECONDS, "How long it lasted", lambda time: f"flows of {span(time)}"),
    Column("src_packets", COUNT, "Packets from the source", _packets("sent")),
    Column("dst_packets", COUNT, "Packets from the target", _packets("received")),
    Column("src_bytes", BYTES, "IP bytes from the source", _bytes("{} sent a flow")),
    Column("dst_bytes", BYTES, "IP bytes from the target", _bytes("{} received a flow")),
    Column("src_packet_size", BYTES, "The source's mean packet", _bytes("{} a packet sent")),
    Column("dst_packet_size", BYTES, "The target's mean packet", _bytes("{} a packet received")),
    _flag("tcp", "TCP", ""),  # a notice has a column for the protocol
    _flag("udp", "UDP", ""),
    _flag("icmp", "ICMP", ""),
    _flag("stray", "TCP packets without a handshake"),
    _flag("reply_only", "replies that nobody asked for"),
    _flag("to_group", "sent to a group address"),
    _flag("src_local", "the source is local"),
    _flag("dst_local", "the target is local"),
    _flag("high_port", "a port above 1023"),
    _flag("unanswered", "no answer"),
    _flag("refused", "refused"),
    _flag("complete", "completed connections"),
    _flag("reset", "connections ended by a reset"),
    _flag("open", "connections left open"),
    _flag("login_port", "a login port"),
    _flag("database_port", "a database port"),
    _flag("web_port", "a web port"),
    _flag("tls_port", "a TLS port"),
    _flag("dns_port", "a DNS port"),
    _flag("upkeep_port", "an infrastructure port"),
    _flag("industrial_port", "an industrial port"),
    _flag("discovery_port", "a discovery port"),
    # By the protocol that the sensor saw, where it says; else by the port.
    _flag("login_service", "a service that takes logins"),
    _flag("database_service", "a database"),
    _flag("web_service", "a web service"),
    _flag("tls_service", "a service behind TLS"),
)


@kernel(inline="always")
def _is_to_a_group(row: np.void) -> bool:
    """Multicast, or the broadcast address of a small local network."""
    if row["dst_hi"]:
        return row["dst_hi"] >> np.uint64(56) == 0xFF  # ff00::/8
    address = row["dst_lo"] & np.uint64(0xFFFFFFFF)
    if address >> np.uint64(28) == 0xE or address == 0xFFFFFFFF:  # 224.0.0.0/4
        return True
    return row["proto"] == UDP and row["dst_local"] == LOCAL and address & np.uint64(255) == 255


@kernel(error_model="numpy")
def fill_own_columns(rows: np.ndarray, all_facts: np.ndarray, columns: np.ndarray) -> None:
    """Write each flow's OWN_COLUMNS into its record of `columns`."""
    for i in range(len(rows)):
        row, facts, out = rows[i], all_facts[i], columns[i]
        sent = max(row["src_bytes"], _SMALLEST_PACKET * row["src_packets"])
        received = max(row["dst_bytes"], _SMALLEST_PACKET * row["dst_packets"])
        out["duration"] = log2p(min(row["duration"], MOST_SECONDS) * 1000)
        out["src_packets"] = log2p(min(row["src_packets"], MOST_PACKETS))
        out["dst_packets"] = log2p(min(row["dst_packets"], MOST_PACKETS))
        out["src_bytes"] = log2p(min(sent, MOST_BYTES))
        out["dst_bytes"] = log2p(min(received, MOST_BYTES))
        out["src_packet_size"] = log2p(min(sent / max(row["src_packets"], 1), MOST_PACKET_SIZE))
        out["dst_packet_size"] = log2p(min(received / max(row["dst_packets"], 1), MOST_PACKET_SIZE))

        proto = row["proto"]
        out["tcp"] = proto == TCP
        out["udp"] = proto == UDP
        out["icmp"] = proto in (ICMP, ICMP6)
        out["stray"] = proto == TCP and has_failed(facts) and row["state"] not in (_S0, _REJ)
        out["reply_only"] = facts["reply_only"]
        out["to_group"] = _is_to_a_group(row)
        out["src_local"] = row["src_local"] == LOCAL
        out["dst_local"] = row["dst_local"] == LOCAL

        out["unanswered"] = facts["outcome"] == UNANSWERED
        out["refused"] = facts["outcome"] == REFUSED
        out["complete"] = facts["outcome"] == COMPLETE
        out["reset"] = facts["outcome"] == RESET
        out["open"] = facts["outcome"] == OPEN

        has_port = proto in (TCP, UDP)
        service = _SERVICE_OF_PORT[row["dst_port"]] if has_port else NO_SERVICE
        out["high_port"] = has_port and row["dst_port"] >= FIRST_HIGH_PORT
        out["login_port"] = service == LOGIN
        out["database_port"] = service == DATABASE
        out["web_port"] = service == WEB
        out["tls_port"] = service == TLS
        out["dns_port"] = service == DNS
        out["upkeep_port"] = service == UPKEEP
        out["industrial_port"] = service == INDUSTRIAL
        out["discovery_port"] = service == DISCOVERY

        if has_port and row["dst_port"] in (_KERBEROS, _LDAP):
            service = LOGIN
        seen = _SERVICE_OF_PROTOCOL[row["service"]]
        if seen != NO_SERVICE and not (seen == TLS and service != NO_SERVICE):  # as RDP in TLS
            service = seen
        out["login_service"] = service == LOGIN
        out["database_service"] = service == DATABASE
        out["web_service"] = service == WEB
        out["tls_service"] = service == TLS
