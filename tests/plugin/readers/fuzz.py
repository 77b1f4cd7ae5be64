"""Feeds damaged logs to the readers. For a long run: python -m tests.plugin.readers.fuzz 600"""

import bz2
import faulthandler
import gzip
import itertools
import lzma
import random
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa

from nids_plugin.errors import NidsError
from nids_plugin.readers import Problems, read_logs
from tests.plugin.readers.samples import NAMES, TABLE, TEXT, flow_log

SEEDS = [text.encode() for text in (*TEXT.values(), flow_log(), flow_log(True))] + [
    "".join(between.join(row) + "\r\n" for row in [NAMES, *TABLE]).encode() for between in ",;| "
]
TOKENS = [
    *(bytes([byte]) for byte in b'\0\t\n\r "#,-.:;\\{}[]|\x80\xff'),
    *b"null true nan inf -1 1e999 1e308 99999999999999999999999 :: ::1.2.3.4 (empty)".split(),
    *(b"\n#fields", b"\n#types\t", b"\n#unset_field\t0\n", b"\xef\xbb\xbf", b"\\ud800", b"   "),
    *(b"[" * 5000, b'{"a":' * 5000, b"9" * 5000, b"2024-02-30T00:00:00Z", b"\nnull\n", b"\n{}\n"),
    *(b'"_path":"dns",', b'"vlan":[1,2],', b'"fwd.packets":1,', b'"flow":7,', b'"ts":"x",'),
]
PACKERS = [bytes] * 12 + [
    gzip.compress,
    bz2.compress,
    lambda data: lzma.compress(data, preset=0),
    lambda data: pa.compress(data, "zstd", asbytes=True),
]


def mutate(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        at = rng.randrange(min(len(data), rng.choice([700, len(data)])) + 1)
        other = rng.choice(SEEDS)
        start = rng.choice([0, rng.randrange(len(other))])
        new = rng.choice(
            [b"", rng.randbytes(2), other[start : start + 900], *rng.sample(TOKENS, 5)]
        )
        data = data[:at] + new + data[at + rng.choice([0, 0, 1, 3, 12, 300]) :]
    return data


def try_one(seed, path):
    """Read one damaged log. Only NidsError may come out, and every flow must be sound."""
    rng = random.Random(seed)
    pack = rng.choice(PACKERS)
    data = pack(mutate(rng.choice(SEEDS), rng))
    path.write_bytes(mutate(data, rng) if pack is not bytes and rng.random() < 0.5 else data)
    problems = Problems()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            batches = list(read_logs(path, problems))
    except NidsError:
        return
    assert all(line.isprintable() for line in problems.summary())
    for flows in batches:
        assert None not in flows.uid.to_pylist() and len(flows.uid) == len(flows)
        for name in ("ts", "duration", "src_packets", "src_bytes", "dst_packets", "dst_bytes"):
            assert np.all(np.isfinite(flows.rows[name]) & (flows.rows[name] >= 0))


if __name__ == "__main__":
    first, end = random.randrange(1 << 40), time.process_time() + float(sys.argv[1])
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as folder:
        for count in itertools.takewhile(lambda _: time.process_time() < end, itertools.count()):
            faulthandler.dump_traceback_later(60, exit=True)  # a hang
            try:
                try_one(first + count, Path(folder, "conn.log"))
            except Exception:
                print("failed on seed", first + count)
                raise
    print(f"{count + 1:,} logs from seed {first}, {time.process_time():.0f} s of CPU: no failure")
