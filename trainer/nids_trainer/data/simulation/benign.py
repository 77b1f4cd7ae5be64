"""Ordinary traffic, with the weight on what looks like an attack and is not."""

from __future__ import annotations

import numpy as np

from nids_plugin.features.own import DIRECTORY_PORTS
from nids_plugin.flows import ICMP, STATE, UDP, V4_PREFIX
from nids_trainer.data.simulation import lookalikes
from nids_trainer.data.simulation.automation import (
    backend,
    check_in,
    fleet,
    heartbeat,
    monitor,
    poller,
)
from nids_trainer.data.simulation.draw import ENDS, Draw, Party, again, join


def _varied(d: Draw, rows: np.ndarray, least: float = 0.25) -> np.ndarray:
    """Conversations whose size depends on what was asked for."""
    n, spread = len(rows), d.rng.uniform(least, 2.0)
    tls = np.isin(rows["dst_port"], (443, 8443, 22, 993))
    sent = d.around(d.between(100, 4000), spread * d.rng.uniform(0.05, 0.7), n) + 500 * tls
    received = d.around(d.between(200, 60_000), spread, n) + d.pick(150, 3000, 5000) * tls
    duration = d.around(d.between(0.003, 100), d.rng.uniform(0.2, 2), n).clip(0, 3000)
    ends = (d.pick("SF", "SF", "SF", "RSTO", "RSTR"), *ENDS)
    return d.talk(
        rows, sent, received, duration, 1 + 2 * tls + d.rng.poisson(d.between(0.1, 6), n), ends
    )


def _lookups(d: Draw, rows: np.ndarray, lost: float) -> np.ndarray:
    n = len(rows)
    names = d.popular(d.rng.integers(52, 110, d.count(3, 300)), n)
    replies = (names + d.around(60, 0.8, n)) * ~d.some(n, lost)
    wait = d.around(d.between(2e-4, 0.1), d.rng.uniform(0.3, 1.5), n)
    return d.datagrams(rows, names, replies, wait, d.pick(1, 1, 2, d.rng.integers(1, 4, n)))


def browsing(d: Draw) -> np.ndarray:
    """One person's page loads, or a NAT gateway's or a proxy's; at times with the line down."""
    pages, src = d.count(4, 250), d.host(d.chance(0.9))
    starts = d.irregular(pages, d.between(0.02, 400))
    ts = np.repeat(starts, d.between(1, d.pick(15, 40, 90), pages).astype(int))
    n = len(ts)
    ts = ts + d.rng.exponential(d.between(0.05, 3), n)
    servers = np.repeat(
        d.popular(d.hosts(d.count(10, 2000), False), n), d.rng.geometric(d.pick(0.25, 0.6, 1), n)
    )[:n]
    ports = np.where(servers % 100 < d.pick(0, 5, 30, 95), 80, 443)
    if d.chance(0.1):
        servers, ports = np.full(n, d.host(True)), np.full(n, d.pick(3128, 8080, 8888))
    rows = _varied(d, d.flows(ts, src, servers, ports), 0.8)
    unused = d.some(n, d.pick(0, 0.05, 0.3))  # opened ahead of need
    rows[unused] = d.talk(
        rows[unused], d.pick(0, 600), d.pick(0, 4000), d.between(0.05, 60), 0, ENDS
    )
    quic = (servers % 7 < d.pick(0, 0, 3)) & (ports == 443)
    rows["proto"][quic], rows["state"][quic] = UDP, STATE["SF"]
    down = servers % 50 < d.pick(0, 1, 5)
    if d.chance(0.12):
        down |= ts > d.rng.choice(ts)
    asked = d.some(n, d.pick(0, 0.5, 1))
    names = _lookups(d, d.flows(ts[asked] - 0.03, src, d.host(d.chance(0.7)), 53), 0.01)
    pings = d.flows(ts[:0], src, src, 8)
    if d.chance(0.1):  # a proxy that measures the way to each server
        first = np.unique(servers, return_index=True)[1]
        pings = d.flows(ts[first] + d.between(0.01, 3), src, servers[first], 8)
        size = d.between(40, 100)
        echoes = size * (servers[first] % 10 < d.pick(3, 6, 9))
        pings = d.datagrams(pings, size, echoes, 0.03, proto=ICMP)
    return join(d.failing(rows, down), names, pings)


def visits(d: Draw, n: int, port: int) -> np.ndarray:
    """People who use one server."""
    clients = d.popular(d.hosts(d.count(10, 1000), d.chance(0.3)), n)
    return _varied(d, d.flows(d.irregular(n, 1), clients, d.host(True), port), 0.6)


