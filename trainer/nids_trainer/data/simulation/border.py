"""All that the Internet sends to a network, which a NAT or a log's author put on one address."""

from __future__ import annotations

import numpy as np

from nids_plugin.families import BENIGN
from nids_plugin.flows import ICMP
from nids_trainer.data.logs import Log
from nids_trainer.data.simulation.draw import Draw

_SCANNER = "scan"
_SELDOM = 5  # flows: a sender with no more is no incident
_MOST_TRIES = 300
_BENIGN_ACTORS = 10  # each is sampled apart, so that the many small senders weigh enough


def border(d: Draw) -> Log:
    """Some senders are scanners, and most are seen too seldom to tell. None is a flood."""
    senders = d.count(150, 1200)
    tries = np.minimum(d.rng.zipf(d.rng.uniform(1.9, 2.6), senders), _MOST_TRIES)
    who, n = np.repeat(np.arange(senders), tries), int(tries.sum())
    popular = np.array([d.port("login", "web", "tls", "odd", "database") for _ in range(30)])
    any_port = d.some(senders, d.rng.uniform(0.2, 0.8))[who]
    ports = np.where(any_port, d.between(1, 65535, n), d.popular(popular, senders)[who])
    sought_after = d.some(senders, d.pick(0, 0.1))[who]  # such as a peer-to-peer node's port
    ports = np.where(sought_after, popular[0], ports)
    ts = d.rng.uniform(0, n * d.between(0.002, 0.3), n)
    rows = d.flows(ts, d.hosts(senders, False)[who], d.host(True), ports)

    copies = d.pick(1, 2)  # a mirror port may show each packet twice
    rows = d.knock(rows, d.some(n, d.pick(0, 0.15, 0.5)), packets=copies)
    rows["src_bytes"] = copies * d.rng.choice([40, 40, 44, 52, 60], senders)[who]
    role = d.rng.random(senders)[who]
    udp, ping = sought_after | (role < d.pick(0.05, 0.2)), abs(role - 0.3) < 0.03
    served = (role > d.pick(0.99, 0.85, 0.7)) & ~any_port
    rows[udp] = d.datagrams(rows[udp], d.between(30, 450, senders)[who[udp]], 0, 0, copies)
    rows["dst_port"][ping] = 8
    echoes = 84 * d.some(ping.sum(), 0.4)
    rows[ping] = d.datagrams(rows[ping], 84, echoes, 1e-3, copies, ICMP)
    sent, received = d.around(1200, 1.2, 2 * served.sum()).reshape(2, -1)
    waits = d.around(2, 1, served.sum())
    rows[served] = d.talk(rows[served], sent, received, waits, 3, ("SF", "S1"))

    # On one address, a sweep of one port cannot be told from a client that retries.
    scanning = (tries[who] > _SELDOM) & any_port & ~ping & ~sought_after
    actors = np.where(scanning, _BENIGN_ACTORS + who, who % _BENIGN_ACTORS)
    return Log(rows, scanning.astype(np.int16), actors, (BENIGN, _SCANNER))
