"""Random times, addresses and connections: the parts of which simulated traffic is made."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nids_plugin.features.own import SERVICES
from nids_plugin.flows import ICMP, ROW, STATE, TCP, UDP, V4_PREFIX

Numbers = Any  # a number, or an array with one for each flow
ENDS = ("SF", "RSTO", "RSTR", "S1", "S3", "S2", "OTH")  # all that a conversation can end in
_KNOWN_PORTS = {port for ports in SERVICES.values() for port in ports}


class Draw:
    """A seeded source. Times start at 0; `splice` puts an actor's flows into a log."""

    def __init__(self, seed: int | Sequence[int]) -> None:
        self.rng = np.random.default_rng(seed)

    def chance(self, share: float) -> bool:
        return bool(self.rng.random() < share)

    def some(self, n: int, share: float) -> np.ndarray:
        return self.rng.random(n) < share

    def between(self, low: float, high: float, n: int | None = None) -> Numbers:
        """Evenly on a logarithmic scale."""
        return low * (high / low) ** self.rng.random(n)

    def count(self, low: float, high: float) -> int:
        return int(self.between(low, high + 1))

    def lasting(self, least: int = 25) -> int:
        """How many flows a party makes. One range for all, or a large count would give it away."""
        return self.count(least, 2000)

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def around(self, middle: Numbers, spread: float, n: int) -> np.ndarray:
        return middle * self.rng.lognormal(0, spread, n)

    def popular(self, pool: np.ndarray, n: int) -> np.ndarray:
        """Picks from a pool, in which a few get most of the visits."""
        weights = np.arange(1, len(pool) + 1) ** -self.rng.uniform(0.5, 1.3)
        return self.rng.choice(pool, n, p=weights / weights.sum())

    def hosts(self, n: int, local: bool, neighbours: bool = False) -> np.ndarray:
        """Local hosts share a few subnets. Outside ones are scattered, unless `neighbours`."""
        first, end = (10 << 24, 11 << 24) if local else (11 << 24, 100 << 24)
        if not (neighbours or (local and self.chance(0.85))):
            return (V4_PREFIX + self.rng.integers(first, end, n)).astype(np.uint64)
        size = int(max(n * self.pick(1, 1, 2, 8), self.pick(n, 250)))
        offsets = self.rng.choice(size, n, replace=False)
        offsets = np.sort(offsets) if self.chance(0.6) else offsets
        return (V4_PREFIX + self.rng.integers(first, end - size) + offsets).astype(np.uint64)

    def host(self, local: bool) -> np.uint64:
        return self.hosts(1, local)[0]

    def port(self, *kinds: str) -> int:
        """A port of one of these kinds of service; 'odd' is one that no common service uses."""
        kind = self.pick(*kinds)
        if kind != "odd":
            return self.pick(*SERVICES[kind])
        port = int(self.rng.integers(*((1, 1024) if self.chance(0.15) else (1024, 65536))))
        return self.port("odd") if port in _KNOWN_PORTS else port

    def steady(self, n: int, gap: float) -> np.ndarray:
        """A timer, a little late at times, that now and then stops for a while."""
        gaps = self.around(gap, self.between(1e-4, 0.05), n) + self.rng.exponential(0.001, n)
        return np.cumsum(gaps * np.where(self.some(n, self.pick(0, 0, 0.03)), 10, 1))

    def jittered(self, n: int, gap: float, jitter: float) -> np.ndarray:
        return np.cumsum(gap * self.rng.uniform(1 - jitter, 1 + jitter, n))

    def irregular(self, n: int, gap: float) -> np.ndarray:
        """Independent arrivals, or bursts."""
        if self.chance(0.5):
            return np.cumsum(self.rng.exponential(gap, n))
        spread = self.rng.uniform(0.7, 2.5)
        return np.cumsum(self.around(gap / np.exp(spread**2 / 2), spread, n))

    def any_pace(self, n: int, gap: float) -> np.ndarray:
        """How a tool might send: on a timer, with jitter, in batches or as it comes."""
        style = self.pick("steady", "jittered", "batches", "irregular")
        if style == "batches":
            batch = self.count(2, 32)
            return np.arange(n) // batch * batch * gap + self.rng.exponential(gap / 20, n)
        if style == "jittered":
            return self.jittered(n, gap, self.rng.uniform(0.05, 0.8))
        return np.cumsum(self.around(gap, 0.02, n)) if style == "steady" else self.irregular(n, gap)

    def delay(self, local: bool) -> float:
        """A round trip."""
        return self.between(2e-5, 0.01) if local else self.between(0.002, 0.3)

    def flows(self, ts: np.ndarray, src: Numbers, dst: Numbers, port: Numbers) -> np.ndarray:
        """Empty TCP flows, for the methods below to fill."""
        rows = np.zeros(len(ts), ROW)
        rows["ts"], rows["src_lo"], rows["dst_lo"], rows["dst_port"] = ts, src, dst, port
        rows["src_port"], rows["proto"] = self.rng.integers(1024, 65536, len(ts)), TCP
        return rows

    def talk(
        self, rows: np.ndarray, sent: Numbers, received: Numbers, duration: Numbers,
        turns: Numbers = 1, ends: Sequence[str] = ("SF",),
    ) -> np.ndarray:  # fmt: skip
        """TCP conversations with this much payload. Most end in the first of `ends`."""
        n, header = len(rows), self.pick(40, 52)
        extra = self.rng.poisson(self.pick(0, 0.05, 0.5), (2, n))
        out = self.pick(2, 3, 4) + turns * self.pick(1, 1, 2) + sent // 1400 + received // 3000
        back = self.pick(1, 2, 3) + turns * self.pick(1, 1, 2) + received // 1400 + sent // 3000
        rows["src_packets"], rows["dst_packets"] = out + extra[0], back + extra[1]
        rows["src_bytes"] = np.round(sent) + header * rows["src_packets"] + 8
        rows["dst_bytes"] = np.round(received) + header * rows["dst_packets"] + 8
        states = np.array([STATE[name] for name in ends])
        other = self.some(n, self.pick(0.01, 0.1, 0.4))
        rows["duration"], rows["state"] = (
            duration,
            np.where(other, self.rng.choice(states, n), states[0]),
        )
        return rows

    def datagrams(
        self, rows: np.ndarray, sent: Numbers, received: Numbers, duration: Numbers,
        packets: Numbers = 1, proto: int = UDP,
    ) -> np.ndarray:  # fmt: skip
        """UDP or ICMP packets of these IP sizes. A reply of size 0 is none."""
        answered = np.broadcast_to(np.asarray(received) > 0, len(rows))
        rows["proto"], rows["src_packets"], rows["dst_packets"] = proto, packets, packets * answered
        rows["src_bytes"], rows["dst_bytes"] = (
            np.round(sent).clip(28) * packets,
            np.round(received) * packets,
        )
        rows["duration"] = duration * (answered | (rows["src_packets"] > 1))
        rows["state"] = np.where(answered, STATE["SF"], STATE["S0"])
        if proto == ICMP:
            rows["src_port"], rows["dst_port"], rows["state"] = rows["dst_port"], 0, STATE["OTH"]
        return rows

    def knock(
        self, rows: np.ndarray, refused: Numbers, size: int | None = None, packets: Numbers = 1,
        states: tuple[str, str] = ("S0", "REJ"),
    ) -> np.ndarray:  # fmt: skip
        """Bare TCP packets that get no answer, or a reset."""
        rows["src_packets"], rows["dst_packets"] = packets, packets * refused
        rows["src_bytes"] = rows["src_packets"] * (size or self.pick(48, 52, 60, 64))
        rows["dst_bytes"] = rows["dst_packets"] * 40
        rows["duration"] = self.around(self.between(1e-5, 0.2), 0.4, len(rows)) * refused
        rows["state"] = np.where(refused, STATE[states[1]], STATE[states[0]])
        return rows

    def dial(self, rows: np.ndarray, refused: bool) -> np.ndarray:
        """An operating system's tries to connect, which Zeek may log as several rows each."""
        rows = self.knock(rows, refused, packets=self.pick(1, 1, 1, 2))
        if refused:
            return again(rows, self.pick((), (), (0.5, 1.0)))
        first, later = rows.copy(), self.pick((), (), (9,), (7,), (7, 15), (7, 15, 31, 63))
        tries = self.pick(1, 2, 3, 3, 5)
        first["src_packets"] *= tries
        first["src_bytes"] *= tries
        first["duration"] = self.around(self.pick(1, 3, 3, 4), 0.02, len(rows)) * (tries > 1)
        return join(first, again(rows, later)[len(rows) :])

    def failing(self, rows: np.ndarray, down: np.ndarray) -> np.ndarray:
        """The same flows, except that those marked `down` get no service."""
        tcp = down & (rows["proto"] == TCP)
        lost = rows[down & ~tcp]
        lost["dst_packets"] = lost["dst_bytes"] = lost["duration"] = 0
        return join(rows[~down], lost, self.dial(rows[tcp], self.chance(0.4)))


Party = Callable[[Draw], np.ndarray]  # makes the flows of one actor


def join(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate([part.view(f"V{ROW.itemsize}") for part in parts]).view(ROW)


def again(rows: np.ndarray, delays: Sequence[float]) -> np.ndarray:
    """The flows, and a copy of them after each delay."""
    copies = join(*[rows] * (1 + len(delays)))
    copies["ts"] += np.repeat([0, *delays], len(rows))
    return copies
