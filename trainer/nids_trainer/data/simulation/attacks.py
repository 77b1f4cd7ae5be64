"""Each family of attack, over its range of speeds, sizes and targets."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nids_plugin.features.own import SERVICES
from nids_plugin.flows import ICMP, SERVICE, STATE, TCP, UDP
from nids_trainer.data.simulation.draw import Draw, again, join

_SERVICE_PORTS = np.array([port for ports in SERVICES.values() for port in ports])
_SWEPT = ("login", "login", "login", "web", "odd", "odd", *SERVICES)
_ODD_FLAGS = (("SH", "RSTR"), ("OTH", "RSTRH"), ("RSTOS0", "RSTRH"))  # FIN, ACK or no flags, RST

# The kinds of each family. One that is listed twice is drawn twice as often.
_SCANS = ("vertical", "vertical", "horizontal", "horizontal", "block", "internet")
_FLOODS = ("spoofed", "spoofed", "single", "single", "botnet", "reflected", "reflected", "http")
_GUESSED = (*["ssh"] * 4, *["text"] * 3, "windows", "windows", "database", "http", "directory")
_BEACONS = (*["dead"] * 3, *["odd"] * 3, *["web", "dns", "inside"] * 2)


def _sides(d: Draw) -> tuple[bool, bool]:
    """Whether attacker and victim are local."""
    return d.pick((False, True), (False, True), (True, True), (True, True), (True, False))


def _port_list(d: Draw, n: int) -> np.ndarray:
    style = d.pick("top", "top", "first", "all")
    if style == "first":
        return 1 + (np.arange(n) if d.chance(0.5) else d.rng.permutation(n))
    if style == "all":
        return d.rng.integers(1, 65536, n) if d.chance(0.6) else d.count(1, 60_000) + np.arange(n)
    likely = np.concatenate(
        [d.rng.permutation(_SERVICE_PORTS)[: n // 2], d.between(1, 65535, 3 * n)]
    )
    return d.rng.permutation(likely[np.sort(np.unique(likely // 1, return_index=True)[1])][:n])


def scan(d: Draw, kind: str = "") -> np.ndarray:
    """Ports on a host, a port on many hosts, or both; from one probe in minutes to line rate."""
    inside, target_inside = _sides(d)
    shape = kind or d.pick(*_SCANS)
    if shape == "internet":
        return _internet_scan(d)
    gap = d.between(1e-5, 0.05) if d.chance(0.55) else d.between(0.05, 200)
    n = d.lasting() if d.chance(0.85) or gap > 0.05 else d.count(3000, 6000)
    width = {"vertical": n, "horizontal": d.pick(1, 1, 2, 3, 5), "block": d.count(4, n / 3)}[shape]
    ports = _port_list(d, width)
    if shape == "horizontal":
        ports = np.array([d.port(*_SWEPT) for _ in range(width)])
    # Scattered outside hosts, dialled on a port of no common service, are a peer-to-peer network.
    like_peers = shape == "horizontal" and inside and not target_inside and ports[0] >= 1024
    probe = d.pick("syn", "syn", "syn", "connect", "connect", "odd", "odd", "udp", "udp", "ping")
    if shape == "horizontal" and target_inside and d.chance(0.3):  # as an intruder looks around
        probe, ports[0] = "connect", d.pick(445, 445, 22, 3389, 5985, 139)
    in_a_range = d.chance(0.5) or (like_peers and probe == "connect")
    hosts = d.hosts(max(n // len(ports), 1), target_inside, in_a_range)
    grid = np.meshgrid(hosts, ports, indexing=d.pick("ij", "xy"))
    dst, port, n = grid[0].ravel(), grid[1].ravel(), grid[0].size
    if shape == "horizontal" and d.chance(0.5):  # as a worm does: one of its ports on each host
        dst = hosts = d.hosts(n, target_inside, in_a_range)
    rows = d.flows(d.any_pace(n, gap), d.host(inside), dst, port)

    alive = dst % 100 < d.pick(0, 3, 20, 100) if len(hosts) > 1 else np.full(n, d.chance(0.5))
    serving = d.some(n, d.pick(0, 0.005, 0.03, d.pick(0.15, 0.7) if len(hosts) > 1 else 0.01))
    if probe == "connect" and len(hosts) > 1 and target_inside and d.chance(0.5):
        serving = d.some(n, d.rng.uniform(0.2, 0.75))
    if probe == "ping" and shape == "horizontal":
        rows["dst_port"], size = 8, d.pick(28, 60, 84)
        rows = d.datagrams(rows, size, size * serving, d.delay(target_inside), proto=ICMP)
    elif probe == "udp":
        size = np.where(d.some(n, d.pick(0, 0.05)), 90, d.pick(28, 28, d.between(29, 200)))
        errors = alive & d.some(n, d.pick(0, 0, 0.9))  # Suricata counts ICMP errors as replies
        rows = d.datagrams(rows, size, 150 * serving + 56 * errors, d.delay(target_inside))
    elif probe == "odd":
        rows = d.knock(rows, alive & ~serving, d.pick(40, 40, 64), states=d.pick(*_ODD_FLAGS))
    else:
        crafted = like_peers and not in_a_range  # no operating system sends so short a SYN
        syn_size = d.pick(40, 44) if crafted else d.pick(40, 44, 44, 52, 60, 64)
        rows = d.knock(rows, alive, syn_size, d.pick(1, 1, 1, 2))
        hello, banner = d.pick((0, 0), (0, 0), (0, 40), d.between(50, 600, 2))
        ends = ("RSTO", "SF", "S1")
        rows[serving] = d.talk(rows[serving], hello, banner, d.between(1e-4, 5), 0, ends)
    unheard = rows["dst_packets"] == 0
    if probe == "connect":
        rows = join(rows[~unheard], d.dial(rows[unheard], False))
    elif d.chance(0.3):
        rows = join(rows[~unheard], again(rows[unheard], [d.between(0.1, 10)]))
    passes = d.pick(0, 0, 0, 1, 3) * (len(rows) < 1500)
    return again(rows, (n * gap + d.between(1, 4000)) * (1 + np.arange(passes)))


def _internet_scan(d: Draw) -> np.ndarray:
    """A worm or a mass scanner on the inside, which tries one port at addresses far and wide."""
    n, crafted = d.lasting(100), d.chance(0.6)
    port = d.port("odd", "odd", "odd", "login", "login", "web", "tls", "database")
    # Through the operating system, on such a port, only its speed tells it from a peer.
    slowest = 2 if crafted or port in _SERVICE_PORTS else 0.005
    rows = d.flows(d.any_pace(n, d.between(1e-5, slowest)), d.host(True), d.hosts(n, False), port)
    refused = d.some(n, d.pick(0, 0, 0.02, 0.1))
    if crafted:
        return d.knock(rows, refused, d.pick(40, 40, 44), d.pick(1, 1, 1, 2))
    return join(d.dial(rows[refused], True), d.dial(rows[~refused], False))


def flood(d: Draw, kind: str = "") -> np.ndarray:
    """Bare packets from one source, a botnet or forged sources; reflections; HTTP requests."""
    kind = kind or d.pick(*_FLOODS)
    n = d.count(300, 3000) if d.chance(0.85) else d.count(3000, 6000)
    heavy = kind == "reflected" and d.chance(0.5)  # few flows, each of many large packets
    slowest = {"spoofed": 0.03, "reflected": 0.5 if heavy else 0.03, "botnet": 0.01}.get(
        kind, 0.003
    )
    ts = d.any_pace(n, d.between(1e-3 if kind == "http" else 1e-5, slowest))
    many = {"single": 1, "http": d.pick(1, 5, 200), "botnet": d.count(10, 1000)}.get(kind)
    sources = d.hosts(n, False)
    if many or (kind == "reflected" and d.chance(0.5)):
        sources = d.rng.choice(d.hosts(many or d.count(30, 2000), many == 1 and d.chance(0.5)), n)
    port = d.port("web", "tls", "dns", "odd", "odd", "login", "upkeep")
    rows = d.flows(ts, sources, d.host(d.chance(0.75)), port)
    if kind == "http":
        rows["dst_port"] = d.port("web", "web", "tls")
        sent = d.around(d.between(60, 900), d.pick(0, 0, 0.003), n)
        wait = d.around(d.between(0.02, 10), 0.7, n)  # many at once, where a scanner takes turns
        rows = d.talk(rows, sent, d.between(150, 20_000), wait, 1, (d.pick("SF", "RSTO"), "RSTR"))
        return d.failing(rows, d.some(n, d.pick(0, 0.1, 0.5)))
    if kind == "reflected":
        return _reflect(d, rows, heavy)
    if d.chance(0.25):
        rows["dst_port"] = d.rng.integers(1, 65536, n)
    packets = d.pick(1, 1, 1, 2, d.rng.geometric(0.3, n))
    if d.chance(0.35):
        size = d.pick(28, d.between(29, 1500), d.between(29, 1500), d.rng.integers(500, 1500, n))
        proto = ICMP if kind != "single" and d.chance(0.2) else UDP
        rows["dst_port"] = 8 if proto == ICMP else rows["dst_port"]
        return d.datagrams(rows, size, 0, d.between(1e-4, 5), packets, proto)
    flags = d.pick(("S0", "REJ"), ("S0", "REJ"), ("S0", "S1"), ("S0", "RSTO"), *_ODD_FLAGS[1:])
    size = d.pick(40, 40, 44, 60, d.count(40, 1000))
    return d.knock(rows, d.some(n, d.pick(0, 0, 0.4, 1)), size, packets, flags)


def _reflect(d: Draw, rows: np.ndarray, heavy: bool) -> np.ndarray:
    n, tcp = len(rows), not heavy and d.chance(0.4)
    services = (80, 443, 22) if tcp else (19, 53, 53, 123, 161, 389, 1900, 11211)
    rows["src_port"] = d.rng.choice(d.rng.choice(services, d.pick(1, 1, 3)), n)
    rows["dst_port"] = d.pick(d.rng.integers(1024, 65536, n), d.rng.integers(1024, 65536))
    size = d.pick(d.between(50, 1500), d.rng.choice(d.between(50, 1500, 4), n))
    packets = d.pick(1, 1, d.rng.geometric(0.5, n))
    if heavy:
        size, packets = d.between(700, 1500), d.rng.geometric(d.between(0.01, 0.5), n)
    rows = d.datagrams(
        rows, 44 if tcp else size, 0, d.between(0.01, 25), packets, TCP if tcp else UDP
    )
    rows["state"] = STATE["OTH"]
    return rows


# Ports; payload sent and received; turns; seconds. Each is a range.
_LOGINS = {
    "ssh": ((22,), (900, 3000), (1200, 4000), (4, 11), (0.3, 30)),
    "text": ((21, 21, 21, 23, 23, 110, 143, 5900, 25), (15, 200), (40, 600), (2, 5), (0.002, 12)),
    "windows": ((3389, 445), (50, 2500), (50, 3500), (1, 6), (0.01, 90)),
    "database": ((1433, 3306, 5432), (50, 300), (60, 250), (1, 3), (0.02, 3)),
    "directory": ((88, 389), (40, 400), (15, 300), (1, 2), (0.001, 0.1)),
    "http": ((80, 8080), (150, 900), (200, 6000), (1, 2), (0.002, 2)),
}


def bruteforce(d: Draw, kind: str = "") -> np.ndarray:
    """Guesses that differ by a few bytes: at one host, or sprayed over many."""
    service = kind or d.pick(*_GUESSED)
    ports, sent, received, turns, seconds = _LOGINS[service]
    (inside, target_inside), n, wait = _sides(d), d.lasting(), d.between(*seconds)
    port = d.pick(*ports)
    if service == "directory":
        inside = target_inside = True
    if service in ("ssh", "windows") and not inside and d.chance(0.25):
        port = d.port("odd")
    gap = wait / d.pick(1, 1, 4, 16) * d.between(1, 3)
    if service != "http" and d.chance(0.2 if inside else 0.55):
        gap = d.between(2, 25 if inside else 1200)
    spray = service != "http" and d.chance(0.2 if inside else 0.35)
    targets = d.rng.choice(d.hosts(d.count(4, 200) if spray else 1, target_inside), n)
    ts, guessers = d.any_pace(n, gap), np.full(n, d.host(inside))
    # A slow timer is a scheduled job's, unless it sends what a failed SSH login does from outside.
    if gap > (0.5 if service == "http" else 25) and (inside or service != "ssh"):
        ts = d.pick(d.irregular(n, gap), d.jittered(n, gap, d.rng.uniform(0.08, 0.8)))
    if service != "http" and not inside and not spray and d.chance(0.4):
        # A botnet takes turns, each bot for a while.
        tries, bots = d.count(15, 60), d.count(3, 40)
        gap, n = d.between(5, 300), tries * bots
        starts = d.rng.uniform(0, gap * tries * d.between(0.5, 20), bots)
        ts = np.concatenate(
            [start + d.jittered(tries, gap, d.between(0.05, 0.6)) for start in starts]
        )
        guessers, targets = np.repeat(d.hosts(bots, False), tries), np.full(n, targets[0])
    rows = d.flows(ts, guessers, targets, port)
    block = (
        1 if service in ("text", "database", "http", "directory") else d.pick(0, 8, 16)
    )  # ciphers pad
    guess = block * d.rng.integers(0, 12 if block == 1 else 3, n)
    build = d.rng.lognormal(0, d.pick(0.1, 0.5, 0.8) * spray, 16)[
        targets % 16
    ]  # each host answers in its own way
    ends = (d.pick("SF", "SF", "SF", "RSTO", "RSTR"), "SF", "RSTO", "RSTR", "S1", "OTH")
    asked = d.between(*sent) * build + guess
    told = d.between(*received) * build + guess // 2 * (block == 1)
    waits = d.around(wait, d.between(0.03, 0.5) + spray, n)
    rows = d.talk(rows, asked, told, waits, d.count(*turns), ends)
    return d.failing(rows, d.some(n, d.pick(0, 0, 0, 0.03, 0.15)))


def slow_dos(d: Draw, kind: str = "") -> np.ndarray:
    """Many connections opened together and fed a few bytes at a time."""
    (inside, target_inside), n = _sides(d), d.lasting(60)
    port, held = d.port("web", "web", "web", "web", "tls"), d.between(10, 600)
    rows = d.flows(d.any_pace(n, d.between(1e-4, 0.1)), d.host(inside), d.host(target_inside), port)
    cut = d.chance(0.55)  # still open when they were logged, perhaps only just
    if cut and d.chance(0.4):
        held = d.between(0.001, 5)
    drips, secure = int(held / d.between(5, 30)), port in (443, 8443)
    sent = d.around(d.between(20, 400), d.pick(0, 0.01, 0.1), n) + 12 * drips + 500 * secure
    received = (0 if cut else d.pick(0, 0, 300)) + 2500 * secure
    ends = ("S1",) if cut else (d.pick("SF", "RSTO", "RSTR", "S3"), "S1")
    rows = d.talk(rows, sent, received, d.around(held, d.between(0.005, 0.6), n), 1 + drips, ends)
    rows = d.failing(rows, np.arange(n) > n * d.pick(1, 1, 0.8, 0.6))
    return again(rows, (held + 1) * (1 + np.arange(0 if cut else d.pick(0, 1, 3))))


def web_attack(d: Draw, kind: str = "") -> np.ndarray:
    """A scanner's many different requests, nearly all answered with the same error page."""
    (inside, target_inside), n = _sides(d), d.lasting(60)
    gap = d.between(3e-4, 0.01) if d.chance(0.35) else d.between(0.01, 1)
    rows = d.flows(d.any_pace(n, gap), d.host(inside), d.host(target_inside), d.port("web"))
    requests = d.pick(1, 1, 1, d.count(5, 100))  # on one connection
    sent = d.between(80, 400) + d.around(d.between(15, 150), d.rng.uniform(0.5, 1.2), n)
    if d.chance(0.4):  # a list of paths, which differ by a few letters
        sent = d.between(100, 400) + d.around(d.between(8, 30), d.rng.uniform(0.3, 0.8), n)
    page = d.around(d.between(200, 3000), d.pick(0, 0, 0.02), n)
    received = np.where(d.some(n, d.pick(0.005, 0.05, 0.2)), d.around(page, 1, n), page)
    wait = d.around(gap * d.between(0.3, 4), 0.4, n)
    return d.talk(rows, sent * requests, received * requests, wait, requests, ("SF", "RSTO"))


