"""What the channels cost beside the features, and that ever new names take no more memory.

python -m benchmarks.channels_cost
"""

import time

import numpy as np
import psutil

from nids_plugin.detector.channels import Channels
from nids_plugin.features.maker import FeatureMaker
from nids_plugin.model.history import STEP
from nids_plugin.networks import PRIVATE, Networks
from testkit import logs
from testkit.builders import START
from testkit.channels import Watcher, polls, within
from testkit.events import lookups, stream

FLOWS, NAMES = 1_000_000, 10_000_000


def cpu_per_flow(kind):
    """Microseconds of the channels, and of the features, which every flow needs anyway."""
    describe, channels, home = FeatureMaker(), Channels(), Networks(PRIVATE)
    spent = []
    for flows in logs.traffic(kind, FLOWS):
        for at in range(0, len(flows), STEP):
            batch, began = flows[at : at + STEP], time.process_time()
            described = describe(batch)
            between = time.process_time()
            channels.take(batch, described, home.contain)
            spent.append((time.process_time() - between, between - began, len(batch)))
    ours, features, flows = np.sum(spent[1:], axis=0)  # the first batch compiles
    return 1e6 * ours / flows, 1e6 * features / flows


def memory_by_names():
    """Megabytes of the process after each tenth of the names, each looked up and visited."""
    watcher, sizes, batches = Watcher(), [], NAMES // STEP + 1
    for batch in range(batches):
        numbers = range(batch * STEP, (batch + 1) * STEP)
        names = [f"host.name-{i}.test" for i in numbers]
        answers = [f"11.{i >> 16}.{i >> 8 & 255}.{i & 255}" for i in numbers]
        visits = polls(START + np.array(numbers) / 100, dst=("11.0.0.0", np.array(numbers)))
        asked = lookups(names, 0.01, start=visits.rows["ts"][0], detail=answers)
        watcher.take(stream(asked, within(visits, "ssl", name=names), visits))
        if (batch + 1) % (batches // 10) == 0:
            sizes.append(round(psutil.Process().memory_info().rss / 1e6))
    return sizes


if __name__ == "__main__":
    for kind in logs.KINDS:
        ours, features = cpu_per_flow(kind)
        print(f"{kind}: {ours:.3f} us a flow, {ours / features:.2f} of what the features take")
    print(f"MB after each {NAMES // 10:,} names:", *memory_by_names())
