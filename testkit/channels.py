"""Generated beacons, long connections and uploads, and a way to put them through `Channels`."""

import numpy as np

from nids_plugin.detector.channels import Channels
from nids_plugin.features.maker import FeatureMaker
from nids_plugin.networks import PRIVATE, Networks
from testkit import builders
from testkit.builders import START
from testkit.events import CLIENT, OUTSIDER, events, lookups, stream

DOMAIN = "cdn.unheard-of.example"


def timer(n, every, jitter=0.0, start=START, seed=0):
    """Times whose gaps are shortened at random by up to the share `jitter`."""
    return start + np.cumsum(every * (1 - jitter * np.random.default_rng(seed).random(n)))


def polls(ts, src=CLIENT, dst=OUTSIDER, **columns):
    """Short connections of one size."""
    sizes = {"src_packets": 8, "src_bytes": 1300, "dst_packets": 8, "dst_bytes": 3600}
    columns = {"dst_port": 443, "duration": 0.3, **sizes, **columns}
    return builders.flows(np.asarray(ts, float), src, dst, **columns)


def transfer(sent, start=START, received=None, duration=600, **columns):
    """One connection. Unless told otherwise, only acknowledgements come back."""
    received = sent / 50 if received is None else received
    return polls(
        [start], duration=duration, src_bytes=sent, src_packets=10 + sent / 1400,
        dst_bytes=received, dst_packets=10 + received / 1400, **columns,
    )  # fmt: skip


def within(flows, log, **columns):
    """One event just after the start of each of these connections."""
    made = events(log, flows.rows["ts"] + 0.05, uid=flows.uid.to_pylist(), **columns)
    for name in ("src_hi", "src_lo", "dst_hi", "dst_lo", "src_port", "dst_port", "vlan"):
        made.rows[name] = flows.rows[name]
    return made


def answer(name, address=OUTSIDER, start=START - 5, **columns):
    return lookups([name], start=start, detail=address, **columns)


def browsing(n=5, src=CLIENT):
    """Look-ups and the visits that they lead to, which show that the sensor sees DNS."""
    visits = polls(START - 60 + np.arange(n), src, ("192.0.2.1", np.arange(n)))
    return [*(answer(f"w{i}.test", f"192.0.2.{1 + i}", START - 70) for i in range(n)), visits]


def office(hosts=20):
    """Other hosts, which show that a destination is rare."""
    return polls(START - 30 + np.arange(hosts), ("10.0.2.1", np.arange(hosts)), "192.0.2.200")


class Watcher:
    """`Channels`, with what the detector puts before it."""

    def __init__(self):
        self.channels, self.describe = Channels(), FeatureMaker()

    def take(self, batch):
        return self.channels.take(batch, self.describe(batch), Networks(PRIVATE).contain)


def findings(*parts):
    return Watcher().take(stream(*parts))


def leads(*parts):
    watcher = Watcher()
    watcher.take(stream(*parts))
    return watcher.channels.leads()
