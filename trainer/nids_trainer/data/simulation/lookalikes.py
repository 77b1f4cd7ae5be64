"""Ordinary traffic at a real border or in a real office that is easily taken for an attack."""

from __future__ import annotations

import numpy as np

from nids_plugin.flows import STATE, TCP
from nids_trainer.data.simulation.draw import Draw, join


def lossy_resolver(d: Draw) -> np.ndarray:
    """A resolver whose sensor drops packets, so that many answers seem unasked."""
    n = d.lasting(200)
    servers = d.popular(d.hosts(d.count(60, 3000), False), n)
    rows = d.flows(d.irregular(n, d.between(0.002, 1)), d.host(True), servers, 53)
    copies, names = d.pick(1, 1, 2), d.rng.integers(56, 120, n)
    rows = d.datagrams(rows, names, names + d.around(120, 0.9, n), d.around(0.03, 1, n), copies)
    if d.chance(0.25):  # or any host that dials many others
        rows["dst_port"], rows["proto"] = d.port("login", "web", "tls"), TCP
        rows["src_bytes"], rows["dst_bytes"] = 60 * copies, d.pick(40, 44, 60) * copies
    lost = d.rng.uniform(0.1, 0.6)
    for side, state in (("src", "SHR"), ("dst", "S0")):
        gone = d.some(n, lost) & (rows["state"] == STATE["SF"])
        for name in (f"{side}_packets", f"{side}_bytes", "duration"):
            rows[name][gone] = 0
        rows["state"][gone] = STATE[state]
    return rows[(rows["proto"] != TCP) | (rows["dst_packets"] > 0)]  # the rest would be a sweep


def peer_node(d: Draw) -> np.ndarray:
    """A node of a network with one port for all, which dials a long list of mostly dead peers."""
    n, own, port = d.lasting(200), d.host(True), d.port("odd")
    peers = d.rng.choice(d.hosts(d.count(n / 3, 10 * n), False), n)
    rows = d.flows(d.any_pace(n, d.between(0.02, 5)), own, peers, max(port, 1024))
    fate = peers // 3 % 100
    alive, refusing = fate < d.pick(1, 3, 10, 25), fate > d.pick(99, 90, 75)
    sent, received = d.around(d.between(300, 5000), 1.5, 2 * alive.sum()).reshape(2, -1)
    talks = d.talk(
        rows[alive], sent, received, d.around(5, 1.5, alive.sum()), 3, ("SF", "RSTO", "RSTR")
    )
    return join(talks, d.dial(rows[refusing], True), d.dial(rows[~alive & ~refusing], False))


def scripted_logins(d: Draw) -> np.ndarray:
    """Deployments, git and FTP clients: logins that work, and then move some data."""
    n, ftp = d.count(10, 400), d.chance(0.35)
    servers = d.rng.choice(d.hosts(d.pick(1, 1, 1, 3, 30), d.chance(0.6)), n)
    ts = d.any_pace(n, d.between(0.3, 120))
    rows = d.flows(ts, d.host(d.chance(0.85)), servers, 21 if ftp else 22)
    wait = d.around(d.between(0.15, 8), d.between(0.05, 0.8), n)
    spread = d.between(0.02, 1.0)
    if not ftp:
        handshake, sizes = d.between(2600, 4500, 2), d.between(700, 30_000, 2)
        sent, received = (handshake[i] + d.around(sizes[i], spread, n) for i in range(2))
        return d.talk(rows, sent, received, wait, d.count(6, 20))
    sent = d.around(d.between(70, 400), spread / 3, n)
    control = d.talk(rows.copy(), sent, sent * d.between(3, 8), wait, d.count(7, 16))
    rows["ts"] += wait / 2
    rows["dst_port"] = d.rng.integers(1024, 65536, n)
    return join(control, d.talk(rows, 0, d.around(d.between(200, 1e6), 1, n), wait / 4, 0))


def outage(d: Draw) -> np.ndarray:
    """Clients retry a server that worked before, or that works for the others."""
    local, clients = d.chance(0.5), d.hosts(d.pick(1, 1, 3, 20), True)
    server, port = d.host(local), d.port("odd", "odd", "login", "database", "upkeep", "web", "tls")
    before = d.count(3, 60) * len(clients)
    ts = d.irregular(before, d.between(5, 600) / len(clients))
    sent, received = d.around(d.between(1000, 50_000), d.rng.uniform(0.7, 2), 2 * before).reshape(
        2, -1
    )
    rows = d.flows(ts, np.resize(clients, before), server, port)
    worked = d.talk(rows, sent, received, d.around(d.between(1, 200), 1, before), 4)
    parts, period, refused = [worked], d.between(1, 120), d.chance(0.5)
    for client in clients[: d.pick(1, len(clients))]:
        retries = d.pick(d.steady, d.any_pace)(d.count(30, 200), period)
        parts.append(d.dial(d.flows(ts[-1] + 300 + retries, client, server, port), refused))
    return join(*parts)


def targets_down(d: Draw) -> np.ndarray:
    """A monitor goes round and round a list of agents or devices, of which none answers."""
    hosts, period = d.hosts(d.count(5, 60), True), d.between(5, 120)
    rounds = d.count(4, 30)
    lag = np.arange(len(hosts)) * d.pick(period / len(hosts), d.between(1e-3, 0.05))
    ts = (d.steady(rounds, period)[:, None] + lag).ravel()
    port = d.port("upkeep", "upkeep", "upkeep", "industrial")
    return d.dial(d.flows(ts, d.host(True), np.tile(hosts, rounds), port), d.chance(0.6))
