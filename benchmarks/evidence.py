"""How long the evidence for one incident takes to find in a month's archive.

python -m benchmarks.evidence
"""

import gzip
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.process import installed
from nids_plugin.units import DAY, HOUR
from testkit import builders, notices

DAYS = 30
OTHER_LOGS = ("dns", "ssl", "http", "ssh", "x509", "kerberos")
# Only a file's first lines matter unless it is read, so the far ones are kept small.
FLOWS_NEAR, FLOWS_FAR, EVENTS = 50_000, 200, 100
BEACON_START, BEACON_HOURS = 15 * DAY + 8 * HOUR, 6
SRC, DST = "10.0.1.77", "203.0.113.200"


def write_archive(root):
    """Hourly gzipped logs in zeekctl's layout."""
    for offset in np.arange(0, DAYS * DAY, HOUR):
        start, hour = builders.START + offset, int(offset % DAY // HOUR)
        near = -HOUR <= offset - BEACON_START <= BEACON_HOURS * HOUR
        traffic = builders.calm(FLOWS_NEAR if near else FLOWS_FAR, start=start, seconds=HOUR)
        if 0 <= offset - BEACON_START < BEACON_HOURS * HOUR:
            calls = builders.flows(start + 60 * np.arange(60), SRC, DST, "c2", dst_port=443)
            traffic = builders.mix(traffic, calls)
        ends = {"id.orig_h": "10.0.1.1", "id.orig_p": 1, "id.resp_h": "10.0.0.1", "id.resp_p": 53}
        events = "".join(
            json.dumps({"ts": start + n * HOUR / EVENTS, "uid": f"C{n}", **ends}) + "\n"
            for n in range(EVENTS)
        )
        texts = dict.fromkeys(OTHER_LOGS, events)
        texts["conn"] = builders.conn_header() + "".join(builders.conn_lines(traffic))
        folder = root / f"2026-01-{offset // DAY + 1:02.0f}"
        folder.mkdir(parents=True, exist_ok=True)
        for log, text in texts.items():
            name = f"{log}.{hour:02}:00:00-{(hour + 1) % 24:02}:00:00.log.gz"
            (folder / name).write_bytes(gzip.compress(text.encode(), 1))


def main():
    beacon = notices.told(
        "Command_And_Control", SRC, DST, 443, name="a",
        start=BEACON_START, seconds=BEACON_HOURS * HOUR,
    )  # fmt: skip
    with tempfile.TemporaryDirectory() as scratch:
        logs, log = Path(scratch, "logs"), notices.write(Path(scratch, "notice.log"), [beacon])
        write_archive(logs)
        print(f"{len(list(logs.glob('*/*'))):,} files")
        for name, more in (("without evidence", ()), ("with evidence", ("--logs", logs))):
            took = installed("nids-plugin", "report", log, "--show", "a", *more)
            print(f"{name}: {took.seconds:.1f} s, {took.cpu_seconds:.1f} s of CPU")
        assert f" {60 * BEACON_HOURS} rows" in took.output, "some of the beacon's flows were missed"


if __name__ == "__main__":
    main()
