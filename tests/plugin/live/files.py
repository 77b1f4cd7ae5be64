"""Small logs whose rows are numbered by their second, and what sensors do to them."""

import gzip
import os
import time

from nids_plugin.live.follower import Follower
from testkit.builders import conn_header

HEADER = conn_header()


def rows(first, end, step=1):
    flow = "10.0.0.1\t40000\t10.0.0.2\t80\ttcp\t0.1\tSF\t5\t400\t5\t900"
    return "".join(f"{1767225600 + i}.0\tC{i}\t{flow}\n" for i in range(first, end, step))


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as out:
        out.write(text)


def pack(path, to):
    to.parent.mkdir(parents=True, exist_ok=True)
    to.write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def follow(*logs, place="", archives=()):
    follower = Follower(logs, archives)
    follower.seek(place)
    return follower


def read(follower):
    """The numbers of all the rows that are there now."""
    found, deadline = [], time.monotonic() + 120  # kernels may have to be compiled
    while (flows := follower.read()) is not None or not follower.caught_up:
        if flows is not None:
            found += [int(uid.lstrip("C")) for uid in flows.uid.to_pylist()]
        assert time.monotonic() < deadline
    return found