def bulk_client(d: Draw) -> np.ndarray:
    """Updates, a sync, a crawler, automation over SSH, or a program and its database."""
    n, port = d.lasting(), d.port("web", "web", "tls", "tls", "login", "database", "upkeep", "odd")
    local = d.chance(0.4 if port in (80, 443) else 0.85)
    servers = d.popular(d.hosts(d.pick(1, 1, 1, 4, 40), local), n)
    rows = _varied(
        d, d.flows(d.any_pace(n, d.between(0.004, 200)), d.host(d.chance(0.9)), servers, port)
    )
    if port in (443, 8443) and d.chance(0.5):  # an API: the handshake outweighs each call
        sent, received = (
            d.around(d.between(600, 3000), d.between(0.01, 0.3), n),
            d.between(300, 9000),
        )
        wait = d.around(d.between(0.02, 20), 0.5, n)
        rows = d.talk(rows, sent, d.around(received, d.between(0.005, 0.3), n), wait, 3, ENDS)
    return d.failing(rows, d.some(n, d.pick(0, 0, 0.02)))


def dns(d: Draw) -> np.ndarray:
    """A heavy client, or a resolver that asks the world. Some sensors never see the answers."""
    n, recursive = d.lasting(60), d.chance(0.3)
    pool = (
        d.hosts(d.count(30, 2000), False)
        if recursive
        else d.hosts(d.pick(1, 1, 2, 4), d.chance(0.6))
    )
    ts = d.irregular(n, d.between(0.002, 60))
    rows = d.flows(ts, d.host(d.chance(0.9)), d.popular(pool, n), 53)
    return _lookups(d, rows, d.pick(0, 0.02, 0.1, 0.3) if recursive else d.pick(0, 0, 0.05, 1))


def server(d: Draw) -> np.ndarray:
    """Many clients of one service, which may go down under them."""
    n, inside = d.count(100, 6000), d.chance(0.5)
    port = d.port("web", "tls", "tls", "dns", "dns", "upkeep", "login", "odd")
    port = 123 if d.chance(0.1) else port
    clients = d.popular(d.hosts(d.count(5, 10_000), inside), n)
    if d.chance(0.6 if port == 123 else 0.15):  # so well known that no client comes twice
        clients = d.hosts(n, inside)
    gap = d.between(3e-4, 20)
    rows = d.flows(np.cumsum(d.rng.exponential(gap, n)), clients, d.host(d.chance(0.75)), port)
    if port in (53, 853):
        rows = _lookups(d, rows, d.pick(0, 0.02, 1 if inside else 0.1))
    elif port in (123, 161, 1812, 3478, 5060):
        rows = d.datagrams(rows, 76, 76, d.around(1e-3, 0.5, n))
    else:
        rows = _varied(d, rows)
    down = d.chance(0.25) and gap > (0.02 if inside else 0.3)
    return d.failing(rows, rows["ts"] > d.rng.choice(rows["ts"]) if down else d.some(n, 0.01))


def campus(d: Draw) -> np.ndarray:
    """Thousands of hosts that share a resolver and the same few popular sites."""
    n = d.count(2000, 12_000)
    hosts, sites = d.hosts(d.count(30, 5000), True), d.hosts(d.count(5, 1000), False)
    ts = np.cumsum(d.rng.exponential(d.between(2e-4, 0.1), n))
    rows = d.flows(ts, d.rng.choice(hosts, n), d.popular(sites, n), d.pick(443, 443, 443, 80))
    asks = d.some(n, d.rng.uniform(0.1, 0.6))
    names = rows[asks]
    names["dst_lo"], names["dst_port"] = d.host(d.chance(0.7)), 53
    visits = _varied(d, rows[~asks], 0.6)
    return join(d.failing(visits, d.some(len(visits), d.pick(0, 0.01))), _lookups(d, names, 0.005))


def dead_server(d: Draw) -> np.ndarray:
    """A client whose server is gone or blocked. Out on odd ports, it backs off or gives up."""
    local, n = d.chance(0.5), d.lasting()
    only_inside = ["login", "database", "industrial"] * local
    kind = d.pick("web", "tls", "tls", "upkeep", "dns", "odd", *only_inside)
    ts = d.pick(d.steady, d.steady, d.any_pace)(n, d.between(0.1, 300))
    if kind == "odd" and not local:
        backing_off = np.minimum(1.7 ** np.arange(min(n, 60)), d.between(300, 3600))
        ts = d.pick(ts[:4], np.cumsum(backing_off))
    servers = d.rng.choice(d.hosts(d.pick(1, 1, 1, 2, 6), local), len(ts))
    return d.dial(d.flows(ts, d.host(d.chance(0.93)), servers, d.port(kind)), d.chance(0.4))


