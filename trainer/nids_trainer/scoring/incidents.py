"""Scores a model by the notices that the plugin's own detector gives with it.

An attack is one label with 50 or more flows in one log. It is named if the incident that counts
most of its flows has the right class, with attacker and victim the right way round. A notice is
false if its incident's flows are mostly benign, and of the wrong class if they are mostly another
attack's.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nids_plugin.api import ScanResult, scan_flows
from nids_plugin.features.maker import FeatureMaker
from nids_plugin.flows import address_halves, address_text
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.engines.choice import open_engine
from nids_plugin.notices import Notice
from nids_trainer.data.labels import ordered, record_of
from nids_trainer.data.logs import UNKNOWN, Log, read_labelled
from nids_trainer.scoring.classes import compared
from nids_trainer.scoring.evaluate import score as score_flows

ATTACK_FLOWS = 50
Score = dict[str, Any]  # of one log; plain values, so that it can be stored


def evaluate_logs(bundle: Bundle, paths: Iterable[str | Path]) -> dict[str, Any]:
    """The scores of the labelled flows, and under `incidents` the summary of the notices."""
    engine, logs = open_engine(bundle), read_labelled(paths)
    classes = ordered(name for log in logs for name in log.classes)
    true, predicted, scores = [], [], []
    for log in logs:
        result = scan_flows([log.flows()], model=bundle, engine=engine, verdicts=True)
        known = log.labels != UNKNOWN
        true.append(log.labels_in(classes)[known])
        predicted.append(_codes(result, "label")[known])
        scores.append(score_result(log, result))
    flows = compared(np.hstack(true), classes, np.hstack(predicted), bundle.manifest.classes)
    return {**score_flows(*flows), "incidents": summarise(scores)}


def score_log(bundle: Bundle, engine: Engine, log: Log, **options: Any) -> Score:
    """Run the detector over one log, and compare its notices with the labels."""
    flows = [log.flows()]
    return score_result(
        log, scan_flows(flows, model=bundle, engine=engine, verdicts=True, **options)
    )


def score_result(log: Log, result: ScanResult) -> Score:
    assert result.verdicts is not None
    incident, ids = _codes(result, "incident"), list(result.verdicts["incident"].cat.categories)
    notices: list[list[Notice]] = [[n for n in result.notices if n.incident == i] for i in ids]
    counted = np.zeros((len(ids), len(log.classes) + 1), int)  # the last column is UNKNOWN
    np.add.at(counted, (incident[incident >= 0], log.labels[incident >= 0]), 1)

    score: Score = {"log": log.name, "attacks": [], "false": [], "wrong_class": []}
    for told, flows in zip(notices, counted, strict=True):
        mostly = flows.argmax()
        if mostly == 0:
            score["false"] += [f"{n.note}: {n.msg}" for n in told]
        elif mostly < len(log.classes) and told[0].note != record_of(log.classes[mostly]).note:
            score["wrong_class"] += [f"{n.note}: {n.msg}" for n in told]

    for label in np.flatnonzero(np.bincount(log.labels[log.labels > 0]) >= ATTACK_FLOWS):
        rows = FeatureMaker()(log[log.labels == label].flows()).rows  # from sender to receiver
        note = record_of(log.classes[label]).note
        best = notices[counted[:, label].argmax()][0] if counted[:, label].any() else None
        listed = {a for n in result.notices if n.note == note for a in (n.src, *n.sources)}
        sources = np.unique(rows[["src_hi", "src_lo"]])[:10_000]
        score["attacks"].append(
            {
                "label": log.classes[label],
                "found_as": best and best.note,
                "named": bool(best and best.note == note and _right_way_round(best, rows)),
                "sources": len(sources),
                "sources_listed": sum(address_text(*source) in listed for source in sources),
            }
        )
    score["notices"], score["benign_flows"] = len(result.notices), int((log.labels == 0).sum())
    score["health"] = [n.note for n in result.notices if n.incident not in ids]
    return score


def summarise(scores: Sequence[Score]) -> dict[str, Any]:
    """Totals over logs, with each miss and each bad notice spelt out."""
    attacks = [{"log": score["log"], **a} for score in scores for a in score["attacks"]]
    summary: dict[str, Any] = {"attacks": {}, "named": {}}
    for label in ordered(attack["label"] for attack in attacks)[1:]:
        own = [attack["named"] for attack in attacks if attack["label"] == label]
        summary["attacks"][label], summary["named"][label] = len(own), sum(own)
    for name in ("notices", "benign_flows"):
        summary[name] = sum(score[name] for score in scores)
    summary["missed"] = [
        f"{a['log']}: {a['label']}, found as {a['found_as']}" for a in attacks if not a["named"]
    ]
    for name in ("false", "wrong_class", "health"):
        summary[name] = [f"{score['log']}: {told}" for score in scores for told in score[name]]
    return summary


def _codes(result: ScanResult, column: str) -> np.ndarray:
    assert result.verdicts is not None
    return result.verdicts[column].cat.codes.to_numpy()


def _right_way_round(notice: Notice, rows: np.ndarray) -> bool:
    def plays(address: str | None, role: str, other: str) -> bool:
        """Whether it has this role in the attack's flows, at least as often as the other."""
        if address is None:
            return True
        hi, lo = np.array(address_halves(address), np.uint64)
        own, opposite = ((rows[f"{s}_hi"] == hi) & (rows[f"{s}_lo"] == lo) for s in (role, other))
        return bool(own.sum() >= max(opposite.sum(), 1))

    return plays(notice.src, "src", "dst") and plays(notice.dst, "dst", "src")
