"""The last flows, in a ring: what windows are cut from and incidents look back over."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nids_plugin.features.column import log2p
from nids_plugin.features.facts import FACTS
from nids_plugin.features.maker import COLUMNS, Described
from nids_plugin.features.patterns import patterns_of
from nids_plugin.features.slots import claim, new_buckets, set_worth
from nids_plugin.flows import ROW
from nids_plugin.kernels import kernel
from nids_plugin.model.bundle import Manifest
from nids_plugin.model.windows import follow, window_keys, window_seconds

SIZE = 1 << 16
REACH = 1 << 15  # how many flows back a window or an incident looks
STEP = 1 << 13  # the most flows added at once
# A flow waits for later ones this long. The ring holds REACH + HOLD_ROWS + STEP.
HOLD_ROWS, HOLD_SECONDS = 1 << 13, 2.5
UID_BYTES = 40

SETTLED = -1  # by the screen
MUTED = -1  # by the allow-list
VERDICT = np.dtype(
    [
        ("sampled", "i8"),  # the flow whose verdict this one takes, or SETTLED
        ("incident", "i8"),  # the serial number of the incident that counted it, or 0
        ("score", "f4"),  # stage 1's
        ("confidence", "f4"),
        ("baseline", "f4"),  # how many flows its channel has had: the column channel.flows_slow
        ("is_web", "u1"),  # HTTP or TLS, whose size says nothing of a login
        ("is_retry", "u1"),  # its channel had a flow within the last minute or so
        ("pattern", "u1"),  # as `patterns_of` gives it
        ("label", "i2"),  # index into the model's classes
        ("family", "i2"),  # 0, MUTED, or a family's number
    ],
    align=True,
)
_BASELINE, _WEB, _TLS = map(COLUMNS.index, ("channel.flows_slow", "web_service", "tls_service"))
_RECENT, _RETRIED = COLUMNS.index("channel.flows_mid"), 1.5


class Ring(NamedTuple):
    """The parts of the history that kernels read."""

    rows: np.ndarray
    facts: np.ndarray
    verdicts: np.ndarray
    uids: np.ndarray


def uid_text(uid: np.ndarray) -> str:
    return uid.tobytes().rstrip(b"\0").decode(errors="replace")


class History:
    """Flows are numbered from 0. Flow n is at n % SIZE in each array."""

    def __init__(self, manifest: Manifest) -> None:
        self._columns, self._classes = manifest.columns, manifest.classes
        self._window = manifest.window
        self.rows = np.zeros(SIZE, ROW)
        self.facts = np.zeros(SIZE, FACTS)
        self.verdicts = np.zeros(SIZE, VERDICT)
        self.features = np.zeros((SIZE, len(manifest.columns)), np.float32)
        self.uids = np.zeros((SIZE, UID_BYTES), np.uint8)
        self.clocks, self.starts = np.zeros(SIZE), np.zeros(SIZE)  # the facts' own, side by side
        self.earlier, self.later = np.zeros(SIZE, np.int64), np.zeros(SIZE, np.int64)
        # For each window key, the number of its latest flow.
        self.keys, self.latest = new_buckets(SIZE), np.zeros(SIZE, np.int64)
        self.count = 0
        self.released = 0  # flows before this one have their verdict

    @property
    def state(self) -> dict[str, np.ndarray]:
        return {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}

    @property
    def ring(self) -> Ring:
        return Ring(self.rows, self.facts, self.verdicts, self.uids)

    @property
    def room(self) -> int:
        """How many flows `add` takes now: it never wraps round."""
        return STEP - self.count % STEP

    @property
    def now(self) -> float:
        return float(self.clocks[(self.count - 1) % SIZE])

    def add(self, batch: Described, uid: pa.Array) -> None:
        part = slice(self.count % SIZE, self.count % SIZE + len(uid))
        # As bytes: NumPy copies records field by field, ten times slower.
        self.rows[part].view(np.uint8)[:] = batch.rows.view(np.uint8)
        self.facts[part].view(np.uint8)[:] = batch.facts.view(np.uint8)
        self.verdicts[part].view(np.uint8)[:] = 0
        self.verdicts["baseline"][part] = batch.conn[:, _BASELINE]
        self.verdicts["is_web"][part] = batch.conn[:, _WEB] + batch.conn[:, _TLS]
        self.verdicts["is_retry"][part] = batch.conn[:, _RECENT] > log2p(_RETRIED)
        self.verdicts["pattern"][part] = patterns_of(batch.conn)
        self.features[part], self.clocks[part] = batch.features, batch.facts["clock"]
        self.starts[part] = batch.facts["start"]
        keys = window_keys(self._window, batch)
        _link(self.keys, self.latest, keys, self.count, self.earlier, self.later)
        _, offsets, text = uid.cast(pa.string()).buffers()
        _copy_uids(
            np.frombuffer(offsets, np.int32)[uid.offset :],
            np.frombuffer(text or b"", np.uint8),
            self.uids[part],
        )
        self.count += len(uid)

    def save(self) -> dict[str, Any]:
        """What goes with the arrays of `state`."""
        model = {"columns": self._columns, "classes": self._classes}
        return {"count": self.count, "released": self.released, **model}

    def load(self, saved: dict[str, Any]) -> None:
        self.count, self.released = saved["count"], saved["released"]
        self._columns, self._classes = tuple(saved["columns"]), tuple(saved["classes"])

    def recast(self, manifest: Manifest) -> None:
        """Put the features and the labels in another model's terms, by their names."""
        if manifest.columns != self._columns:
            features = np.zeros((SIZE, len(manifest.columns)), np.float32)
            kept = slice(min(self.count, SIZE))
            for at, name in enumerate(manifest.columns):
                if name in self._columns:
                    features[kept, at] = self.features[kept, self._columns.index(name)]
                else:  # the mean says the least
                    features[kept, at] = manifest.mean[at]
            self.features = features
        places = {name: at for at, name in enumerate(manifest.classes)}
        labels = np.array([places.get(name, 0) for name in self._classes])
        self.verdicts["label"] = labels[self.verdicts["label"]]
        self._window = manifest.window
        self._columns, self._classes = manifest.columns, manifest.classes

    def offset(self, number: int) -> float:
        """How far the detector's clock was ahead of the log's at a flow."""
        return float(self.starts[number % SIZE] - self.rows["ts"][number % SIZE])

    def first_waiting(self, now: float, count: int) -> int:
        """The first flow that must still wait for later ones, when `count` flows have come."""
        waited = np.searchsorted(self._waiting_clocks(), now - HOLD_SECONDS)
        return max(self.released + int(waited), count - HOLD_ROWS)

    def windows(self, numbers: np.ndarray) -> np.ndarray:
        """Where the neighbours of these waiting flows are, as far as each would have waited."""
        limit = self.clocks[numbers % SIZE] + HOLD_SECONDS
        end = self.released + np.searchsorted(self._waiting_clocks(), limit)
        end = np.minimum(end, numbers + HOLD_ROWS)
        first = np.maximum(numbers - REACH, 0)
        if self._window == "none":
            first, end = numbers, numbers + 1
        seconds = window_seconds(self._window)
        return follow(self.earlier, self.later, numbers, first, end, self.starts, seconds)

    def _waiting_clocks(self) -> np.ndarray:
        return self.clocks.take(np.arange(self.released, self.count) & (SIZE - 1))


@kernel()
def _link(
    buckets: np.ndarray, latest: np.ndarray, keys: np.ndarray, first: int, earlier: np.ndarray,
    later: np.ndarray,
) -> None:  # fmt: skip
    """Join each of the flows numbered from `first` to the flow before it that has its key."""
    for number in range(first, first + len(keys)):
        slot, new = claim(buckets, keys[number - first])
        is_linked = not new and number - latest[slot] <= REACH
        earlier[number % SIZE], later[number % SIZE] = latest[slot] if is_linked else -1, -1
        if is_linked:
            later[latest[slot] % SIZE] = number
        latest[slot] = number
        set_worth(buckets, slot, number + 1.0)


@kernel()
def _copy_uids(offsets: np.ndarray, text: np.ndarray, uids: np.ndarray) -> None:
    uids[:] = 0
    for i in range(len(uids)):
        for k in range(min(offsets[i + 1] - offsets[i], UID_BYTES)):
            uids[i, k] = text[offsets[i] + k]
