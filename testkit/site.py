"""A sensor's logs, all that reads them, and the things that go wrong there."""

import gzip
import os
import shutil
import sys
import time

from testkit import logs, other_logs
from testkit.rig import Process, Zeek, json_lines, until

LOGS = ("conn", "dns", "ssl", "http")
YEAR = 365 * 86_400

# The plugin, on a host whose clock is off by the number of seconds that a file holds.
_PLUGIN = """
import pathlib, sys, time
real, offset = time.time, float(pathlib.Path(sys.argv.pop(1)).read_text())
time.time = lambda: real() + offset
from nids_plugin.cli import main
main()
"""


def table(log, records):
    """The header and the rows of a log beside conn.log."""
    lines = other_logs.as_table(log, records).encode().splitlines(keepends=True)
    return b"".join(lines[: -len(records)]), b"".join(lines[-len(records) :])


def header(log):
    return logs.header("tsv") if log == "conn" else table(log, [other_logs.zeek_record(log)])[0]


class Site:
    def __init__(self, folder, stack, rng, with_zeek):
        self.logs, self.state, self.rng = folder / "logs", folder / "state", rng
        self.alerts, self.rotations = folder / "alerts.json", 0
        self.logs.mkdir()
        for log in LOGS:
            self.write(log, header(log))
        self._clock = folder / "clock"
        self._clock.write_text("0")
        (folder / "nids.toml").write_text('state_dir = "state"\ncheckpoint_seconds = 5\n')
        plugin = [sys.executable, "-c", _PLUGIN, self._clock]
        config = ["--config", folder / "nids.toml"]
        eve = [] if with_zeek else ["--eve", self.alerts]
        self.server = stack.enter_context(Process(*plugin, "serve", *config))
        ship = ["ship", "--follow", self.logs / "conn.log", *config, *eve]
        self.shipper = stack.enter_context(Process(*plugin, *ship))
        self.zeek = stack.enter_context(Zeek(folder / "zeek", self.state)) if with_zeek else None
        until(lambda: "following" in self.shipper.said)

    def write(self, log, data):
        with (self.logs / f"{log}.log").open("ab") as out:
            out.write(data)

    def kill_server(self):
        self.server.kill()
        self.server.start()

    def kill_shipper(self):
        self.shipper.kill()
        self.shipper.start()

    def restart_zeek(self):
        self.zeek.stop()
        self.zeek.start()

    def rotate(self):
        """Returns the archives."""
        self.rotations += 1
        (day := self.logs / "2026-01-01").mkdir(exist_ok=True)
        for log in LOGS:
            moved = (self.logs / f"{log}.log").rename(self.logs / f"{log}.{self.rotations}.log")
            self.write(log, header(log))
            with moved.open("rb") as plain, gzip.open(day / f"{moved.name}.gz", "wb", 1) as packed:
                shutil.copyfileobj(plain, packed)
            moved.unlink()
        return list(day.glob(f"*.{self.rotations}.log.gz"))

    def copy_and_truncate(self):
        self.rotations += 1
        for log in LOGS:
            shutil.copy(self.logs / f"{log}.log", self.logs / f"{log}.log.{self.rotations}")
            os.truncate(self.logs / f"{log}.log", 0)

    def move_clock(self):
        """The host's clock jumps a year ahead, or comes right again, and the logs are rotated."""
        offset = YEAR - int(self._clock.read_text())
        self._clock.write_text(str(offset))
        self.shipper.kill()
        for path in [*self.rotate(), *self.logs.glob("*.log")]:
            os.utime(path, (time.time() + offset,) * 2)
        self.kill_server()
        self.shipper.start()

    def shuffle_mtimes(self):
        """The logs are rotated while the shipper is down, and all come back from a backup."""
        self.shipper.kill()
        self.rotate()
        for path in list(self.logs.rglob("*.log*")):
            shutil.copy(path, self.logs / "copy").replace(path)
            os.utime(path, (time.time() + self.rng.uniform(-YEAR, YEAR),) * 2)
        self.shipper.start()

    def connections(self):
        return self.server.said.count(" connected")

    def notices(self):
        """As dictionaries with the names of a notice's fields."""
        if self.zeek:
            return [
                {name.removeprefix("nids."): value for name, value in notice.items()}
                for notice in self.zeek.notices()
            ]
        found = []
        for alert in json_lines(self.alerts):
            hosts = {"src": alert["src_ip"], "dst": alert["dest_ip"]}
            hosts = {side: host for side, host in hosts.items() if host != "0.0.0.0"}
            found.append({"note": alert["alert"]["signature"], **hosts, **alert["nids"]})
        return found
