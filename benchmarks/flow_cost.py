"""What flow-log.zeek costs Zeek in CPU time and in memory.

python -m benchmarks.flow_cost time "$NIDS_DATA"/pcaps/*.pcap.xz --rival ZEEK_FLOWMETER/scripts
python -m benchmarks.flow_cost memory
"""

import lzma
import os
import struct
import subprocess
import tempfile
from pathlib import Path

import click
import dpkt
import psutil

from nids_trainer.flow_model.captures import SCRIPT
from testkit import captures


@click.group(help=__doc__)
def main() -> None:
    pass


def cpu_seconds(capture: Path, *scripts: str) -> float:
    """User and system time of all Zeek's threads, its log writers included."""
    command = ["zeek", "-C", "-r", str(capture), *scripts]
    zeek = subprocess.Popen(command, cwd=capture.parent, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(zeek.pid, 0)
    if status:
        raise click.ClickException(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime


def one_after_another(paths: list[Path]) -> list[captures.Packet]:
    packets, start = [], captures.START
    for path in paths:
        with lzma.open(path) as file:
            own = list(dpkt.pcap.Reader(file))
        packets += [(start + ts - own[0][0], frame) for ts, frame in own]
        start = packets[-1][0] + 600
    return packets


@main.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--rival", required=True, type=click.Path(exists=True, resolve_path=True))
@click.option("--copies", default=2, help="How often the captures are repeated.")
@click.option("--rounds", default=3)
def time(paths: tuple[Path, ...], rival: str, copies: int, rounds: int) -> None:
    """CPU time over the joined captures: the best of some interleaved rounds."""
    setups = {"Zeek alone": (), "flow-log.zeek": (str(SCRIPT),), "zeek-flowmeter": (rival,)}
    packets = one_after_another(list(paths) * copies)
    with tempfile.TemporaryDirectory() as scratch:
        capture = captures.write_pcap(Path(scratch, "joined.pcap"), packets)
        runs = [[cpu_seconds(capture, *s) for s in setups.values()] for _ in range(rounds)]
    print(f"{len(packets):,} packets")
    for name, times in zip(setups, zip(*runs, strict=True), strict=True):
        print(f"{name:15}", *(f"{t:6.2f} s" for t in sorted(times)))
    alone, ours, theirs = map(min, zip(*runs, strict=True))
    print(f"flow-log.zeek adds {(ours - alone) / (theirs - alone):.2f} of what zeek-flowmeter adds")


@main.command()
@click.option("--connections", default=1_000_000)
@click.option("--rate", default=500, help="New connections a second, in the capture's time.")
@click.option("--alone", is_flag=True, help="Leave the script out.")
def memory(connections: int, rate: int, alone: bool) -> None:
    """Zeek's resident memory while it reads unanswered SYNs, each from a source of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        header = captures.write_pcap(Path(scratch, "empty.pcap")).read_bytes()
        command = ["zeek", "-b", "-C", "-r", "-", *([] if alone else [str(SCRIPT)])]
        frame = captures.tcp(("10.0.0.0", 40000), (captures.VICTIM, 80), captures.SYN)
        with subprocess.Popen(command, cwd=scratch, stdin=subprocess.PIPE) as zeek:
            zeek.stdin.write(header)
            for n in range(1, connections + 1):
                seconds, micros = divmod(int(captures.START * 1e6) + n * 10**6 // rate, 10**6)
                record = struct.pack("<IIII", seconds, micros, len(frame), len(frame))
                zeek.stdin.write(record + frame[:27] + n.to_bytes(3, "big") + frame[30:])
                if n % (connections // 10) == 0:
                    megabytes = psutil.Process(zeek.pid).memory_info().rss / 1e6
                    print(f"{n:>9,} connections {megabytes:6.0f} MB", flush=True)
        if not alone:
            with Path(scratch, "flow.log").open() as log:
                print(f"{sum(not line.startswith('#') for line in log):,} rows in flow.log")


if __name__ == "__main__":
    main()
