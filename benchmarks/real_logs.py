"""Public logs laid end to end on a rising clock, and repeated, to make one of any size."""

import gzip
import itertools
import statistics
from pathlib import Path

# Each set is a pattern under $NIDS_DATA, of logs that have the same columns.
SETS = {
    "A university's border": "networks/ctu-campus/*/conn.*",
    "The 134 labelled logs": "conn/*/*.conn.log.gz",
}
START = 1_767_225_600.0


def read(path):
    """A log's header, and the time and the rest of each row."""
    lines = gzip.decompress(path.read_bytes()).decode().splitlines(keepends=True)
    header = [line for line in lines if line.startswith("#") and not line.startswith("#close")]
    rows = [line.split("\t", 1) for line in lines if not line.startswith("#")]
    return "".join(header), [(float(ts), rest) for ts, rest in rows]


def write_log(folder: Path, data: Path, name: str, rows: int) -> Path:
    """The log's path. It is written unless an earlier run left it there."""
    path = folder / f"real-{list(SETS).index(name)}-{rows}.conn.log"
    if path.exists():
        return path
    logs = [read(log) for log in sorted(data.glob(SETS[name]))]
    # Hourly files keep their times. Separate captures each begin where the last one ended.
    medians = [statistics.median(ts for ts, _ in log) for _, log in logs]
    if medians == sorted(medians):
        logs = [(logs[0][0], [row for _, log in logs for row in log])]
    with path.with_suffix(".part").open("w") as out:
        out.write(logs[0][0])
        out.writelines(itertools.islice(_lines([log for _, log in logs]), rows))
    return path.with_suffix(".part").rename(path)


def _lines(logs):
    now = START
    for log in itertools.cycle(logs):
        shift = now - min(ts for ts, _ in log)
        yield from (f"{ts + shift:.6f}\t{rest}" for ts, rest in log)
        now = max(ts for ts, _ in log) + shift
