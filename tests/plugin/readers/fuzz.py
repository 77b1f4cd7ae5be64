"""Feeds damaged logs to the readers.

For a long run: python -m tests.plugin.readers.fuzz SECONDS [READER...]
"""

import bz2
import faulthandler
import gzip
import itertools
import lzma
import random
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from nids_plugin.errors import NidsError
from nids_plugin.events import LOGS, TEXT_LIMITS
from nids_plugin.readers import Problems, read_logs
from testkit.builders import START
from testkit.other_logs import as_json, as_table, eve_record, zeek_record
from tests.plugin.readers.samples import NAMES, RECORDS, TABLE, TEXT, flow_log, tsv
from tests.plugin.readers.test_stored import archive
from tests.plugin.readers.test_wrappers import WRAPPERS, in_ecs, wrapped


def each_log(record):
    return [found for log in LOGS for n in range(3) if (found := record(log, START + n))]


ZEEK_EVENTS, EVE_EVENTS = as_json(each_log(zeek_record)), as_json(each_log(eve_record))
TABLES = [as_table(log, [zeek_record(log, START + n) for n in range(9)]) for log in LOGS]
# The seeds of each reader, which gets an equal share of the runs.
READERS = {
    "flows": [*TEXT.values(), flow_log(), flow_log(True), tsv(TABLE[::-1])],
    "sheets": ["".join(gap.join(row) + "\r\n" for row in [NAMES, *TABLE]) for gap in ",;| "],
    "zeek's tables": TABLES,
    "zeek's json": [ZEEK_EVENTS, *(as_json([zeek_record(log)] * 9) for log in LOGS)],
    "eve": [EVE_EVENTS, EVE_EVENTS + TEXT["eve"]],
    "wrapped": [wrapped(way, text) for way in WRAPPERS for text in (ZEEK_EVENTS, EVE_EVENTS)],
    "ecs": [as_json(list(map(in_ecs, RECORDS)))],
    "archives": [TEXT["tsv"], *TABLES],
    "folders": [*TEXT.values(), *TABLES, ZEEK_EVENTS, EVE_EVENTS],
}
SEEDS = [text.encode() for texts in READERS.values() for text in texts]
TOKENS = [
    *(bytes([byte]) for byte in b'\0\t\n\r "#,-.:;\\{}[]|\x80\xff'),
    *b"null true nan inf -1 1e999 1e308 99999999999999999999999 :: ::1.2.3.4 (empty)".split(),
    *(b"\n#fields", b"\n#types\t", b"\n#unset_field\t0\n", b"\xef\xbb\xbf", b"\\ud800", b"   "),
    *(b"[" * 5000, b'{"a":' * 5000, b"9" * 5000, b"2024-02-30T00:00:00Z", b"\nnull\n", b"\n{}\n"),
    *(b'"_path":"dns",', b'"vlan":[1,2],', b'"fwd.packets":1,', b'"flow":7,', b'"ts":"x",'),
    *(
        b'"event_type":"smb",',
        b'"dns":[],',
        b'"id":{},',
        b'"answers":[null,{}],',
        b'"message":"{",',
    ),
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


def damaged(reader, rng):
    pack = rng.choice(PACKERS)
    data = pack(mutate(rng.choice(READERS[reader]).encode(), rng))
    return mutate(data, rng) if pack is not bytes and rng.random() < 0.5 else data


def write_input(reader, rng, folder):
    if reader == "archives":
        members = {name: damaged(reader, rng) for name in ("conn.log", "dns.log")}
        path = archive(folder / rng.choice(["logs.zip", "logs.tgz"]), members)
        data = path.read_bytes()
        data = gzip.decompress(data) if path.suffix == ".tgz" and rng.random() < 0.5 else data
        path.write_bytes(mutate(data, rng) if rng.random() < 0.7 else data)
        return path
    names = ["conn.log", "open_conn.log", "conn.1.log", "dns.log"]
    paths = [folder / name for name in (names if reader == "folders" else [rng.choice(names)])]
    for path in paths:
        path.write_bytes(damaged(reader, rng))
    return paths


def try_one(seed, folder, readers=tuple(READERS)):
    """Read one damaged input. Only NidsError may come out, and all that is read must be sound."""
    rng, problems = random.Random(seed), Problems()
    paths = write_input(readers[seed % len(readers)], rng, folder)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            batches = list(read_logs(paths, problems))
    except NidsError:
        return
    assert all(line.isprintable() for line in problems.summary())
    for flows in batches:
        assert None not in flows.uid.to_pylist() and len(flows.uid) == len(flows)
        for name in ("ts", "duration", "src_packets", "src_bytes", "dst_packets", "dst_bytes"):
            assert np.all(np.isfinite(flows.rows[name]) & (flows.rows[name] >= 0))
        if flows.events is not None:
            check_events(flows.events, len(flows))


def check_events(events, flows):
    assert np.all(np.diff([0, *events.rows["position"].tolist(), flows]) >= 0)
    for name in ("ts", "sent", "received"):
        assert np.all(np.isfinite(events.rows[name]) & (events.rows[name] >= 0))
    for name, array in events.texts.items():
        texts = [text.encode() for text in array.to_pylist()]
        assert len(texts) == len(events) > 0 and max(map(len, texts)) <= TEXT_LIMITS[name]
        assert min(b"".join(texts), default=32) >= 32


if __name__ == "__main__":
    first, end = random.randrange(1 << 40), time.process_time() + float(sys.argv[1])
    chosen, failures = tuple(sys.argv[2:] or READERS), 0
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as folder, suppress(KeyboardInterrupt):
        for count in itertools.takewhile(lambda _: time.process_time() < end, itertools.count()):
            faulthandler.dump_traceback_later(300, exit=True)  # a hang
            try:
                try_one(first + count, Path(folder), chosen)
            except Exception:
                print("failed on seed", first + count, traceback.format_exc(-3), flush=True)
                failures += 1
    seconds = time.process_time()
    print(f"{count + 1:,} inputs from seed {first}, {seconds:.0f} s of CPU: {failures} failures")
    sys.exit(bool(failures))
