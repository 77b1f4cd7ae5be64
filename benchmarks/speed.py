"""Measures everything in docs/speed.md, and prints its tables.

\b
    python -m benchmarks.speed                      # the headline figures
    python -m benchmarks.speed --full               # every traffic kind in every format
    python -m benchmarks.speed real                 # public logs; needs $NIDS_DATA
    python -m benchmarks.speed training             # fit and adapt; needs $NIDS_DATA
    python -m benchmarks.speed --update docs/speed.md
"""

import os
import platform
import re
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

import click

from benchmarks import real_logs
from benchmarks.process import installed, job, run

KINDS, FORMATS = ("calm", "scan", "flood", "mix"), ("tsv", "json", "eve")
NOTICES = 50_000
AGAINST_ZAT = ("`scan`, flows/s", "zat, rows/s", "Times zat", "The same by CPU time")


def table(titles, rows):
    lines = [titles, ["---", *["--:"] * (len(titles) - 1)], *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def timings(runs):
    rows = [[name, *(f"{x:.1f}" for x in r[:2]), f"{r.peak_mb:.0f}"] for name, r in runs.items()]
    return table(["Command", "Seconds", "CPU seconds", "Peak MB"], rows)


class Bench:
    """Each section gives one Markdown table. A measurement that two of them need is made once."""

    def __init__(self, folder, model, rows, full, repeat):
        self.folder, self.model, self.rows, self.full = folder, model, rows, full
        self.repeat = repeat
        self.log, self.scan, self.zat = map(cache, (self.log, self.scan, self.zat))

    def log(self, kind, form, rows):
        return job("write", self.folder, kind, form, rows).answer

    def median(self, start, *arguments):
        return sorted(start(*arguments) for _ in range(self.repeat))[self.repeat // 2]

    def scan(self, kind, form, rows):
        log = self.log(kind, form, rows)
        return self.median(installed, "nids-plugin", "scan", log, "--model", self.model)

    def zat(self, kind):
        return self.median(job, "zat", self.log(kind, "tsv", self.rows))

    def real(self):
        rows = []
        for name in real_logs.SETS:
            log = job("write_real", self.folder, os.environ["NIDS_DATA"], name, self.rows).answer
            zat = self.median(job, "zat", log)
            scan = self.median(installed, "nids-plugin", "scan", log, "--model", self.model)
            rates = (f"{self.rows / took.seconds:,.0f}" for took in (scan, zat))
            ratios = zat.seconds / scan.seconds, zat.cpu_seconds / scan.cpu_seconds
            rows.append([name, *rates, *(f"{x:.2f}" for x in ratios), f"{scan.peak_mb:.0f}"])
        return f"{self.rows:,} rows.\n\n" + table(["Log", *AGAINST_ZAT, "Peak MB"], rows)

    def traffic(self):
        plain = job("plain", self.log("mix", "tsv", self.rows), self.model).answer
        rows = []
        for kind in KINDS:
            for form in FORMATS if self.full or kind == "mix" else FORMATS[:1]:
                zat, scan = self.zat(kind), self.scan(kind, form, self.rows)
                rate = self.rows / scan.seconds
                rows.append(
                    [
                        f"{kind}, {form.upper()}",
                        f"{rate:,.0f}",
                        f"{self.rows / zat.seconds:,.0f}",
                        f"{zat.seconds / scan.seconds:.2f}",
                        f"{zat.cpu_seconds / scan.cpu_seconds:.2f}",
                        f"{rate / plain:.0f}",
                        f"{scan.peak_mb:.0f}",
                    ]
                )
        return f"{self.rows:,} rows. The plain stack judges {plain:,.0f} flows/s.\n\n" + table(
            ["Traffic", *AGAINST_ZAT, "Times the plain stack", "Peak MB"], rows
        )

    def sizes(self):
        rows = []
        for size in sorted({1000, self.rows // 20, self.rows // 2, self.rows * 5}):
            scan = self.scan("mix", "tsv", size)
            rate = size / scan.seconds
            rows.append([f"{size:,}", f"{scan.seconds:.2f}", f"{rate:,.0f}", f"{scan.peak_mb:.0f}"])
        return table(["Rows of the mix", "Seconds", "Flows/s", "Peak MB"], rows)

    def interfaces(self):
        log, scan = self.log("mix", "tsv", self.rows), self.scan("mix", "tsv", self.rows)
        reading, api = job("read", log), job("api", log, self.model)
        small = job("api", self.log("mix", "tsv", 1000), self.model).answer
        live = self.median(self.catch_up, log)
        ways = [
            ("`scan`", scan.seconds, scan.peak_mb, ""),
            ("`run`, over ZeroMQ", live.seconds, live.peak_mb, self.live_latency()),
            ("Reading alone", reading.seconds, reading.peak_mb, ""),
            ("`detect(frame)`", api.answer, api.peak_mb, f"{small * 1e3:.0f} ms for 1,000 rows"),
        ]
        rows = [
            [name, f"{self.rows / took:,.0f}", f"{scan.seconds / took:.0%}", f"{peak:.0f}", latency]
            for name, took, peak, latency in ways
        ]
        return table(["The mix through", "Flows/s", "Of `scan`", "Peak MB", "Latency"], rows)

    def catch_up(self, log):
        with tempfile.TemporaryDirectory() as state:
            follow = "--once", "--follow", log, "--state-dir", state, "--model", self.model
            return installed("nids-plugin", "run", *follow)

    def live_latency(self):
        if not shutil.which("zeek"):
            return "needs Zeek"
        measured = run(sys.executable, "-m", "benchmarks.live_latency", "--seconds", 15)
        return "<br>".join(measured.output.splitlines())

    def engines(self):
        rows = [
            [name, size, *(x for s in stages for x in (f"{s * 1e3:.2f}", f"{size / s:,.0f}"))]
            for name, size, *stages in job("engines", self.model).answer
        ]
        stages = [f"Stage {n}, {unit}" for n in (1, 2) for unit in ("ms", "windows/s")]
        return table(["Engine", "Batch", *stages], rows)

    def commands(self):
        notices = job("write_notices", self.folder / "notice.log", NOTICES).answer
        page, bundle = self.folder / "report.html", self.folder / "bundle"
        shutil.rmtree(bundle, ignore_errors=True)
        runs = {
            f"`report`, {NOTICES:,} incidents": installed("nids-plugin", "report", notices),
            "The same with `--html`": installed("nids-plugin", "report", notices, "--html", page),
            "`export` of a bundle": installed("nids-train", "export", self.model, "--out", bundle),
        }
        return timings(runs)

    def training(self):
        labelled, calm = Path(os.environ["NIDS_DATA"], "conn"), self.log("calm", "tsv", 10**6)
        with tempfile.TemporaryDirectory() as out:
            fit = installed("nids-train", "fit", labelled, "--out", f"{out}/run")
            export = installed("nids-train", "export", f"{out}/run", "--out", f"{out}/bundle")
            adapt = installed("nids-train", "adapt", calm, "--yes", "--out", f"{out}/site")
        names = (
            "`fit` on the public conn logs",
            "`export` of that run",
            "`adapt` to 1,000,000 flows",
        )
        return timings(dict(zip(names, (fit, export, adapt), strict=True)))

    def machine(self):
        cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        cores, name = len(os.sched_getaffinity(0)), cpu[1] if cpu else platform.machine()
        return f"Measured on {cores} cores of {name}, with Python {platform.python_version()}."


SECTIONS = ("machine", "traffic", "sizes", "interfaces", "engines", "commands")


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice([*SECTIONS, "real", "training"]))
@click.option("--rows", default=2_000_000, show_default=True, help="Sizes go up to 5 times this.")
@click.option("--model", default="conn", show_default=True)
@click.option("--full", is_flag=True, help="Every traffic kind in every format.")
@click.option("--repeat", default=1, help="Take the median of this many timings of each rate.")
@click.option("--keep", type=Path, help="Keep the generated logs in this folder, and reuse them.")
@click.option("--update", type=Path, help="Replace the tables in this page.")
def main(sections, rows, model, full, repeat, keep, update):
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(keep or Path(scratch), model, rows, full, repeat)
        bench.folder.mkdir(parents=True, exist_ok=True)
        # Fills Numba's cache, as the first run after an install does.
        bench.scan("mix", "tsv", 50_000)
        for name in sections or SECTIONS:
            text = getattr(bench, name)()
            print(f"## {name}\n\n{text}\n", flush=True)
            if update:
                before, mark, rest = update.read_text().partition(f"<!-- {name} -->\n")
                update.write_text(f"{before}{mark}{text}\n{rest[rest.index('<!-- end -->') :]}")


if __name__ == "__main__":
    main()
