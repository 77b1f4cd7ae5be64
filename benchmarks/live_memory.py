"""The memory of `run` under a spoofed flood, and whether a scan inside the flood is reported.

python -m benchmarks.live_memory
"""

import tempfile
import time
from pathlib import Path

import click
import psutil

from testkit import builders, logs
from testkit.rig import json_lines, plugin, sensor_status

SCANNER = "203.0.113.66"


@click.command(help=__doc__)
@click.option("--flows", default=10_000_000, show_default=True)
def main(flows: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        log, state, alerts = (Path(name, part) for part in ("conn.log", "state", "alerts.json"))
        with log.open("wb") as out:
            out.write(logs.header("tsv"))
            for number, flood in enumerate(logs.traffic("flood", flows)):
                if number == flows // logs.CHUNK * 3 // 4:  # one row in 200, for 200 seconds
                    scan = builders.scan(1000, SCANNER, start=flood.rows["ts"][0], seconds=200)
                    flood = builders.mix(flood, scan)
                out.write(logs.render(flood, "tsv"))
        most = [0] * 10
        with plugin("run", "--once", "--follow", log, "--state-dir", state, "--eve", alerts) as run:
            process = psutil.Process(run.child.pid)
            while run.child.poll() is None:
                behind = sensor_status(state, "ship").get("lag_bytes") or None
                tenth = 9 - 10 * behind // (log.stat().st_size + 1) if behind else 9 * any(most[1:])
                most[tenth] = max(most[tenth], process.memory_info().rss)
                time.sleep(0.02)
        print(f"flows: {sensor_status(state, 'serve')['flows']:,}")
        print("most resident MB in each tenth:", *(f"{m / 1e6:.0f}" if m else "-" for m in most))
        for alert in json_lines(alerts):
            print(alert["alert"]["signature"], alert["nids"]["msg"])


if __name__ == "__main__":
    main()
