"""Adds up one incident's rows, batch by batch, in bounded memory."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np

from nids_plugin import arrays
from nids_plugin.errors import printable
from nids_plugin.events import LOGS, Events
from nids_plugin.flows import CONN_STATES, Flows, address_text
from nids_plugin.output.report.evidence.exhibits import Evidence, Plot, Tally
from nids_plugin.output.report.evidence.samples import Ends, event_cells, flow_cells, port_text
from nids_plugin.output.report.evidence.selection import NAMING_LOGS, Selection
from nids_plugin.phrases import moment, size, span

MOST_TARGETS = 65_536  # a whole /16
MOST_LISTED = 20  # of ports and other hosts
_MOST_NAMES, _LONGEST_NAME = 10, 80  # a tunnel's are long, and all differ
_MOST_DISTINCT = 100_000  # values that one tally tells apart
_MOST_GAPS = 100_000
_BARS, _GAP_BARS = 60, 41  # odd, so that a timer falls in the middle of a bar
_STEPS = 1 << 14  # of time, which are joined into bars once the rows' own period is known
_FEWEST_GAPS = 5
_CROWDED = 3  # requests a flow, from which they say more about the timing than the flows do


class _Counts:
    def __init__(self) -> None:
        self.seen: Counter[Any] = Counter()
        self.overflowed = False

    def add(self, values: Iterable[Hashable]) -> None:
        for value, times in Counter(values).items():
            if len(self.seen) < _MOST_DISTINCT or value in self.seen:
                self.seen[value] += times
            else:
                self.overflowed = True

    def add_addresses(self, rows: np.ndarray, side: str) -> None:
        self.add(zip(rows[f"{side}_hi"].tolist(), rows[f"{side}_lo"].tolist(), strict=True))

    def tally(self, title: str, words: Callable[[Any], str], most: int = MOST_LISTED) -> Tally:
        items = [(words(value), times) for value, times in self.seen.most_common(most)]
        if self.overflowed:
            title += f", of the first {_MOST_DISTINCT:,}"
        return Tally(title, items, len(self.seen) - len(items))


class _Activity:
    """When some rows were."""

    def __init__(self, start: float, end: float) -> None:
        self.first, self.last = math.inf, -math.inf
        self._range = start, end
        self._steps = np.zeros(_STEPS, np.int64)
        self._times = np.zeros(0)  # of the first rows

    def add(self, times: np.ndarray) -> None:
        self.first, self.last = min(self.first, times.min()), max(self.last, times.max())
        self._steps += np.histogram(times.clip(*self._range), _STEPS, self._range)[0]
        self._times = np.append(self._times, times[: _MOST_GAPS - len(self._times)])

    def plot(self, what: str) -> Plot:
        period = self.first, max(self.last, self.first + 1)
        if len(self._times) < _MOST_GAPS:
            counts = np.histogram(self._times, _BARS, period)[0]
        else:
            steps = np.linspace(*self._range, _STEPS).clip(*period)
            counts = np.histogram(steps, _BARS, period, weights=self._steps)[0]
        return Plot(f"{what} over time", counts.tolist(), moment(period[0]), moment(period[1]))

    def gaps(self) -> np.ndarray:
        return np.diff(np.sort(self._times))


class Collector:
    """Takes the batches in the stream's order."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self._ends: dict[str, Ends] = defaultdict(Ends)
        self._activity: dict[str, _Activity] = defaultdict(
            partial(_Activity, selection.start, selection.end)
        )
        self._counts: dict[str, _Counts] = defaultdict(_Counts)
        # By uid, until its flow comes: whether a connection was used for the incident's domain.
        self._for_domain: dict[str, bool] = {}
        self._bytes: dict[str, tuple[float, float]] = {}  # by uid, of connections still open
        self._sent = self._received = 0.0

    def take(self, flows: Flows) -> None:
        if flows.events is not None:
            self._take_events(flows.events)
        others = self.selection.by_other_hosts(flows.rows) & (flows.rows["update"] == 0)
        self._counts["other hosts"].add_addresses(flows.rows[others], "src")
        ours = flows.take(np.flatnonzero(self.selection.flows(flows.rows)))
        if self._for_domain:
            kept = [self._for_domain.pop(uid, True) for uid in ours.uid.to_pylist()]
            ours = ours.take(np.flatnonzero(kept))
        self._add_bytes(ours)
        ours = ours.take(np.flatnonzero(ours.rows["update"] == 0))
        if not len(ours):
            return
        rows = ours.rows
        self._ends["conn"].add(rows["ts"], partial(flow_cells, ours))
        self._activity["conn"].add(rows["ts"])
        self._counts["sources"].add_addresses(rows, "src")
        self._counts["targets"].add_addresses(rows, "dst")
        ports = zip(rows["dst_port"].tolist(), rows["proto"].tolist(), strict=True)
        self._counts["ports"].add(ports)
        self._counts["states"].add(rows["state"].tolist())

    def _add_bytes(self, flows: Flows) -> None:
        """Each row of a long connection has its totals so far, and replaces the one before."""
        self._sent += flows.rows["src_bytes"].sum(dtype=float)
        self._received += flows.rows["dst_bytes"].sum(dtype=float)
        for at in np.flatnonzero(flows.rows["open"] | flows.rows["update"]).tolist():
            row, uid = flows.rows[at], flows.uid[at].as_py()
            sent, received = self._bytes.pop(uid, (0.0, 0.0))
            self._sent, self._received = self._sent - sent, self._received - received
            if row["open"]:
                self._bytes[uid] = float(row["src_bytes"]), float(row["dst_bytes"])

    def _take_events(self, events: Events) -> None:
        others = self.selection.by_other_hosts(events.rows, events)
        self._counts["other askers"].add_addresses(events.rows[others], "src")
        chosen = self.selection.events(events)
        if self.selection.incident.latest.domain and len(self._for_domain) < _MOST_DISTINCT:
            elsewhere = np.flatnonzero(self.selection.about_other_domains(events))
            for uid in arrays.take(events.uid, elsewhere).to_pylist():
                self._for_domain.setdefault(uid, False)
            for uid in arrays.take(events.uid, np.flatnonzero(chosen)).to_pylist():
                self._for_domain[uid] = True
        for code in np.unique(events.rows["log"][chosen]).tolist():
            ours = events.take(np.flatnonzero(chosen & (events.rows["log"] == code)))
            self._ends[LOGS[code]].add(ours.rows["ts"], partial(event_cells, ours))
            self._activity[LOGS[code]].add(ours.rows["ts"])
            if code in NAMING_LOGS:
                self._counts["names"].add(filter(None, ours.name.to_pylist()))

    def evidence(self) -> Evidence:
        facts = {"Rows": self.selection.describe()}
        if not self._ends:
            return Evidence({**facts, "Found": "none; are these its sensor's logs, of that time?"})
        logs = sorted(self._ends, key=lambda log: log != "conn")
        plots = []
        if "conn" in logs:
            facts["Flows"] = f"{self._ends['conn'].total:,}"
            facts["Bytes"] = f"{size(self._sent)} sent, {size(self._received)} received"
            states = self._counts["states"].seen.most_common()
            facts["States"] = ", ".join(f"{CONN_STATES[state]} {n:,}" for state, n in states)
            if self._ends["conn"].total > 1:
                plots.append(self._activity["conn"].plot("Flows"))
        # A tunnel, or a beacon inside one long connection, shows only in its requests.
        busiest = max(logs, key=lambda log: self._ends[log].total)
        if "conn" in logs and self._ends[busiest].total < _CROWDED * self._ends["conn"].total:
            busiest = "conn"
        else:
            plots.append(self._activity[busiest].plot(f"Rows of {busiest}.log"))
        family, gaps = self.selection.incident.family, self._activity[busiest].gaps()
        if family and family.lingers and len(gaps) >= _FEWEST_GAPS:
            low, median, high = np.percentile(gaps, (10, 50, 90))
            facts["Gaps"] = f"median {span(median)}; 80% from {span(low)} to {span(high)}"
            plots.append(_gap_plot(gaps, high))
        if self.selection.has_both_parties:
            others = self._counts["other hosts"].seen
            facts["Other hosts"] = f"{len(others) or 'none'} used that destination then"
        samples = [self._ends[log].sample(log) for log in logs]
        return Evidence(facts, plots, self._tallies(), samples)

    def _tallies(self) -> list[Tally]:
        def address(halves: tuple[int, int]) -> str:
            return address_text(*halves)

        counts = self._counts
        tallies = [
            counts["names"].tally("Names (rows)", _end_of_name, _MOST_NAMES),
            counts["other hosts"].tally("Other hosts that used that destination (flows)", address),
            counts["other askers"].tally("Other hosts that used that domain (rows)", address),
        ]
        if len(counts["targets"].seen) > 1 or not self.selection.incident.all_targets:
            tallies.append(counts["targets"].tally("Every target (flows)", address, MOST_TARGETS))
        if len(counts["sources"].seen) > 1:
            tallies.append(counts["sources"].tally("Sources (flows)", address))
        if len(counts["ports"].seen) > 1:
            tallies.append(counts["ports"].tally("Ports (flows)", lambda port: port_text(*port)))
        return [tally for tally in tallies if tally.items]


def _end_of_name(name: str) -> str:
    return printable(name if len(name) <= _LONGEST_NAME else f"...{name[-_LONGEST_NAME:]}")


def _gap_plot(gaps: np.ndarray, high: float) -> Plot:
    """A timer is one bar, and jitter a band. The last bar takes the long pauses."""
    longest = max(2 * high, 1e-3)
    counts = np.histogram(np.minimum(gaps, longest), _GAP_BARS, (0, longest))[0]
    return Plot("Gaps between them", counts.tolist(), "0 s", f"{span(longest)} or more")
