"""Benign programs that repeat one call, as guessers and implants do."""

from __future__ import annotations

import numpy as np

from nids_plugin.flows import ICMP, UDP
from nids_trainer.data.simulation.attacks import c2, calls_out
from nids_trainer.data.simulation.draw import ENDS, Draw, again, join


def poller(d: Draw) -> np.ndarray:
    """Monitoring, an industrial master or a hub: the same questions to the same devices."""
    kind = d.pick("industrial", "industrial", "web", "web", "tls", "upkeep", "odd", "login", "ping")
    targets = d.pick(1, 1, 1, d.count(2, 12), d.count(5, 150))
    period = d.between(*{"industrial": (0.01, 60), "login": (25, 900)}.get(kind, (0.2, 900)))
    period = max(period, targets / 5)
    rounds = int(np.clip(d.lasting(40) // targets, 8, None))
    src, hosts = d.host(d.chance(0.93)), d.hosts(targets, d.chance(0.93))
    offsets = np.arange(targets) * d.pick(period / targets, d.between(1e-4, 0.05))
    on_timer = kind == "login" or d.chance(0.75)
    # With an even jitter of seconds, on a port of no common service, it would be an implant.
    other_pace = d.irregular if kind == "odd" and period > 2 else d.any_pace
    ticks = (d.steady if on_timer else other_pace)(rounds, period)
    ticks = (ticks[:, None] + np.arange(d.pick(1, 1, 1, 3)) * d.between(0.002, 0.1)).ravel()
    ts, dst, parts = (ticks[:, None] + offsets).ravel(), np.tile(hosts, len(ticks)), []
    for check in range(1 if len(ts) > 600 else d.pick(1, 1, 1, 2, 5)):
        n, wait = (
            len(ts),
            d.around(d.between(5e-4, 3 if d.chance(0.85) else 60), d.between(0.02, 0.6), len(ts)),
        )
        port = 8 if kind == "ping" else d.port(*(("web", "upkeep", "tls") if check else (kind,)))
        rows = d.flows(ts + check * d.between(1e-3, period / 5), src, dst, port)
        if kind == "ping":
            size = d.pick(60, 84)
            rows = d.datagrams(rows, size, size, wait, d.pick(1, 3, 5), ICMP)
        elif kind in ("upkeep", "industrial", "odd") and d.chance(0.35):
            rows = d.datagrams(rows, d.between(50, 200), d.between(60, 900), wait, d.count(1, 20))
        else:
            bare = d.chance(0.6 if kind == "login" else 0.15)  # only checks that the port is open
            asks = d.rng.choice(d.between(10, 900, d.pick(1, 1, 1, 2, 4)), n) * (not bare)
            answers = d.around(asks * d.between(0.5, 20), d.pick(0, 0, 0.01, 0.1), n) + 20
            ends = (d.pick("SF", "SF", "SF", "RSTO", "RSTR"), "SF")
            rows = d.talk(rows, asks, answers, wait, 0 if bare else d.pick(1, 1, 2, 8), ends)
        parts.append(d.failing(rows, dst % 100 < d.pick(0, 0, 5, 25)))
    return join(*parts)


def check_in(d: Draw) -> np.ndarray:
    """Telemetry, update and mail checks, keep-alives, time: a program and its maker's cloud."""
    kind = d.pick(
        "tls", "tls", "tls", "web", "web", "dns", "upkeep", "ntp", "odd", "udp", "ping", "mail"
    )
    n = d.lasting()
    period = d.between(
        *{"odd": (240, 3600), "mail": (55, 1800), "ntp": (2, 1100)}.get(kind, (2, 3600))
    )
    ts = d.pick(d.steady, d.steady, d.steady, d.irregular)(n, period)
    if kind == "mail":
        ts = d.steady(n, period)
    elif period > 200 and d.chance(0.4):
        ts = d.jittered(n, period, d.rng.uniform(0.05, 0.5))
    named = {
        "ntp": 123,
        "ping": d.pick(8, 8, 3),
        "mail": d.pick(21, 22, 110, 143, 993),
        "udp": d.port("odd", "upkeep"),
    }
    servers = d.rng.choice(d.hosts(d.pick(1, 1, 2, 4, 30 if kind == "ntp" else 8), False), n)
    rows = d.flows(ts, d.host(d.chance(0.93)), servers, named.get(kind) or d.port(kind))
    wait = d.around(d.delay(False), d.between(0.03, 0.8), n)
    if kind in ("dns", "ntp", "udp", "ping"):
        ask = 76 if kind == "ntp" else d.between(50, 120 if kind == "dns" else 300)
        answer = (ask if kind in ("ntp", "ping") else ask * d.between(1, 3)) * d.chance(0.8)
        return d.datagrams(
            rows, ask, answer, wait, d.pick(1, 1, 2, 6), ICMP if kind == "ping" else UDP
        )
    secure, spread = kind != "web", d.pick(0, 0.003, 0.02, 0.1, 0.4)
    sent = d.around(d.between(80, 3000), spread, n) + 500 * secure
    received = d.around(d.between(100, 5000), spread, n) + d.pick(200, 3500) * secure
    ends = (d.pick("SF", "SF", "SF", "RSTO", "RSTR", "OTH"), *ENDS)
    return d.talk(rows, sent, received, wait * d.between(3, 600), 1 + 2 * secure, ends)


def heartbeat(d: Draw) -> np.ndarray:
    """A device that asks whether it is online. Only its exact timer tells it from an implant."""
    kind = d.pick("web", "dns")
    return calls_out(d, d.steady(d.lasting(60), d.between(1, 150 if kind == "web" else 60)), kind)


def fleet(d: Draw) -> np.ndarray:
    """One agent on many hosts. Only their number tells it from an implant."""
    agent = c2(d, d.pick("odd", "web", "inside"))[: d.count(20, 80)]
    period, hosts = np.ptp(agent["ts"]) / len(agent), d.hosts(d.count(6, 40), True)
    rows = again(agent, d.rng.uniform(0, period, len(hosts) - 1).tolist())
    rows["src_lo"] = np.repeat(hosts, len(agent))
    return rows


def monitor(d: Draw) -> np.ndarray:
    """Health checks, and scheduled logins to fetch mail or copy files; also from outside."""
    kind = d.pick("web", "web", "tls", "login", "login", "login", "database", "upkeep")
    period = d.between(1, 300) if kind in ("web", "tls") else d.between(28, 1800)
    inside = d.chance(0.45)
    probers = d.hosts(d.pick(1, 1, 1, 3), inside)
    targets = d.hosts(d.pick(1, 1, 1, d.count(2, 40)), True)
    rounds = max(d.lasting(40) // (len(probers) * len(targets)), 12)
    lag = d.pick(period / len(targets), d.between(1e-3, 0.5)) * np.arange(len(targets))
    ticks = [d.steady(rounds, period) + d.rng.uniform(0, period) for _ in probers]
    ts = (np.concatenate(ticks)[:, None] + lag).ravel()
    n, port = len(ts), d.port(kind)
    rows = d.flows(ts, np.repeat(probers, n // len(probers)), np.resize(targets, n), port)
    spread = d.pick(0, 0, 0.01, 0.05)
    sizes = [d.between(20, 8000), d.between(20, 12_000)]
    if kind == "login" and not inside and sum(sizes) > 1200:  # once in, a job moves some data
        sizes[d.pick(0, 1)] += d.between(3500, 100_000)
    sent, received = (d.around(size, spread, n) for size in sizes)
    wait = d.around(d.between(0.001, 5), d.between(0.03, 0.5), n)
    ends = (d.pick("SF", "SF", "SF", "RSTO"), "SF")
    return d.talk(rows, sent, received, wait, d.count(1, 10 if kind == "login" else 3), ends)


def backend(d: Draw) -> np.ndarray:
    """An application that opens a connection to its database, cache or API for every request."""
    n, kind = d.count(100, 5000), d.pick("database", "database", "web", "odd", "upkeep")
    clients = d.rng.choice(d.hosts(d.pick(1, 1, 1, 4), True), n)
    rows = d.flows(d.irregular(n, d.between(0.005, 3)), clients, d.host(True), d.port(kind))
    # Replies vary at least as much as requests: a web scanner's are the other way round.
    spread = d.between(0.05 if kind == "web" else 0.005, 0.5)
    sent = d.around(d.between(30, 2000), spread * d.rng.uniform(0.1, 1), n)
    received = d.around(d.between(30, 8000), spread, n)
    wait = d.around(d.between(5e-4, 0.1), d.between(0.1, 0.8), n)
    return d.talk(rows, sent, received, wait, d.count(1, 1 if kind == "web" else 8))
