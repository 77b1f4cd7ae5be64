"""Small generated streams of events, and a way to put them through the rules."""

import base64

import numpy as np

from nids_plugin import arrays
from nids_plugin.detector.rules import Rules
from nids_plugin.events import EVENT, FAILED, LOG, SUCCEEDED, TEXT_LIMITS, Events
from nids_plugin.features.maker import FeatureMaker
from nids_plugin.flows import ROW, TCP, UDP, Flows, address_halves
from nids_plugin.networks import PRIVATE, Networks
from testkit import builders
from testkit.builders import START

CLIENT, RESOLVER, SERVER, OUTSIDER = "10.0.1.7", "10.0.0.1", "10.0.0.9", "203.0.113.7"
NXDOMAIN = {"outcome": FAILED, "status": 3, "detail": ""}

_PORTS = {
    "dns": 53, "ssl": 443, "http": 80, "ssh": 22, "dce_rpc": 49700, "kerberos": 88, "ntlm": 445,
    "smb_mapping": 445, "smb_files": 445, "dhcp": 67,
}  # fmt: skip
WORDS = (
    "amber", "basket", "candle", "dinner", "engine", "forest", "garden", "harbor", "island",
    "letter", "market", "number", "orange", "pencil", "river", "silver", "table", "valley",
    "window", "yellow",
)  # fmt: skip


def times(n, every, start=START):
    return start + np.arange(n) * float(every)


def events(log, ts, src=CLIENT, dst=SERVER, **columns):
    """Events at the times `ts`. Addresses are as in builders.flows; a text is one, or a list."""
    rows = np.zeros(len(ts), EVENT)
    rows["ts"], rows["log"], rows["outcome"] = ts, LOG[log], SUCCEEDED
    rows["proto"], rows["dst_port"] = UDP if log in ("dns", "dhcp") else TCP, _PORTS[log]
    for side, address in (("src", src), ("dst", dst)):
        text, offsets = (address, 0) if isinstance(address, str) else address
        rows[f"{side}_hi"], low = address_halves(text)
        rows[f"{side}_lo"] = np.uint64(low) + np.asarray(offsets, np.uint64)
    texts = {}
    for name, column in {"uid": f"C{log}", **columns}.items():
        if name in TEXT_LIMITS:
            texts[name] = arrays.strings([column] * len(ts) if isinstance(column, str) else column)
        else:
            rows[name] = column
    return Events.of(rows, **texts)


def lookups(names, every=1.0, src=CLIENT, dst=RESOLVER, start=START, **columns):
    """DNS queries. Unless the columns say otherwise, each asks for an address and gets one."""
    columns = {"action": "A", "detail": "198.51.100.1", **columns}
    ts = times(len(names), every, start)
    return events("dns", ts, src, dst, name=names, received=len(columns["detail"]), **columns)


def encoded(n, length, domain="example.com", alphabet="base32", seed=0):
    """Names that each hold `length` characters of random data, in labels of up to 60."""
    rng = np.random.default_rng(seed)
    names = []
    for _ in range(n):
        data = rng.bytes(length)
        text = data.hex() if alphabet == "hex" else base64.b32encode(data).decode().lower()
        labels = [text[at : min(at + 60, length)] for at in range(0, length, 60)]
        names.append(".".join([*labels, domain]))
    return names


def random_domains(n, seed=0):
    letters = np.random.default_rng(seed).integers(ord("a"), ord("z") + 1, (n, 14), np.uint8)
    return [f"{row.tobytes().decode()}.net" for row in letters]


def wordy_domains(n, seed=0):
    return ["".join(words) + ".com" for words in np.random.default_rng(seed).choice(WORDS, (n, 3))]


def tunnel(n=200, every=0.2, domain="example.com", **columns):
    """A DNS tunnel with data both ways."""
    columns = {"action": "TXT", "detail": "TXT 60 " + "q7" * 30, **columns}
    return lookups(encoded(n, 120, domain), every, **columns)


def sessions(ts, src, dst, port, sent, received, **columns):
    """Finished TCP connections that carried so many bytes each way."""
    packets = 6 + (np.asarray(sent) + received) // 1400
    return builders.flows(
        ts, src, dst, dst_port=port, duration=1,
        src_packets=packets, src_bytes=sent + 40 * packets,
        dst_packets=packets, dst_bytes=received + 40 * packets, **columns,
    )  # fmt: skip


def stream(*parts):
    """One batch, from any flows and events."""
    flows = [part for part in parts if isinstance(part, Flows)]
    happenings = [part for part in parts if isinstance(part, Events)]
    joined = builders.mix(*flows) if flows else Flows(np.zeros(0, ROW), arrays.blanks(0))
    return joined.with_events(Events.concat(happenings)) if happenings else joined


class Watcher:
    """The rules, with what the detector puts before them."""

    def __init__(self):
        self.rules, self._describe, self._home = Rules(), FeatureMaker(), Networks(PRIVATE)

    def take(self, batch):
        return self.rules.take(batch, self._describe(batch), self._home.contain)


def findings(*parts):
    return Watcher().take(stream(*parts))


def named(*parts):
    """The families and sources that the rules find in these flows and events."""
    return {(finding.family, finding.src) for finding in findings(*parts)}
