"""Reads a sensor's logs once, for the evidence of several incidents."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nids_plugin.output.report.evidence.archive import files_touching
from nids_plugin.output.report.evidence.collector import Collector
from nids_plugin.output.report.evidence.exhibits import Evidence
from nids_plugin.output.report.evidence.selection import Selection
from nids_plugin.output.report.incident import Incident
from nids_plugin.readers import Problems, find_logs, merge, read_logs

MOST_INCIDENTS = 200  # each costs a pass over the rows of its time


def gather(
    incidents: Sequence[Incident], logs: Sequence[str], problems: Problems
) -> dict[str, Evidence]:
    """The evidence for the first attacks among `incidents`, by ID. Without `logs` there is none."""
    if not logs:
        return {}
    selections = [Selection(incident) for incident in incidents if incident.family]
    if len(selections) > MOST_INCIDENTS:
        problems.remarks.append(
            f"Evidence is given for the first {MOST_INCIDENTS} incidents; --show gives any other's."
        )
    by_sensor = defaultdict(list)
    for selection in selections[:MOST_INCIDENTS]:
        if selection.has_parties:
            own_logs = _logs_of(selection.incident.latest.sensor, logs)
            by_sensor[own_logs].append(Collector(selection))
    for paths, collectors in by_sensor.items():
        _collect(paths, collectors, problems)
    return {c.selection.incident.id: c.evidence() for some in by_sensor.values() for c in some}


def _logs_of(sensor: str | None, logs: Sequence[str]) -> tuple[Path, ...]:
    """`scan` names a sensor after its folder. Where none has that name, all the logs are its."""
    paths = tuple(map(Path, logs))
    inner = [path for folder in paths if folder.is_dir() for path in folder.iterdir()]
    for candidates in (paths, inner):
        named = [p for p in candidates if sensor in (p.absolute().name, str(p.absolute()))]
        if named:
            return tuple(named)
    return paths


def _collect(paths: Sequence[Path], collectors: Sequence[Collector], problems: Problems) -> None:
    periods = [(c.selection.files_from, c.selection.files_to) for c in collectors]
    files = files_touching(find_logs(paths, events=True), periods)
    if not files:
        return
    for batch in read_logs(files, problems):
        times = merge.times(batch)
        began = np.append(batch.rows["ts"], times).min(initial=np.inf)
        ended = times.max(initial=-np.inf)
        for collector, (start, end) in zip(collectors, periods, strict=True):
            if began <= end and ended >= start:
                collector.take(batch)
