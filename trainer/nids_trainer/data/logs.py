"""Labelled logs in memory, real or simulated."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import click
import numpy as np
import pyarrow as pa

from nids_plugin.errors import NidsError
from nids_plugin.families import BENIGN, Family
from nids_plugin.flows import Flows
from nids_plugin.readers import Problems, find_logs, read_logs
from nids_trainer.data.labels import (
    MAX_CLASSES,
    LabelCounts,
    class_of,
    folded,
    mapping_lines,
    ordered,
    record_of,
)
from nids_trainer.data.simulation.draw import join

UNKNOWN = -1  # context only: neither trained on nor scored
_EPHEMERAL = 32768  # from here on a port is no service's own


@dataclass(frozen=True)
class Log:
    """Flows, each with its class and the party that made it."""

    rows: np.ndarray  # of ROW
    labels: np.ndarray  # into `classes`, so 0 is benign; or UNKNOWN
    actors: np.ndarray  # flows with the same number are one party's doing
    classes: tuple[str, ...] = (BENIGN,)  # as `ordered` gives them
    name: str = field(default="", compare=False)
    site: str = field(default="", compare=False)
    measures: dict[str, np.ndarray] = field(default_factory=dict)  # as in Flows; `join` drops them

    @staticmethod
    def of(rows: np.ndarray, name: str) -> Log:
        """One actor's flows, all of the class `name`."""
        classes = ordered([name])
        labels = np.full(len(rows), classes.index(name), np.int16)
        return Log(rows, labels, np.zeros(len(rows), np.int64), classes)

    @staticmethod
    def join(logs: Sequence[Log]) -> Log:
        """One after the other, with their actors kept apart."""
        firsts = np.cumsum([0, *(log.actors.max(initial=0) + 1 for log in logs)])
        classes = ordered(name for log in logs for name in log.classes)
        return replace(
            logs[0],
            measures={},
            classes=classes,
            rows=join(*(log.rows for log in logs)),
            labels=np.concatenate([log.labels_in(classes) for log in logs]),
            actors=np.concatenate([log.actors + n for log, n in zip(logs, firsts, strict=False)]),
        )

    def labels_in(self, classes: Sequence[str]) -> np.ndarray:
        """The labels as indexes into other classes. A class that is not among them is UNKNOWN."""
        places = [classes.index(name) if name in classes else UNKNOWN for name in self.classes]
        return np.array([*places, UNKNOWN], np.int16)[self.labels]

    def attacks_where(self, holds: Callable[[Family], bool]) -> np.ndarray:
        """Which flows are attacks whose family's record passes this test."""
        attacks = enumerate(self.classes[1:], 1)
        return np.isin(self.labels, [label for label, name in attacks if holds(record_of(name))])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray | slice) -> Log:
        at = np.arange(len(self))[which]
        measures = {name: column[at] for name, column in self.measures.items()}
        picked = self.rows.take(at), self.labels[at], self.actors[at]
        return Log(*picked, self.classes, self.name, self.site, measures)

    def flows(self) -> Flows:
        return Flows(self.rows, pa.repeat("", len(self)), self.measures)


def from_flows(flows: Flows, name: str = "", site: str = "", met: LabelCounts | None = None) -> Log:
    """A real log. Without labels its flows are benign. Its labels are counted in `met`."""
    labels, classes = np.zeros(len(flows), np.int16), ordered([])
    if flows.label is not None:
        labels, classes = _classes(flows.label, name, LabelCounts() if met is None else met)
    log = Log(flows.rows, labels, np.empty(0), classes, name, site, flows.measures)
    return replace(log, actors=_actors(log))


def _classes(column: pa.Array, file: str, met: LabelCounts) -> tuple[np.ndarray, tuple[str, ...]]:
    coded = column.dictionary_encode()
    if len(coded.dictionary) > MAX_CLASSES:
        raise NidsError(f"{file}: its label column has over {MAX_CLASSES} different labels")
    texts, index = coded.dictionary.to_pylist(), coded.indices.to_numpy()
    names = [folded(class_of(text)) for text in texts]
    for text, name, rows in zip(texts, names, np.bincount(index).tolist(), strict=True):
        met[text, name] += rows
    classes = ordered(name for name in names if name is not None)
    labels = [UNKNOWN if name is None else classes.index(name) for name in names]
    return np.array(labels, np.int16)[index], classes


def _actors(log: Log) -> np.ndarray:
    """A benign actor is one host's use of one port. An attacker is a host, or a whole crowd."""
    rows = log.rows
    crowd = log.attacks_where(lambda family: not family.keyed_by.src)
    host = np.where(crowd, 0, rows["src_lo"] ^ rows["src_hi"]).astype(np.uint64)
    port = np.where(log.labels == 0, np.minimum(rows["dst_port"], _EPHEMERAL), 0)
    party = np.unique((host << 20) + port.astype(np.uint64), return_inverse=True)[1]
    return np.unique(party * (len(log.classes) + 1) + log.labels, return_inverse=True)[1]


def read_labelled(paths: Iterable[str | Path]) -> list[Log]:
    """Each file is a log with its own clock, and the folder that holds it is its site.

    Says on stderr which rows were bad, and what became of each label.
    """
    logs, problems, met = [], Problems(), LabelCounts()
    for file in sorted(map(Path, find_logs(list(paths)))):
        if batches := list(read_logs([file], problems, labels=True)):
            site = file.absolute().parent.name
            logs.append(from_flows(Flows.concat(batches), f"{site}/{file.name}", site, met))
    for line in problems.summary():
        click.echo(line, err=True)
    if not any((log.labels != UNKNOWN).any() for log in logs):
        raise NidsError("no flow has a label; for logs without labels, use `nids-train adapt`")
    click.echo("\n".join(mapping_lines(met)), err=True)
    return logs
