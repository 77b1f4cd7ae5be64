"""Feeds damaged frames to the ZeroMQ decoder, and what it accepts to what comes after it.

python -m benchmarks.live_fuzz
"""

import faulthandler
import json
import random
import struct
import time
from collections import Counter
from dataclasses import replace
from typing import Any

import click
import numpy as np

from nids_plugin.arrays import strings
from nids_plugin.detector import Detector
from nids_plugin.errors import NidsError
from nids_plugin.events import EVENT, Events
from nids_plugin.live.messages import Ack, Batch, Hello, Tick, Welcome, decode, encode
from nids_plugin.live.watch import Model
from nids_plugin.notices import Notice, notice_fields, notice_from
from nids_plugin.output.notice_log import as_record
from nids_plugin.output.to_eve import as_alert
from nids_plugin.settings import load_settings
from testkit import builders

VALUES = [
    None, True, 0, 1, -1, 2**31, 2**63, 10**400, 1e308, -1e308, float("nan"), "", "\0", "\ud800",
    "9" * 5000, "\u0660", "batch", "ack", [], [[]], [""], ["a"] * 300, {}, [{}],
]  # fmt: skip


def seeds() -> list[bytes]:
    notice = Notice(1.5, "NIDS::Scan", "m", "s", "12", "10.0.0.5", None, 22, "tcp", 3, 0.5)
    measured = replace(builders.calm(2), measures={"a": np.ones(2), "b": np.ones(2)})
    lookups = np.zeros(2, EVENT)
    lookups["ts"] = builders.START
    named = builders.calm(3).with_events(Events.of(lookups, name=strings(["a.example", "b.test"])))
    return [
        encode(Hello("gw", "0", ("10.0.0.0/8",))),
        *(encode(Batch(1, 0, "{}"), f) for f in (named, builders.scan(9), measured)),
        encode(Tick(1, 0, "{}", 0.5)),
        encode(Welcome("{}", "0")),
        encode(Ack(1, "", "", "e", [notice])),
    ]


def change_a_value(rng: random.Random, fields: Any) -> None:
    key = rng.choice(list(fields))
    if isinstance(fields[key], dict) and rng.random() < 0.9:
        change_a_value(rng, fields[key])
    elif key == "notices" and rng.random() < 0.9:
        change_a_value(rng, fields[key][0])
    elif type(fields[key]) is int and rng.random() < 0.5:
        fields[key] += rng.randint(-4, 4)
    else:
        fields[key] = rng.choice(VALUES)


def damage(rng: random.Random, frame: bytes) -> bytes:
    if rng.random() < 0.4:  # well-formed JSON that lies
        end = 12 + struct.unpack_from("<I", frame, 8)[0]
        change_a_value(rng, fields := json.loads(frame[12:end]))
        head = json.dumps(fields).encode()
        return frame[:8] + struct.pack("<I", len(head)) + head + frame[end:]
    data = bytearray(frame)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 4, 8, 64])
        new = rng.choice([rng.randbytes(size), b"\xff" * size, bytes(size)])
        data[at : at + size] = new if rng.random() < 0.9 else new * rng.choice([0, 2])
    return bytes(data)


@click.command(help=__doc__)
@click.option("--seconds", default=600, show_default=True, help="Of CPU time.")
@click.option("--seed", default=0, show_default=True)
def main(seconds: int, seed: int) -> None:
    rng, frames, outcomes = random.Random(seed), seeds(), Counter[str]()
    _, bundle, engine = Model.load(load_settings())
    detector, end = Detector(bundle, engine), time.process_time() + seconds
    faulthandler.enable()
    while time.process_time() < end:
        if outcomes.total() % 1000 == 0:
            faulthandler.dump_traceback_later(120, exit=True)  # a hang
        try:
            message, flows = decode(damage(rng, rng.choice(frames)))
        except NidsError:
            outcomes["refused"] += 1
            continue
        outcomes["accepted"] += 1
        notices = message.notices if isinstance(message, Ack) else []
        if flows is not None and not flows.measures and rng.random() < 0.1:
            notices = [notice_from(notice_fields(n)) for n in detector.feed(flows)]
        for notice in notices:
            json.dumps([as_record(notice), as_alert(notice)])
    print(f"{outcomes.total():,} frames in {time.process_time():.0f} s of CPU: {dict(outcomes)}")


if __name__ == "__main__":
    main()