def intranet(d: Draw) -> np.ndarray:
    """File shares, databases and remote management: a few kinds of call, each always alike."""
    n, kinds = d.lasting(), d.pick(1, 2, 3, 5, 12)
    clients = d.popular(d.hosts(d.pick(1, 1, 5, 40), True), n)
    servers = d.popular(d.hosts(d.pick(1, 1, 3, 30), True), n)
    ts = d.irregular(n, d.between(60 if kinds == 1 else 0.05, 900))
    port = d.port("login", "login", "database", "upkeep", "odd", "web")
    port = d.pick(*DIRECTORY_PORTS) if d.chance(0.2) else port
    rows = d.flows(ts, clients, servers, port)
    call, spread = d.rng.integers(kinds, size=n), d.pick(0, 0.02, 0.1)
    sent, received = (d.around(d.between(100, 12_000, kinds)[call], spread, n) for _ in range(2))
    wait = d.around(d.between(0.002, 30, kinds)[call], 0.4, n)
    ends = (d.pick("SF", "SF", "RSTO", "RSTR"), "SF")
    return d.talk(rows, sent, received, wait, d.rng.integers(1, 12, kinds)[call], ends)


def backscatter(d: Draw) -> np.ndarray:
    """A host that tells many strangers that a port is closed."""
    n = d.lasting()
    strangers = d.popular(d.hosts(d.count(10, 2000), d.chance(0.2)), n)
    rows = d.flows(d.irregular(n, d.between(0.05, 200)), d.host(True), strangers, d.pick(3, 3, 11))
    return d.datagrams(rows, d.rng.integers(56, d.pick(57, 120, 577), n), 0, 0, proto=ICMP)


def chatter(d: Draw) -> np.ndarray:
    """Discovery by multicast and broadcast, its replies, and one-way feeds such as syslog."""
    n, kind = d.lasting(), d.pick("group", "group", "replies", "feed", "icmp")
    ts = d.pick(d.steady, d.irregular, d.any_pace)(
        n, d.between(0.01 if kind == "feed" else 0.1, 600)
    )
    senders = d.popular(d.hosts(d.pick(1, 1, 5, 60), True), n)
    sizes = d.around(d.between(50, 600), d.pick(0, 0.05, 0.4), n)
    packets = d.pick(1, 1, 3, d.rng.geometric(0.2, n))
    dst = d.host(kind != "icmp" or d.chance(0.5))
    if kind == "group" or (kind == "icmp" and d.chance(0.5)):
        dst = np.uint64(V4_PREFIX + d.pick(0xE00000FB, 0xEFFFFFFA, 0xFFFFFFFF, 0x0A0000FF))
    rows = d.flows(ts, senders, dst, d.port("discovery", "upkeep", "odd"))
    if kind == "replies":
        rows["dst_port"], rows["src_port"] = rows["src_port"], d.pick(137, 1900, 3702, 5353)
    if kind == "icmp":
        rows["dst_port"] = d.pick(3, 3, 11, 135)
    return d.datagrams(rows, sizes, 0, d.around(2, 1, n), packets, ICMP if kind == "icmp" else UDP)


