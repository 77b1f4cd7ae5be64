"""Flows and ticks in, notices out. It does no I/O and reads no clock."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.detector.health import Health
from nids_plugin.detector.incidents.tracking import Incidents
from nids_plugin.detector.snapshot import fill_by_name, packed, unpacked
from nids_plugin.families import FAMILIES
from nids_plugin.features.maker import FeatureMaker
from nids_plugin.flows import Flows
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.cascade import Cascade
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.fitness import check_profile, check_usable
from nids_plugin.model.history import HOLD_SECONDS, MUTED, SIZE, VERDICT, History
from nids_plugin.model.judge import Judge
from nids_plugin.notices import Notice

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
        self._allow = allow or AllowList()
        self._features = FeatureMaker(local_nets, bundle.manifest.columns)
        self._history = History(bundle.manifest)
        self._judge = Judge(Cascade(bundle, engine), self._history, thorough)
        self._incidents = Incidents(bundle, sensor, hindsight)
        self._health = Health(sensor)
        self._warnings: list[Notice] = []
        self._trace: list[np.ndarray] | None = [] if trace else None
        self._incidents.ids = {} if trace else None

    @property
    def allow(self) -> AllowList:
        return self._allow

    @allow.setter
    def allow(self, allow: AllowList) -> None:
        self._allow = allow
        self._incidents.mute(allow)

    def feed(self, flows: Flows) -> list[Notice]:
        """Take the log's next flows."""
        check_profile(self._bundle, flows)
        history, at = self._history, 0
        while at < len(flows):
            some = flows[at : at + history.room]
            at += len(some)
            if self._trace is not None and history.count >= SIZE:  # about to be overwritten
                self._trace.append(history.verdicts[history.count % SIZE :][: len(some)].copy())
            batch = self._features(some)
            history.add(batch, some.uid)
            self.counts["judged"] += self._judge.stage1(batch)
            self._release(history.now)
        self.counts["flows"] += len(flows)
        return self._notices()

    def tick(self, idle: float) -> list[Notice]:
        """No flow has come for `idle` seconds: do not let what is pending wait for one."""
        self._release(self._history.now + idle)
        self._incidents.hurry(self._history.now + idle - HOLD_SECONDS)
        return self._notices()

    def finish(self) -> list[Notice]:
        """The log has ended."""
        self._release(math.inf)
        self._incidents.finish()
        return self._notices()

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
        }
        return {**self._arrays(), _VALUES: packed(values)}

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        """Go on from a snapshot, which another model or another release may have taken."""
        values = unpacked(snapshot[_VALUES])
        self._history.features = np.zeros((SIZE, len(values["history"]["columns"])), np.float32)
        fill_by_name(self._arrays(), snapshot)
        self.counts.update(values["counts"])
        self._health.seen.update(values["health"])
        self._history.load(values["history"])
        self._incidents.load(values["incidents"])
        self._incidents.mute(self._allow)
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
        }
        return {f"{part}.{name}": a for part, state in parts.items() for name, a in state.items()}

    def _release(self, now: float) -> None:
        """Give their verdicts to the flows that have waited long enough at the time `now`."""
        history = self._history
        end = history.first_waiting(now)
        if end == history.released:
            return
        flagged = self._unmuted(self._judge.stage2(end))
        self.counts["flagged"] += len(flagged)
        self._incidents.take(history, flagged, history.clocks[min(end, history.count - 1) % SIZE])
        self._warnings += self._health.take(history, end, self._bundle)
        history.released = end

    def _unmuted(self, flagged: np.ndarray) -> np.ndarray:
        if not len(self._allow) or not len(flagged):
            return flagged
        at, family = flagged % SIZE, self._history.verdicts["family"]
        for kind in FAMILIES.values():
            own = at[family[at] == kind.number]
            if len(own):
                family[own[self._allow.mutes(kind.note, self._history.rows.take(own))]] = MUTED
        self.counts["muted"] += int((family[at] == MUTED).sum())
        return flagged[family[at] != MUTED]

    def _notices(self) -> list[Notice]:
        notices, self._warnings = self._incidents.notices() + self._warnings, []
        self.counts["notices"] += len(notices)
        return notices