def c2(d: Draw, kind: str = "") -> np.ndarray:
    """An implant that calls out: to a live controller with jitter, or for ever to a dead one."""
    kind = kind or d.pick(*_BEACONS)
    n, gap = d.lasting(60), d.between(1, 150 if kind != "dns" else 30)
    ts = d.jittered(n, gap, d.rng.uniform(0.12, 0.6))
    if kind == "inside":  # a controller on the same network, or a proxy that leads to one
        rows = calls_out(d, d.jittered(n, d.between(5, 150), d.rng.uniform(0.08, 0.6)), "odd")
        rows["dst_lo"], rows["service"] = d.host(True), SERVICE[d.pick("", "tls")]
        rows["dst_port"] = d.pick(3128, *[rows["dst_port"][0]] * 4)
        return rows
    if kind in ("dead", "odd") and d.chance(0.6):
        ts = d.steady(n, gap)
    return calls_out(d, ts, kind)


def calls_out(d: Draw, ts: np.ndarray, kind: str) -> np.ndarray:
    """The same small request to an outside server at the times `ts`."""
    n = len(ts)
    port = {"web": d.pick(80, 80, 8080, 443), "dns": 53}.get(kind) or d.port("odd")
    rows = d.flows(ts, d.host(True), d.rng.choice(d.hosts(d.pick(1, 1, 1, 2), False), n), port)
    wait = d.around(d.delay(False), d.between(0.03, 0.4), n)
    if kind == "odd":  # a connection that is never closed is logged late, when it times out
        wait[d.some(n, d.pick(0, 0, 0.05, 0.2))] *= 300
    if kind == "dns":
        return d.datagrams(rows, d.between(60, 250), d.between(90, 400), wait * d.between(1, 5))
    tasks = np.where(d.some(n, d.pick(0, 0.01, 0.05)), d.around(5, 1, n), 1)
    sent = d.around(d.between(20, 1500), d.pick(0, 0, 0.02), n) * tasks
    ends = (d.pick("SF", "SF", "SF", "RSTO", "RSTR", "S3"), "SF")
    rows = d.talk(
        rows, sent, d.between(20, 5000) * tasks, wait * d.between(2, 30), d.count(1, 4), ends
    )
    if kind == "odd":
        rows["service"] = SERVICE[d.pick("", "", "", "http", "tls")]
    return d.failing(rows, d.some(n, d.pick(1, 1, 0.7) if kind == "dead" else d.pick(0, 0, 0.05)))


class Simulator(NamedTuple):
    """How one family is simulated."""

    make: Callable[..., np.ndarray]  # takes a Draw, and one of `kinds` or else draws one
    weight: float  # how often it is drawn
    kinds: tuple[str, ...] = ("",)
    ports: tuple[str, ...] = ()  # the kinds of service to which a real attack may be moved


# By family. A family that is not here is learnt only from labelled flows, if there are any.
ATTACKS = {
    "scan": Simulator(scan, 7, _SCANS, ports=("login", "odd", "web")),
    "bruteforce": Simulator(bruteforce, 6, _GUESSED, ports=("login",)),
    "flood": Simulator(flood, 5, _FLOODS, ports=("odd", "web")),
    "slow_dos": Simulator(slow_dos, 2),
    "web_attack": Simulator(web_attack, 3),
    "c2": Simulator(c2, 4.5, _BEACONS),
}
