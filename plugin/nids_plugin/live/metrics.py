"""The status reports, as Prometheus metrics."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from nids_plugin.errors import NidsError
from nids_plugin.live.status import Reporter

_COUNTERS = {
    "flows": "Flows that the detector has taken.",
    "events": "Rows of the other logs that the detector has taken.",
    "bad_rows": "Rows of the log that could not be read.",
    "doubled": "Rows that the logs held twice, and that were counted once.",
    "flagged": "Flows judged to be part of an attack.",
    "muted": "Flagged flows that the allow-list muted.",
    "notices": "Notices raised.",
}
_GAUGES = {
    "flows_per_second": "Flows a second, over the last few seconds.",
    "lag_seconds": "Time since the shipper was last at the end of its log.",
    "lag_bytes": "Bytes of log that wait to be read.",
    "idle_seconds": "Time since the log last gave a flow.",
    "silent_seconds": "Time since the server last heard from the sensor.",
    "undelivered": "Notices that wait for Zeek or for the EVE file.",
    "fault": "1 while something is wrong; `nids-plugin status` says what.",
}


class _Reports(Collector):
    def __init__(self, reporters: Sequence[Reporter]) -> None:
        self._reporters = reporters

    def collect(self) -> Iterator[Metric]:
        reports = [reporter.latest for reporter in self._reporters if reporter.latest]
        sensors: dict[str, dict[str, float]] = {}
        for report in reports:  # `run` has two reports about the same sensor
            for name, sensor in report["sensors"].items():
                fault = any(part.get("fault") for part in (report, sensor, sensors.get(name, {})))
                sensors[name] = {**sensors.get(name, {}), **sensor, "fault": fault}
        for family, table in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES)):
            for key, meaning in table.items():
                metric = family(f"nids_{key}", meaning, labels=["sensor"])
                for name, sensor in sensors.items():
                    if key in sensor:
                        metric.add_metric([name], sensor[key])
                yield metric
        for report in reports[:1]:
            engine = GaugeMetricFamily("nids_engine_info", "The engine in use.", labels=["engine"])
            engine.add_metric([report["engine"]], 1)
            yield engine
            if "refused" in report:
                yield CounterMetricFamily("nids_refused", "Peers refused.", report["refused"])


def serve_metrics(address: str, reporters: Sequence[Reporter]) -> Callable[[], None]:
    """Answer on HOST:PORT from a thread, until the returned function is called."""
    host, _, port = address.rpartition(":")
    registry = CollectorRegistry()
    registry.register(_Reports(reporters))
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(int(port), host.strip("[]"), registry)
    except OSError as error:
        raise NidsError(f"cannot serve metrics on {address}: {error.strerror}") from error
    return server.shutdown
