"""Flows and ticks in, notices out. It does no I/O and reads no clock."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence

import numpy as np

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.detector.health import Health
from nids_plugin.detector.incidents.tracking import Incidents
from nids_plugin.errors import NidsError
from nids_plugin.families import FAMILIES
from nids_plugin.features.maker import FeatureMaker
from nids_plugin.flows import Flows
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.fitness import check_profile, check_usable
from nids_plugin.model.history import HOLD_SECONDS, MUTED, SIZE, VERDICT, History
from nids_plugin.model.judge import Judge
from nids_plugin.notices import Notice

STATE_VERSION = 1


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
        self._allow, self._thorough = allow or AllowList(), thorough
        self._features = FeatureMaker(local_nets, bundle.manifest.columns)
        self._history = History(len(bundle.manifest.columns))
        self._judge = Judge(bundle, engine, thorough)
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
        check_profile(self._judge.bundle, flows)
        history, at = self._history, 0
        while at < len(flows):
            some = flows[at : at + history.room]
            at += len(some)
            if self._trace is not None and history.count >= SIZE:  # about to be overwritten
                self._trace.append(history.verdicts[history.count % SIZE :][: len(some)].copy())
            batch = self._features(some)
            self.counts["judged"] += self._judge.stage1(
                history, history.add(batch, some.uid), batch
            )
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
        """Go on with another model. Host context and open incidents stay."""
        check_usable(bundle)
        runs, old = self._judge.state, self._judge.bundle
        if bundle.digest != old.digest:
            self._release(math.inf)
            self._history.floor = self._history.count
            self._history.features = np.zeros((SIZE, len(bundle.manifest.columns)), np.float32)
            self._features.columns = bundle.manifest.columns
        self._judge = Judge(bundle, engine, self._thorough)
        if bundle.digest == old.digest:
            self._judge.state = runs
        self._incidents.use(bundle)

    def snapshot(self) -> dict[str, np.ndarray]:
        """All that `restore` needs, as arrays that are only valid until the next call."""
        history, manifest = self._history, self._judge.bundle.manifest
        rest = {
            "version": STATE_VERSION,
            "model": [manifest.columns, manifest.classes],
            "history": [history.count, history.released, history.floor],
            "counts": self.counts,
            "incidents": self._incidents.save(),
            "health": self._health.seen,
        }
        return {**self._arrays(), "json": np.frombuffer(json.dumps(rest).encode(), np.uint8)}

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        """Go on from a snapshot, which another model may have taken."""
        rest = json.loads(snapshot["json"].tobytes())
        if rest["version"] != STATE_VERSION:
            raise NidsError(f"the saved state has format {rest['version']}: upgrade nids")
        history, manifest = self._history, self._judge.bundle.manifest
        same_model = rest["model"] == [list(manifest.columns), list(manifest.classes)]
        for name, array in self._arrays().items():
            if same_model or not name.startswith(("judge.", "history.features")):
                array[...] = snapshot[name]
        history.count, history.released, history.floor = rest["history"]
        if not same_model:  # the flows that were waiting mean nothing to this model
            history.floor = history.released = history.count
        self.counts, self._health.seen = rest["counts"], rest["health"]
        self._incidents.load(rest["incidents"])
        self._incidents.mute(self._allow)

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
        end = history.ripe(now)
        if end == history.released:
            return
        flagged = self._unmuted(self._judge.stage2(history, end))
        self.counts["flagged"] += len(flagged)
        self._incidents.take(history, flagged, history.clocks[min(end, history.count - 1) % SIZE])
        self._warnings += self._health.take(history, end, self._judge.bundle)
        history.released = end

    def _unmuted(self, flagged: np.ndarray) -> np.ndarray:
        if not len(self._allow) or not len(flagged):
            return flagged
        at, family = flagged % SIZE, self._history.verdicts["family"]
        for number, kind in enumerate(FAMILIES.values(), 1):
            own = at[family[at] == number]
            if len(own):
                family[own[self._allow.mutes(kind.note, self._history.rows.take(own))]] = MUTED
        self.counts["muted"] += int((family[at] == MUTED).sum())
        return flagged[family[at] != MUTED]

    def _notices(self) -> list[Notice]:
        notices, self._warnings = self._incidents.notices() + self._warnings, []
        self.counts["notices"] += len(notices)
        return notices
