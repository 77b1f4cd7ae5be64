"""Small data sets with a known answer, and a recipe that learns them in seconds."""

from dataclasses import replace

import numpy as np

from nids_plugin.model.windows import window_table
from nids_trainer.data.dataset import Dataset, Part
from nids_trainer.recipes import GATEWAY

CLASSES = ("benign", "scan", "flood")
TINY = replace(
    GATEWAY, forest_trees=4, boost_trees=4, prototypes=48, filters=8, units=4, batch=64,
    epochs=2, epoch_samples=1280, learning_rate=0.03,
)  # fmt: skip


def part(rows, seed):
    """Hosts of 20 flows each. Column N is high for class N."""
    rng = np.random.default_rng(seed)
    hosts = np.arange(rows) // 20
    labels = hosts % len(CLASSES)
    features = rng.normal(size=(rows, 6)).astype(np.float32)
    features[np.arange(rows), labels] += 4
    return Part(100 + 10 * features, window_table(hosts), labels, hosts)


def dataset(window="originator"):
    columns = [f"column{n}" for n in range(6)]
    return Dataset("conn", columns, CLASSES, part(900, 0), part(300, 1), part(300, 2), window)


HEADER = [
    "Src IP", "Dst Port", "Flow Duration", "Total Fwd Packet", "Flow Bytes/s", "Flow IAT Mean",
    "Fwd RST Flags", "Label",
]  # fmt: skip


def cic_rows(count=600, seed=0):
    """CICFlowMeter rows in runs of 30: benign, DoS Hulk, benign, PortScan."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        kind = number // 30 % 4
        label, typical = (("BENIGN", 900), ("DoS Hulk", 90000), ("BENIGN", 900), ("PortScan", 9))[
            kind
        ]
        duration = int(typical * rng.uniform(1, 2))
        numbers = (80, duration, rng.integers(1, 9), round(rng.uniform(0, 99), 2), duration / 4, 0)
        rows.append([f"10.0.0.{kind}", *map(str, numbers), label])
    return rows


def csv_text(rows, header=HEADER, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in ([header] if header else []) + rows)


def nsl_rows(count=300, seed=0):
    rng, rows = np.random.default_rng(seed), []
    kinds = [("normal", "http", "SF"), ("neptune", "private", "S0"), ("satan", "X11", "REJ")]
    for number in range(count):
        label, service, flag = kinds[number % 3]
        numbers = [str(n) for n in rng.integers(0, 9, 2)] + ["0"] * 35
        rows.append(["0", "tcp", service, flag, *numbers, label, "21"])
    return rows
