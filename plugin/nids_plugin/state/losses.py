"""Notices about the plugin itself: what it has lost, and what the user can do about it."""

from __future__ import annotations

import hashlib
import time
from pathlib import Path

from nids_plugin.errors import printable
from nids_plugin.notices import SENSOR_FAULT, Notice
from nids_plugin.units import MINUTE


def damaged_outbox(cause: str, saved: int, kept_as: Path, occasion: str) -> Notice:
    return _fault(
        f"The outbox could not be read ({cause}). Notices saved from it: {saved:,}",
        "Any others that were waiting for delivery are lost; `nids-plugin scan` on the logs finds"
        f" them again. Recent notices may come twice. The old file is kept as {kept_as}",
        occasion,
    )


def lost_outbox(path: Path, occasion: str) -> Notice:
    return _fault(
        f"The outbox {path} was deleted or emptied while the plugin was stopped",
        "Notices that were waiting for delivery are lost; `nids-plugin scan` on the logs finds"
        " them again",
        occasion,
    )


def lost_checkpoint(cause: str, occasion: str) -> Notice:
    return _fault(
        f"The detector has lost its host history and its open incidents: {cause}",
        "Reading goes on from the last saved place, so no row is skipped. Attacks that are under"
        " way may be told again, and slow ones will take longer to show",
        occasion,
    )


def deleted_state(state_dir: Path, alerts: Path | None, occasion: str) -> Notice:
    return _fault(
        f"The plugin's state in {state_dir} was deleted, and has been written again from memory",
        f"The earlier alerts in {alerts} are lost" if alerts else "Nothing was lost",
        occasion,
    )


def stalled_log(log: str, seconds: float, occasion: str) -> Notice:
    return _fault(
        f"No flow has come from {log} for {seconds / MINUTE:,.0f} minutes",
        "No traffic is being judged. Check that the sensor runs, and writes where `follow` says",
        occasion,
    )


def _fault(text: str, advice: str, occasion: str) -> Notice:
    """The outbox takes one notice for each `occasion`. No flow dates it, so the host does."""
    incident = hashlib.blake2b(occasion.encode(), digest_size=8).hexdigest()
    return Notice(time.time(), SENSOR_FAULT, printable(text), printable(advice), incident=incident)
