"""Labelled logs in memory, real or simulated."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import click
import numpy as np
import pyarrow as pa

from nids_plugin.errors import NidsError
from nids_plugin.families import BENIGN, FAMILIES, family_of
from nids_plugin.flows import Flows
from nids_plugin.readers import Problems, find_logs, read_logs
from nids_trainer.data.simulation.draw import join

CLASSES = (BENIGN, *FAMILIES)
UNKNOWN = -1  # context only: neither trained on nor scored


@dataclass(frozen=True)
class Log:
    rows: np.ndarray  # of ROW
    labels: np.ndarray  # into CLASSES, or UNKNOWN
    actors: np.ndarray  # flows with the same number are one party's doing
    name: str = field(default="", compare=False)
    site: str = field(default="", compare=False)
    measures: dict[str, np.ndarray] = field(default_factory=dict)  # as in Flows; `join` drops them

    @staticmethod
    def of(rows: np.ndarray, label: int) -> Log:
        """One actor's flows."""
        return Log(rows, np.full(len(rows), label, np.int8), np.zeros(len(rows), np.int64))

    @staticmethod
    def join(logs: Sequence[Log]) -> Log:
        """One after the other, with their actors kept apart."""
        firsts = np.cumsum([0, *(log.actors.max(initial=0) + 1 for log in logs)])
        return replace(
            logs[0],
            measures={},
            rows=join(*(log.rows for log in logs)),
            labels=np.concatenate([log.labels for log in logs]),
            actors=np.concatenate([log.actors + n for log, n in zip(logs, firsts, strict=False)]),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray | slice) -> Log:
        at = np.arange(len(self))[which]
        measures = {name: column[at] for name, column in self.measures.items()}
        picked = self.rows.take(at), self.labels[at], self.actors[at]
        return Log(*picked, self.name, self.site, measures)

    def flows(self) -> Flows:
        return Flows(self.rows, pa.repeat("", len(self)), self.measures)


def class_of(label: str) -> int:
    """The class of a label in a log's label column."""
    if label.startswith(("unknown", "background")):
        return UNKNOWN
    return CLASSES.index(BENIGN if label.startswith((BENIGN, "normal")) else family_of(label))


def from_flows(flows: Flows, name: str = "", site: str = "") -> Log:
    """A real log. Without labels, its flows are taken as benign."""
    rows, labels = flows.rows, np.zeros(len(flows), np.int8)
    if flows.label is not None:
        coded = flows.label.dictionary_encode()
        classes = np.array([class_of(name) for name in coded.dictionary.to_pylist()], np.int8)
        labels = classes[coded.indices.to_numpy()]
    # A benign actor is one host's use of one port; an attacker is a host, or a whole flood.
    party = np.where(labels == CLASSES.index("flood"), 0, rows["src_lo"] ^ rows["src_hi"])
    port = np.where(labels == 0, np.minimum(rows["dst_port"], 32768), 0)
    keys = (
        (party.astype(np.uint64) << 20)
        + (port.astype(np.uint64) << 4)
        + (labels + 1).astype(np.uint64)
    )
    return Log(rows, labels, np.unique(keys, return_inverse=True)[1], name, site, flows.measures)


def read_labelled(paths: Iterable[str | Path]) -> list[Log]:
    """Each file is a log with its own clock, and the folder that holds it is its site."""
    logs, problems = [], Problems()
    for file in sorted(map(Path, find_logs(list(paths)))):
        if batches := list(read_logs([file], problems, labels=True)):
            site = file.absolute().parent.name
            logs.append(from_flows(Flows.concat(batches), f"{site}/{file.name}", site))
    for line in problems.summary():
        click.echo(line, err=True)
    if not any((log.labels != UNKNOWN).any() for log in logs):
        raise NidsError("no flow has a label; for logs without labels, use `nids-train adapt`")
    return logs
