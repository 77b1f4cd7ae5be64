"""The last flows, in a ring: what windows are cut from and incidents look back over."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from nids_plugin.features.maker import COLUMNS, Described
from nids_plugin.features.own import TRAITS
from nids_plugin.flows import ROW
from nids_plugin.kernels import kernel
from nids_plugin.model.windows import follow

SIZE = 1 << 16
REACH = 1 << 15  # how many flows back a window or an incident looks
STEP = 1 << 13  # the most flows added at once
# A flow waits for later ones this long. The ring holds REACH + HOLD_ROWS + STEP.
HOLD_ROWS, HOLD_SECONDS = 1 << 13, 2.5
UID_BYTES = 40

MUTED = -1
VERDICT = np.dtype(
    [
        ("leader", "i8"),  # the flow whose verdict this one takes; -1 if the screen settled it
        ("incident", "i8"),  # the serial number of the incident that counted it, or 0
        ("score", "f4"),  # stage 1's
        ("confidence", "f4"),
        ("usual", "f4"),  # channel.flows_slow
        ("label", "i2"),  # index into the model's classes
        ("family", "i2"),  # 0, MUTED, or 1 + index into FAMILIES
    ]
)
_USUAL = COLUMNS.index("channel.flows_slow")


class History:
    """Flows are numbered from 0. Flow n is at n % SIZE in each array."""

    def __init__(self, width: int) -> None:
        self.rows = np.zeros(SIZE, ROW)
        self.traits = np.zeros(SIZE, TRAITS)
        self.verdicts = np.zeros(SIZE, VERDICT)
        self.features = np.zeros((SIZE, width), np.float32)
        self.uids = np.zeros((SIZE, UID_BYTES), np.uint8)
        self.clocks = np.zeros(SIZE)
        self.earlier, self.later = np.zeros(SIZE, np.int64), np.zeros(SIZE, np.int64)
        self.count = 0
        self.released = 0  # flows before this one have their verdict
        self.floor = 0  # flows before this one were judged by another model

    @property
    def state(self) -> dict[str, np.ndarray]:
        return {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}

    @property
    def room(self) -> int:
        """How many flows `add` takes now: it never wraps round."""
        return STEP - self.count % STEP

    @property
    def now(self) -> float:
        return float(self.clocks[(self.count - 1) % SIZE])

    def add(self, batch: Described, uid: pa.Array) -> slice:
        """Store flows, and return where they are."""
        part = slice(self.count % SIZE, self.count % SIZE + len(uid))
        # As bytes: NumPy copies records field by field, ten times slower.
        self.rows[part].view(np.uint8)[:] = batch.rows.view(np.uint8)
        self.traits[part].view(np.uint8)[:] = batch.traits.view(np.uint8)
        self.verdicts[part].view(np.uint8)[:] = 0
        self.verdicts["usual"][part] = batch.conn[:, _USUAL]
        self.features[part], self.clocks[part] = batch.features, batch.traits["clock"]
        self.earlier[part], self.later[part] = batch.earlier, -1
        numbers = self.count + np.arange(len(uid))
        linked = batch.earlier >= np.maximum(numbers - REACH, 0)
        self.later[batch.earlier[linked] % SIZE] = numbers[linked]
        _, offsets, text = uid.cast(pa.string()).buffers()
        _copy_uids(
            np.frombuffer(offsets, np.int32)[uid.offset :],
            np.frombuffer(text or b"", np.uint8),
            self.uids[part],
        )
        self.count += len(uid)
        return part

    def uid(self, number: int) -> str:
        return self.uids[number % SIZE].tobytes().rstrip(b"\0").decode(errors="replace")

    def ripe(self, now: float) -> int:
        """The first flow that must still wait for later ones."""
        waited = np.searchsorted(self._waiting_clocks(), now - HOLD_SECONDS)
        return max(self.released + int(waited), self.count - HOLD_ROWS)

    def windows(self, numbers: np.ndarray, timeline: bool) -> np.ndarray:
        """Where the neighbours of these waiting flows are, as far as each would have waited."""
        limit = self.clocks[numbers % SIZE] + HOLD_SECONDS
        end = self.released + np.searchsorted(self._waiting_clocks(), limit)
        end = np.minimum(end, numbers + HOLD_ROWS)
        earlier, later = self.earlier, self.later
        if timeline:
            own = self.count - 1 - (self.count - 1 - np.arange(SIZE)) % SIZE
            earlier, later = own - 1, own + 1
        return follow(earlier, later, numbers, np.maximum(numbers - REACH, self.floor), end)

    def _waiting_clocks(self) -> np.ndarray:
        return self.clocks.take(np.arange(self.released, self.count) & (SIZE - 1))


@kernel()
def _copy_uids(offsets: np.ndarray, text: np.ndarray, uids: np.ndarray) -> None:
    uids[:] = 0
    for i in range(len(uids)):
        for k in range(min(offsets[i + 1] - offsets[i], UID_BYTES)):
            uids[i, k] = text[offsets[i] + k]