def peer_to_peer(d: Draw) -> np.ndarray:
    """Many peers on their own ports, half of them gone; and the same coming in."""
    n, own = d.lasting(100), d.host(d.chance(0.9))
    peers = d.popular(d.hosts(d.count(n / 4, 4 * n), False), n)
    ports = np.where(peers % 10 < d.pick(0, 2, 6), d.port("odd"), 1024 + peers // 10 % 64000)
    rows = d.flows(d.irregular(n, d.between(0.01, 10)), own, peers, ports)
    udp = d.some(n, d.pick(0, 0.5, 0.9, 1))
    rows = _varied(d, rows, 1.0)
    sizes = 28 + d.around(d.between(30, 170), d.between(0.1, 0.6), 2 * udp.sum()).reshape(2, -1)
    rows[udp] = d.datagrams(rows[udp], sizes[0], 2 * sizes[1], 0.2, d.rng.geometric(0.6, udp.sum()))
    inbound = d.some(n, d.pick(0, 0.2, 0.6))
    rows["src_lo"][inbound], rows["dst_lo"][inbound] = peers[inbound], own
    rows["dst_port"][inbound] = d.port("odd")
    return d.failing(rows, (peers // 7 % 100 < d.rng.uniform(20, 70)) & ~inbound)


def many_ports(d: Draw) -> np.ndarray:
    """Passive FTP, calls and traceroute: a new port for every flow between two hosts."""
    src, dst = d.host(d.chance(0.8)), d.host(d.chance(0.4))
    if d.chance(0.3):
        n = d.count(10, 60)
        rows = d.flows(d.irregular(n, d.between(0.002, 1)), src, dst, 33434 + np.arange(n))
        return d.datagrams(rows, d.pick(52, 60), 0, 0)
    n = d.lasting()
    rows = _varied(
        d, d.flows(d.irregular(n, d.between(0.01, 60)), src, dst, d.rng.integers(1024, 65536, n))
    )
    if d.chance(0.3):
        rows["proto"], rows["state"] = UDP, STATE["SF"]
    return rows


def restart(d: Draw) -> np.ndarray:
    """Open connections that a stopping sensor logs all at once, and then sees from mid-stream."""
    n, pool = d.lasting(), d.chance(0.5)
    port = d.port("tls", "tls", "web", "upkeep", "login", "database", "odd")
    clients = d.popular(d.hosts(d.pick(1, 1, 10, 300), d.chance(0.8)), n)
    servers = d.popular(d.hosts(d.pick(1, 1, 10, 200), d.chance(0.6)), n)
    ts = d.irregular(n, d.between(0.002, 1) if pool else d.between(0.05, 30))
    rows = _varied(d, d.flows(ts, clients, servers, port))
    rows["dst_bytes"] += 600
    rows["duration"] = (ts[-1] - ts + d.between(0.1, 900)) * d.pick(1, d.rng.random(n))
    rows["state"] = STATE["S1"]
    rows = again(rows, [ts[-1] + 900] * d.chance(0.5))
    rows["state"][n:] = STATE["OTH"]
    return rows


def keep_alives(d: Draw) -> np.ndarray:
    """A server probes idle connections whose start the sensor missed, so it seems the client."""
    n, packets = d.lasting(), d.rng.geometric(d.pick(0.4, 0.9))
    ports = d.rng.integers(32768, 60_000) + d.rng.integers(0, d.pick(n, 5000), n)
    clients = d.popular(d.hosts(d.pick(1, 1, 30), d.chance(0.8)), n)
    rows = d.flows(d.any_pace(n, d.between(0.3, 60)), d.host(d.chance(0.8)), clients, ports)
    rows = d.knock(rows, True, d.pick(41, 52), packets, ("OTH", d.pick("OTH", "RSTRH")))
    rows["dst_packets"] += d.some(n, d.pick(0, 0.8))
    rows["dst_bytes"] = 40 * rows["dst_packets"]
    rows["duration"] += d.pick(0, d.between(1, 60)) * d.rng.random(n) * (rows["dst_packets"] > 1)
    return rows


def noise(d: Draw) -> np.ndarray:
    """The Internet's stray packets: each sender tries once or twice, and is no incident."""
    n, common = d.count(50, 600), [d.port("login", "web", "odd") for _ in range(d.pick(1, 3, 12))]
    ports = d.rng.integers(1, 65536, n)
    ports = np.where(d.some(n, d.pick(0.2, 0.7, 1)), d.rng.choice(common, n), ports)
    targets = d.rng.choice(d.hosts(d.pick(1, 1, 20), d.chance(0.5)), n)
    rows = d.flows(
        np.cumsum(d.rng.exponential(d.between(0.2, 60), n)), d.hosts(n, False), targets, ports
    )
    return d.knock(rows, d.chance(0.4), d.pick(40, 44, 60))


# With how often each is drawn.
BENIGN: dict[Party, float] = {
    browsing: 3, bulk_client: 4, dns: 2, server: 3, poller: 5, check_in: 5, dead_server: 3,
    chatter: 2, peer_to_peer: 1, many_ports: 1, restart: 2, noise: 1, intranet: 2,
    backscatter: 0.5, campus: 0.5, keep_alives: 0.5, heartbeat: 2.5, monitor: 3.5, backend: 2.5,
    fleet: 1.5, lookalikes.lossy_resolver: 1.2, lookalikes.peer_node: 1.5,
    lookalikes.scripted_logins: 2.5, lookalikes.outage: 1.5, lookalikes.targets_down: 1.2,
}  # fmt: skip
