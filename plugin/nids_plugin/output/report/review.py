"""What a report is about: the incidents of a period, ranked, and what was judged in it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.errors import NidsError, printable
from nids_plugin.families.family import LOW
from nids_plugin.networks import PRIVATE, Networks
from nids_plugin.notices import Notice
from nids_plugin.output.coverage import Coverage
from nids_plugin.output.report.incident import ONGOING, OURS, Incident, join
from nids_plugin.output.report.muting import Offers, is_covered
from nids_plugin.output.report.ranking import Host, assess, by_host
from nids_plugin.phrases import count, moment

_MOST_SENSORS_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class Review:
    """The `hosts` and their `incidents` are what is shown, the most pressing first."""

    hosts: list[Host]
    incidents: list[Incident]
    muted: list[Incident]  # that the allow-list now covers
    older: list[Incident]  # that were over before `since`
    foreign: int  # notices of other scripts that were left out
    coverage: Sequence[Coverage]
    home: Networks
    since: float | None
    period: tuple[float, float] | None  # None if nothing says
    made: float = field(default_factory=time.time)

    @property
    def everything(self) -> list[Incident]:
        return [*self.incidents, *self.older, *self.muted]

    def offers(self) -> Offers:
        return Offers([*self.incidents, *self.older], self.home)

    def find(self, prefix: str) -> Incident:
        found = [i for i in self.everything if i.id.startswith(prefix.strip().lower())]
        if len(found) != 1:
            incidents = count(len(found), "incident")
            raise NidsError(f"{incidents} with an ID that starts with {printable(prefix)}")
        return found[0]

    def summary(self) -> str:
        notices = count(sum(len(incident.notices) for incident in self.incidents), "notice")
        parts = [f"{count(len(self.incidents), 'incident')} in {notices}"]
        if ongoing := sum(incident.state == ONGOING for incident in self.incidents):
            parts.append(f"{ongoing:,} ongoing")
        if self.muted:
            parts.append(f"{len(self.muted):,} more muted by the allow-list")
        if self.older:
            last = moment(max(incident.last_seen for incident in self.older))
            parts.append(f"{len(self.older):,} older, last seen {last}")
        if self.foreign:
            parts.append(f"{count(self.foreign, 'notice')} of other scripts left out (see --all)")
        return "; ".join(parts) + "."

    def facts(self) -> dict[str, str]:
        """What every report states, so that a quiet day differs from a dead sensor."""
        return {
            "Period": " to ".join(map(moment, self.period)) + " UTC"
            if self.period
            else "not known",
            "Sensors": self._sensors(),
            "Judged": self._judged(),
            "Made": f"{moment(self.made)} UTC",
        }

    def warnings(self) -> list[str]:
        """What casts doubt on the report."""
        lines = [f"{c.sensor or 'The plugin'}: {c.trouble}" for c in self.coverage if c.trouble]
        if faults := [i for i in self.incidents if i.is_fault and i.priority != LOW]:
            kinds = ", ".join(dict.fromkeys(fault.kind for fault in faults))
            lines.append(f"The detector reported trouble in the last day of this period: {kinds}.")
        return lines

    def _sensors(self) -> str:
        names = {c.sensor for c in self.coverage} | {i.latest.sensor for i in self.everything}
        named = sorted(filter(None, names))
        if not named:
            return "not named" if names else "not known"
        shown = named[:_MOST_SENSORS_NAMED]
        if len(names) > len(shown):
            shown.append(count(len(names) - len(shown), "other"))
        return ", ".join(shown)

    def _judged(self) -> str:
        if not self.coverage:
            return "how many flows is not known, since these notices do not say"
        parts = []
        for coverage in self.coverage[:_MOST_SENSORS_NAMED]:
            where = f" at {coverage.sensor}" if len(self.coverage) > 1 and coverage.sensor else ""
            parts.append(f"{count(coverage.flows, 'flow')}{where}{self._when(coverage)}")
        if rest := self.coverage[_MOST_SENSORS_NAMED:]:
            parts.append(f"{count(sum(coverage.flows for coverage in rest), 'flow')} more")
        return "; ".join(parts)

    def _when(self, coverage: Coverage) -> str:
        """Its count is for its own span of time, which need not be the report's period."""
        if coverage.last is None or (coverage.first, coverage.last) == self.period:
            return ""
        if coverage.first is None:
            words = f" by the live plugin, the last at {moment(coverage.last)}"
        else:
            words = f" from {moment(coverage.first)} to {moment(coverage.last)}"
        if self.since is not None and coverage.last < self.since:
            words += ", so none in this period"
        return words


def review(
    notices: Iterable[Notice],
    *,
    coverage: Sequence[Coverage] = (),
    allow: AllowList | None = None,
    local_nets: Sequence[str] = (),
    since: float | None = None,
    everything: bool = False,
) -> Review:
    """The incidents that were active at or after `since`. `everything` keeps other scripts'."""
    start = since or 0
    kept, foreign = [], 0
    for notice in notices:
        if everything or notice.note.startswith(OURS):
            kept.append(notice)
        elif notice.ts >= start:
            foreign += 1
    incidents = join(kept)

    times = [t for c in coverage for t in (c.first, c.last) if t is not None]
    times += [t for incident in incidents for t in (incident.first_seen, incident.last_seen)]
    period = (min(times), max(times)) if times else None
    now = period[1] if period else start
    if since is not None:
        period = (since, now if now > since else max(since, time.time()))

    learnt = [network for c in coverage for network in c.home]
    home, named = Networks(local_nets or [*PRIVATE, *learnt]), Networks(local_nets)
    shown, muted, older = [], [], []
    for incident in incidents:
        assess(incident, now, home, named)
        if incident.active_until < start:
            older.append(incident)
        elif allow and is_covered(incident, allow):
            muted.append(incident)
        else:
            shown.append(incident)
    hosts = by_host(shown)
    return Review(
        hosts=hosts,
        incidents=[incident for host in hosts for incident in host.incidents],
        muted=muted,
        older=older,
        foreign=foreign,
        coverage=list(dict.fromkeys(coverage)),  # a log that is there twice counts once
        home=home,
        since=since,
        period=period,
    )
