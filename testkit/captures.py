"""Small generated captures, for Zeek and Suricata to read from disk."""

from __future__ import annotations

import ipaddress
import random
import struct
from collections.abc import Iterable
from pathlib import Path

START = 1_700_000_000.0
SCANNER, VICTIM = "203.0.113.66", "192.168.1.20"
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32

Packet = tuple[float, bytes]  # its time, and its Ethernet frame
Endpoint = tuple[str, int]


def _checksum(data: bytes) -> bytes:
    words = struct.unpack(f"!{(len(data) + 1) // 2}H", data + b"\0" * (len(data) % 2))
    return struct.pack("!H", 0xFFFF - sum(words) % 0xFFFF)


def _frame(src: str, dst: str, proto: int, segment: bytes, checksum_at: int) -> bytes:
    """Ethernet and IP (version 4 or 6) around a TCP or UDP segment, with right checksums."""
    addresses = ipaddress.ip_address(src).packed + ipaddress.ip_address(dst).packed
    checksum = _checksum(addresses + struct.pack("!HH", proto, len(segment)) + segment)
    segment = segment[:checksum_at] + checksum + segment[checksum_at + 2 :]
    if ":" in src:
        kind, ip = 0x86DD, struct.pack("!IHBB", 6 << 28, len(segment), proto, 64) + addresses
    else:
        front = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(segment), 1, 0x4000, 64, proto)
        kind, ip = 0x0800, front + _checksum(front + addresses) + addresses
    return b"\2\0\0\0\0\2\2\0\0\0\0\1" + struct.pack("!H", kind) + ip + segment


def tcp(
    src: Endpoint,
    dst: Endpoint,
    flags: int,
    seq: int = 0,
    ack: int = 0,
    payload: bytes = b"",
    window: int = 64240,
) -> bytes:
    """One TCP frame."""
    header = struct.pack("!HHIIBBHHH", src[1], dst[1], seq, ack, 5 << 4, flags, window, 0, 0)
    return _frame(src[0], dst[0], 6, header + payload, 16)


def udp(src: Endpoint, dst: Endpoint, payload: bytes) -> bytes:
    """One UDP frame."""
    header = struct.pack("!HHHH", src[1], dst[1], 8 + len(payload), 0)
    return _frame(src[0], dst[0], 17, header + payload, 6)


def session(
    ts: float,
    client: Endpoint,
    server: Endpoint,
    exchanges: Iterable[tuple[int | bytes, int | bytes]] = ((300, 4000),),
    gap: float = 0.01,
) -> list[Packet]:
    """A whole TCP connection: handshake, (request, reply) as bytes or sizes, then a clean close."""
    ends, sent = (client, server), [1000, 5000]
    packets: list[Packet] = []

    def send(side: int, flags: int, data: bytes = b"") -> None:
        ack = sent[1 - side] if flags & ACK else 0
        frame = tcp(ends[side], ends[1 - side], flags, sent[side], ack, data)
        packets.append((ts + gap * len(packets), frame))
        sent[side] += len(data) + bool(flags & (SYN | FIN))

    send(0, SYN)
    send(1, SYN | ACK)
    send(0, ACK)
    for exchange in exchanges:
        for side, said in enumerate(exchange):
            data = b"x" * said if isinstance(said, int) else said
            for done in range(0, len(data), 1400):
                send(side, PSH | ACK, data[done : done + 1400])
            send(1 - side, ACK)
    send(0, FIN | ACK)
    send(1, FIN | ACK)
    send(0, ACK)
    return packets


def ordinary(n: int = 60, seed: int = 0, start: float = START, seconds: float = 60) -> list[Packet]:
    """`n` web sessions of a few local hosts."""
    rng = random.Random(seed)
    packets = []
    for i in range(n):
        client = (f"192.168.1.{rng.randint(100, 111)}", 40000 + i)
        server = (f"198.51.100.{rng.randint(1, 30)}", 443)
        sizes = [(rng.randint(200, 900), rng.randint(500, 9000)) for _ in range(rng.randint(1, 4))]
        ts = start + rng.uniform(0, seconds)
        packets += session(ts, client, server, sizes, rng.uniform(0.005, 0.08))
    return packets


def browsing(n: int = 40, start: float = START, seconds: float = 120) -> list[Packet]:
    """`n` visits, each of which is a DNS lookup, an HTTP request and the start of TLS."""
    packets = []
    for i in range(n):
        ts, name = start + i * seconds / n, f"site{i}.example.org".encode()
        host, site, resolver = (
            f"192.168.1.{100 + i % 8}",
            f"198.51.100.{1 + i % 200}",
            "192.168.1.1",
        )
        query, answer = _lookup(i, name, site)
        packets.append((ts, udp((host, 30000 + i), (resolver, 53), query)))
        packets.append((ts + 0.01, udp((resolver, 53), (host, 30000 + i), answer)))
        request = b"GET / HTTP/1.1\r\nHost: %s\r\n\r\n" % name
        reply = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
        packets += session(ts + 0.1, (host, 31000 + i), (site, 80), [(request, reply)])
        packets += session(ts + 0.5, (host, 32000 + i), (site, 443), [_hellos(name)])
    return packets


def _sized(width: int, data: bytes) -> bytes:
    return len(data).to_bytes(width, "big") + data


def _lookup(number: int, name: bytes, address: str) -> tuple[bytes, bytes]:
    question = b"".join(_sized(1, label) for label in name.split(b".")) + b"\0\0\1\0\1"
    record = struct.pack("!3HI", 0xC00C, 1, 1, 60) + _sized(2, ipaddress.ip_address(address).packed)
    return (
        struct.pack("!6H", number, 0x0100, 1, 0, 0, 0) + question,
        struct.pack("!6H", number, 0x8180, 1, 1, 0, 0) + question + record,
    )


def _hellos(name: bytes) -> tuple[bytes, bytes]:
    """TLS 1.2's first two messages."""
    start, cipher = b"\3\3" + bytes(range(32)) + b"\0", b"\xc0\x2f"
    server_name = b"\0\0" + _sized(2, _sized(2, b"\0" + _sized(2, name)))
    client = b"\1" + _sized(3, start + _sized(2, cipher) + b"\1\0" + _sized(2, server_name))
    server = b"\2" + _sized(3, start + cipher + b"\0")
    return b"\x16\3\3" + _sized(2, client), b"\x16\3\3" + _sized(2, server)


def scan(
    ports: int = 1000, src: str = SCANNER, dst: str = VICTIM, start: float = START + 20
) -> list[Packet]:
    """A SYN scan of closed ports, 200 a second, in shuffled order."""
    packets = []
    for i, port in enumerate(random.Random(0).sample(range(1, ports + 1), ports)):
        ts, prober, target = start + i / 200, (src, 54321), (dst, port)
        packets.append((ts, tcp(prober, target, SYN, 7000, window=1024)))
        packets.append((ts + 0.0004, tcp(target, prober, RST | ACK, 0, 7001, window=0)))
    return packets


def write_pcap(path: Path, *parts: Iterable[Packet]) -> Path:
    """Save the parts' packets in time order."""
    with path.open("wb") as out:
        out.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for ts, frame in sorted((p for part in parts for p in part), key=lambda p: p[0]):
            seconds, micros = divmod(round(ts * 1e6), 10**6)
            out.write(struct.pack("<IIII", seconds, micros, len(frame), len(frame)) + frame)
    return path
