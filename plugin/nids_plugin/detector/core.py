"""Flows and ticks in, notices out. It does no I/O and reads no clock."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.detector.channels import Channels
from nids_plugin.detector.finding import Finder, Finding
from nids_plugin.detector.health import Health
from nids_plugin.detector.incidents.tracking import Incidents
from nids_plugin.detector.lead import Lead
from nids_plugin.detector.muting import Muting
from nids_plugin.detector.rules import Rules
from nids_plugin.detector.snapshot import fill_by_name, packed, unpacked
from nids_plugin.features.maker import FeatureMaker
from nids_plugin.flows import Flows
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.cascade import Cascade
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.fitness import check_profile, check_usable
from nids_plugin.model.history import HOLD_SECONDS, SIZE, VERDICT, History
from nids_plugin.model.judge import Judge
from nids_plugin.notices import Notice
from nids_plugin.units import DAY

_VALUES = "values.json"  # in a snapshot: all that is not an array


class Detector:
    """Watches one sensor. The same flows give the same notices, however they are batched.

    `hindsight` holds each notice back until its counts are final, for stored logs. `trace` keeps
    every flow's verdict, for `verdicts`. `thorough` turns the screen and the sampling off.
    """

    def __init__(
        self,
        bundle: Bundle,
        engine: Engine,
        *,
        local_nets: Sequence[str] = (),
        allow: AllowList | None = None,
        sensor: str | None = None,
        hindsight: bool = False,
        trace: bool = False,
        thorough: bool = False,
    ) -> None:
        check_usable(bundle)
        self.counts = dict.fromkeys(("flows", "judged", "flagged", "muted", "notices"), 0)
        self._features = FeatureMaker(local_nets, bundle.manifest.columns)
        self._history = History(bundle.manifest)
        self._judge = Judge(Cascade(bundle, engine), self._history, thorough)
        rules, self._channels = Rules(), Channels()
        self._finders: dict[str, Finder] = {"rules": rules, "channels": self._channels}
        self._muting = Muting(self._history)
        self._incidents = Incidents(bundle, sensor, hindsight, rules.host_name)
        self._incidents.mute(allow or AllowList())
        self._health = Health(sensor)
        self._warnings: list[Notice] = []
        self._trace: list[np.ndarray] | None = [] if trace else None
        self._incidents.ids = {} if trace else None

    @property
    def allow(self) -> AllowList:
        return self._incidents.allow

    @allow.setter
    def allow(self, allow: AllowList) -> None:
        self._incidents.mute(allow)

    @property
    def home_networks(self) -> list[str]:
        """Those that were worked out from the traffic, beside the private ranges."""
        return self._features.home.worked_out()

    def name_home_networks(self, local_nets: Sequence[str]) -> None:
        self._features.home.name(local_nets)

    def feed(self, flows: Flows) -> list[Notice]:
        """Take the log's next flows, and the events among them."""
        check_profile(self._bundle, flows)
        at = 0
        while True:  # a batch may hold events and no flow
            some = flows[at : at + self._history.room]
            self._take(some)
            at += len(some)
            if at == len(flows):
                return self._notices()

    def tick(self, idle: float) -> list[Notice]:
        """No flow has come for `idle` seconds: do not let what is pending wait for one."""
        self._release(self._history.now + idle)
        self._incidents.schedule.hurry(self._history.now + idle - HOLD_SECONDS)
        return self._notices()

    def finish(self) -> list[Notice]:
        """The log has ended."""
        self._release(math.inf)
        self._incidents.schedule.finish()
        return self._notices()

    def leads(self) -> list[Lead]:
        """What is worth a look, whether or not it has had a notice, less what is muted."""
        leads = [lead for finder in self._finders.values() for lead in finder.leads()]
        return [lead for lead in leads if not lead.is_muted_by(self.allow)]

    def verdicts(self) -> tuple[np.ndarray, dict[int, str]]:
        """With `trace`: each flow's VERDICT, and the incidents' ids by serial number."""
        if self._trace is None or self._incidents.ids is None:
            raise ValueError("this detector keeps no trace")
        kept = np.arange(max(self._history.count - SIZE, 0), self._history.count) % SIZE
        verdicts = np.concatenate([*self._trace, self._history.verdicts[kept]], dtype=VERDICT)
        return verdicts, self._incidents.ids

    def swap(self, bundle: Bundle, engine: Engine) -> None:
        """Go on with another model. Host context, waiting flows and open incidents stay."""
        check_usable(bundle)
        before, self._judge.cascade = self._bundle, Cascade(bundle, engine)
        self._features.columns = bundle.manifest.columns
        self._incidents.use(bundle)
        self._take_over_from(before.digest)

    def snapshot(self) -> dict[str, np.ndarray]:
        """All that `restore` needs, as arrays that are only valid until the next call."""
        values = {
            "model": self._bundle.digest,
            "counts": self.counts,
            "history": self._history.save(),
            "incidents": self._incidents.save(),
            "health": self._health.seen,
            "finders": {name: finder.save() for name, finder in self._finders.items()},
        }
        return {**self._arrays(), _VALUES: packed(values)}

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        """Go on from a snapshot, which another model or another release may have taken."""
        values = unpacked(snapshot[_VALUES])
        self._history.features = np.zeros((SIZE, len(values["history"]["columns"])), np.float32)
        fill_by_name(self._arrays(), snapshot)
        self.counts.update(values["counts"])
        self._health.seen.update(values["health"])
        for name, saved in values.get("finders", {}).items():
            if name in self._finders:
                self._finders[name].load(saved)
        self._history.load(values["history"])
        self._incidents.load(values["incidents"])
        self._incidents.mute(self.allow)
        self._take_over_from(values["model"])

    @property
    def _bundle(self) -> Bundle:
        return self._judge.cascade.bundle

    def _take_over_from(self, digest: str) -> None:
        if digest != self._bundle.digest:
            self._history.recast(self._bundle.manifest)
            self._judge.start_over()

    def _arrays(self) -> dict[str, np.ndarray]:
        parts = {
            "features": self._features.state,
            "history": self._history.state,
            "judge": self._judge.state,
            "incidents": self._incidents.state,
            **{name: finder.state for name, finder in self._finders.items()},
        }
        return {f"{part}.{name}": a for part, state in parts.items() for name, a in state.items()}

    def _take(self, flows: Flows) -> None:
        history, first = self._history, self._history.count
        if self._trace is not None and first >= SIZE:  # about to be overwritten
            self._trace.append(history.verdicts[first % SIZE :][: len(flows)].copy())
        batch = self._features(flows)
        if len(flows):
            history.add(batch, flows.uid)
            self.counts["flows"] += len(flows)
            self.counts["judged"] += self._judge.stage1(batch)
        findings = [
            finding
            for finder in self._finders.values()
            for finding in finder.take(flows, batch, self._features.home.contain)
        ]
        self._muting.note_names(self.allow, first, self._channels.latest_names)
        for finding in sorted(findings, key=lambda finding: (finding.position, finding.ts)):
            self._take_finding(finding, first + finding.position)
        self._release(history.now)

    def _take_finding(self, finding: Finding, flows_before: int) -> None:
        """Verdicts come first as far as they would have, had the batch ended at this finding."""
        if flows_before:
            clock = float(self._history.clocks[(flows_before - 1) % SIZE])
            offset = self._history.offset(flows_before - 1)
            self._release(clock, flows_before)
            # Events run ahead of flows, which are logged at their end. A wrong date runs further.
            now = min(max(finding.ts + offset, clock), clock + DAY)
        else:  # with no conn.log, the findings are the only clock
            now, offset = finding.ts, 0.0
            self._incidents.schedule.attend(now)
        if not self._incidents.take_finding(finding, now, offset):
            self.counts["muted"] += finding.n

    def _release(self, now: float, count: int | None = None) -> None:
        """Give their verdicts to the flows that have waited long enough at the time `now`."""
        history = self._history
        end = history.first_waiting(now, count or history.count)
        if end <= history.released:
            return
        flagged = self._judge.stage2(end)
        muted = self._muting.mute(self.allow, flagged, end)
        self.counts["muted"] += muted
        self.counts["flagged"] += len(flagged) - muted
        self._incidents.take_verdicts(history, end)
        # No flow before the first that still waits is to come.
        self._incidents.schedule.attend(history.clocks[min(end, history.count - 1) % SIZE])
        self._warnings += self._health.take(history, end, self._bundle)
        history.released = end

    def _notices(self) -> list[Notice]:
        notices, self._warnings = self._incidents.schedule.notices() + self._warnings, []
        self.counts["notices"] += len(notices)
        return notices
