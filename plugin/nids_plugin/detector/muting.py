"""Applies the allow-list to the flows that the model has flagged."""

from __future__ import annotations

import numpy as np

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.families import BY_NUMBER
from nids_plugin.features.names import Named, name_text
from nids_plugin.model.history import MUTED, SETTLED, SIZE, History


class Muting:
    """Marks verdicts as MUTED. Such a flow is still context for the others."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._names: dict[int, str] = {}  # of the suspects that wait for their verdict

    def note_names(self, allow: AllowList, first: int, named: Named | None) -> None:
        """Keep the names of the flows numbered from `first`, if any entry asks for a name."""
        if named is None or all(entry.domains is None for entry in allow.entries):
            return
        numbers = first + np.flatnonzero(named.flows["key"])
        for number in numbers[self._history.verdicts["sampled"][numbers % SIZE] != SETTLED]:
            self._names[int(number)] = name_text(named.flows["name"][number - first])

    def mute(self, allow: AllowList, flagged: np.ndarray, end: int) -> int:
        """Mute those of the flagged flows before `end` that are allowed, and say how many."""
        muted, family = 0, self._history.verdicts["family"]
        for number in np.unique(family[flagged % SIZE]) if len(allow) else ():
            own = flagged[family[flagged % SIZE] == number]
            names = [self._names.get(flow) for flow in own.tolist()] if self._names else None
            rows = self._history.rows.take(own % SIZE)
            allowed = own[allow.mutes(BY_NUMBER[number].note, rows, names)]
            family[allowed % SIZE] = MUTED
            muted += len(allowed)
        self._names = {flow: name for flow, name in self._names.items() if flow >= end}
        return muted
