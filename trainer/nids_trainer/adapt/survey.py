"""A site's flows, and the incidents that `nids-plugin scan` finds in them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from nids_plugin.api import ScanResult, scan_logs
from nids_plugin.errors import NidsError, printable
from nids_plugin.features.home import mark_local
from nids_plugin.flows import Flows
from nids_plugin.model.bundle import Bundle
from nids_plugin.networks import Networks
from nids_plugin.notices import Notice
from nids_plugin.phrases import count
from nids_plugin.readers import Problems, read_logs
from nids_plugin.settings import Settings
from nids_trainer.data.logs import UNKNOWN, Log, from_flows

FEWEST_FLOWS, MOST_FLOWS = 200, 50_000_000


@dataclass(frozen=True)
class Sensor:
    """One sensor's flows, and the incident of each."""

    log: Log  # benign, but for what the allow-list mutes
    incident: np.ndarray  # for each flow, an index into `ids`, or -1
    ids: list[str]


@dataclass(frozen=True)
class Site:
    sensors: list[Sensor]
    incidents: dict[str, Notice]  # the latest notice of each, by its whole ID

    def __len__(self) -> int:
        return sum(len(sensor.log) for sensor in self.sensors)

    def find(self, prefix: str) -> str:
        """The whole ID of the one incident whose ID starts so."""
        found = [name for name in self.incidents if name.startswith(prefix.strip().lower())]
        if len(found) != 1:
            raise NidsError(
                f"these logs have {count(len(found), 'incident')} with an ID that starts with "
                f"{printable(prefix)}. Give `scan` and `adapt` the same logs and options"
            )
        return found[0]


def survey(
    paths: Mapping[str | None, Sequence[str]],
    bundle: Bundle,
    settings: Settings,
    problems: Problems,
) -> Site:
    """Read each sensor's logs, and scan them just as `scan` does, so that the IDs are the same."""
    if bundle.manifest.profile != "conn":
        raise NidsError("adapt fits conn models: give it conn.log or Suricata's flow events")
    sensors, incidents = [], dict[str, Notice]()
    for name, log in _read(paths, problems).items():
        mark_local(log.rows, Networks(settings.local_nets) if settings.local_nets else None)
        scan = partial(
            scan_logs, paths[name], model=bundle, sensor=name, verdicts=True,
            engine=settings.engine, local_nets=settings.local_nets,
        )  # fmt: skip
        result = scan(allow=settings.allow)
        incident, ids = _incidents(result, len(log))
        if result.counts["muted"]:
            # To learn an allowed scanner as benign would be to forget what a scan is.
            unmuted, _ = _incidents(scan(), len(log))
            log.labels[(unmuted >= 0) & (incident < 0)] = UNKNOWN
        sensors.append(Sensor(log, incident, ids))
        incidents |= {n.incident: n for n in result.notices if n.incident in ids}
    return Site(sensors, incidents)


def _incidents(result: ScanResult, flows: int) -> tuple[np.ndarray, list[str]]:
    """The incidents of the first flows. A log that is being written has more by now."""
    assert result.verdicts is not None
    if len(result.verdicts) < flows:
        raise NidsError("a log was rotated while it was being read: give adapt archived logs")
    incident = result.verdicts["incident"].cat
    return incident.codes.to_numpy()[:flows], list(incident.categories)


def _read(paths: Mapping[str | None, Sequence[str]], problems: Problems) -> dict[str | None, Log]:
    logs, flows = {}, 0
    for name, files in paths.items():
        if "-" in files:
            raise NidsError("adapt reads its logs twice, so it cannot take stdin: name the files")
        batches = []
        for batch in read_logs(files, problems):
            batches.append(batch)
            flows += len(batch)
            if flows > MOST_FLOWS:
                raise NidsError(f"adapt takes at most {MOST_FLOWS:,} flows: give it fewer days")
        if batches:
            logs[name] = from_flows(Flows.concat(batches), site="this site")
    if flows < FEWEST_FLOWS:
        raise NidsError(f"adapt needs at least {FEWEST_FLOWS} flows, and the logs hold {flows}")
    return logs
