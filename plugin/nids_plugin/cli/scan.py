"""`nids-plugin scan`: stored logs to a notice.log."""

from __future__ import annotations

import os
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, cast

import click

from nids_plugin.cli import options
from nids_plugin.cli.sensors import results_of, scan_here, scanner, sensors_of
from nids_plugin.errors import NidsError, printable
from nids_plugin.phrases import count

if TYPE_CHECKING:
    from nids_plugin.api import ScanResult
    from nids_plugin.readers import Problems


@click.command("scan")
@options.logs
@options.model
@options.engine
@click.option("--json", "as_json", is_flag=True, help="Write JSON lines instead of Zeek's TSV.")
@click.option("--out", type=click.Path(dir_okay=False), default="-", help="Default: stdout.")
@click.option("--workers", type=click.IntRange(1), help="Scan sensors on a local Dask cluster.")
@click.option("--scheduler", metavar="ADDRESS", help="Scan sensors on this Dask cluster.")
@options.local_nets
@options.config
def command(
    logs: tuple[str, ...],
    as_json: bool,
    out: str,
    workers: int | None,
    scheduler: str | None,
    config: str | None,
    **flags: Any,
) -> None:
    """Find attacks in stored logs.

    LOG is a folder of Zeek's or Suricata's logs, a log (plain or compressed), a zip or tar archive
    of logs, or - for stdin. In a folder, dns.log, ssl.log, http.log and the like are found beside
    conn.log. The files named are one sensor's; each folder is a sensor of its own, but the dated
    folders of one sensor are read together.

    \b
    Example:
      nids-plugin scan /opt/zeek/logs --out notice.log
    """
    from nids_plugin.output.notice_log import NoticeWriter
    from nids_plugin.settings import load_settings

    began, settings, sensors = time.monotonic(), load_settings(config, **flags), sensors_of(logs)
    _check_out(out, logs, config)
    scan = scanner(settings, flags["model"])
    if workers or scheduler:
        from nids_plugin.cluster import scan_sensors

        scanned = scan_sensors(sensors, scan, workers, scheduler)
    else:
        scanned = scan_here(sensors, scan)

    results = results_of(scanned)
    complaints = [line for _, lines in scanned for line in lines.summary()]
    with click.open_file(out, "w", atomic=out != "-" and not Path(out).is_char_device()) as stream:
        notices = (notice for result in results for notice in result.notices)
        coverage = [result.coverage for result in results if result.coverage]
        NoticeWriter(cast(TextIO, stream), as_json, coverage).write(
            sorted(notices, key=lambda notice: notice.ts)
        )
    for line in (*complaints, _logs_read(scanned), _summary(results, time.monotonic() - began)):
        click.echo(line, err=True)
    if any(problems.refused for _, problems in scanned):
        sys.exit(1)


def _check_out(out: str, logs: Sequence[str], config: str | None) -> None:
    """Fail now, not after the scan."""
    from nids_plugin.readers.files import files_in
    from nids_plugin.readers.names import log_of_file

    if out == "-":
        return
    if not os.access(Path(out).parent, os.W_OK) and not os.access(out, os.W_OK):
        raise NidsError(f"cannot write {out}: its folder is missing or read-only")
    if not os.path.isfile(out):
        return
    if _is_same_file(out, config or os.environ.get("NIDS_CONFIG") or ""):
        raise NidsError(f"{out} is the settings file: --out would overwrite it")
    for log in logs:
        read = [file.name for file in files_in(Path(log)) if log_of_file(file.name)]
        read.append("/dev/stdin" if log == "-" else log)
        if any(_is_same_file(out, path) for path in read):
            raise NidsError(f"{out} is one of the logs: --out would overwrite it")


def _is_same_file(one: str, other: str) -> bool:
    return os.path.exists(other) and os.path.samefile(one, other)


def _logs_read(scanned: Sequence[tuple[ScanResult | None, Problems]]) -> str:
    from nids_plugin.events import LOGS

    read = sum((Counter(result.logs) for result, _ in scanned if result), Counter())
    listed = ", ".join(f"{log} {read[log]:,}" for log in ("conn", "flow", *LOGS) if read[log])
    line = f"Logs read, with their rows: {listed or 'none'}."
    if doubled := sum(problems.doubled for _, problems in scanned):
        line += f" Left out {count(doubled, 'doubled row')}."
    return line


def _summary(results: Sequence[ScanResult], seconds: float) -> str:
    notices, muted = (sum(r.counts[name] for r in results) for name in ("notices", "muted"))
    flows = sum(r.logs.get(log, 0) for r in results for log in ("conn", "flow"))
    allowed = f", {count(muted, 'flow')} muted by the allow-list" if muted else ""
    nets = ", ".join(dict.fromkeys(net for result in results for net in result.home_networks))
    home = f"Taken as home networks: {nets}. --local-nets corrects that.\n" if nets else ""
    return (
        f"{home}{count(notices, 'notice')} from {count(flows, 'flow')}{allowed},"
        f" in {seconds:.1f} s. Engine: {printable(results[0].engine)}"
    )
