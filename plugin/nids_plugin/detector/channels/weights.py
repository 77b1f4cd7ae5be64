"""The weights of evidence that turn a channel's measures into one score.

Each weight is a line through a few (amount, points) pairs, level beyond its ends. Points add up,
and a measure that the logs cannot tell gives none. They are set by reasoning about each kind of
traffic, not fitted, and every reason stands beside its weight.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from nids_plugin.detector.channels.measures import COLUMNS, Measures
from nids_plugin.detector.channels.memory import LEAST_LONG
from nids_plugin.detector.channels.popularity import DYNAMIC, HOSTED, LISTED, UNLISTED, WELL_KNOWN
from nids_plugin.detector.channels.volume import LEAST_UPLOAD
from nids_plugin.units import DAY, HOUR, MINUTE

NOTICE, LEAD = 7.0, -3.0  # points
SUSPECT = 1.0  # for the other channels of a host that has been reported
_POINTS_A_DOUBLING = 1.0  # of the odds that `score` gives
_WORTH_SAYING, _REASONS = 0.5, 6  # the least points of a reason, and the most reasons
MB, GB = 1e6, 1e9

Weights = dict[str, dict[float, float]]


def _if_so(points: float) -> dict[float, float]:
    return {0: 0, 1: points}


# Whom the host talks to. This, more than its timing, tells an implant from an updater.
_DESTINATION: Weights = {
    # Software that a site has chosen runs on many hosts. An intruder starts on one or two.
    "hosts": {1: 0, 2: -0.5, 3: -2, 5: -3.5, 10: -5},
    "bystanders": {2: 0, 10: 1},
    # What was there from the start is likelier to belong. Something has installed what came later.
    "unseen_for": {HOUR: 0, DAY: 0.5},
    # Attackers do use big services, so this is a weight that other evidence can outdo.
    "popularity": {DYNAMIC: 2.5, UNLISTED: 1.25, HOSTED: 0, LISTED: -2.5, WELL_KNOWN: -5},
    "provider": _if_so(-3),
    # Programs look their servers up. A fixed address needs no domain that could be taken down.
    "no_dns": _if_so(2),
    # A borrowed name, which undoes part of that name's credit. A long-cached answer looks the same.
    "false_name": _if_so(2),
    "no_sni": _if_so(1.5),
    "self_signed": _if_so(1.5),
    "by_address": _if_so(1.5),
    # File sharing, calls and games reach many bare addresses on odd ports.
    "peers": {8: 0, 30: -3.5},
    "relayed": _if_so(-6),  # the client is reported, not its proxy
    "suspect": _if_so(SUSPECT),
}

_PROTOCOL: Weights = {
    "odd_port": _if_so(1.5),
    "wrong_protocol": _if_so(1),  # a way through firewalls, which some chat apps take too
    "other_web_port": _if_so(0.5),
    "service_port": _if_so(-4),
    "other_protocol": _if_so(-2),
    "udp": _if_so(-1.5),  # calls, games and tunnels keep their paths open
    # A controller may be down, but so are many servers that forgotten software keeps trying.
    "unanswered": _if_so(-4),
    "posts": _if_so(1),
    "referred": _if_so(-2),  # a page that refreshes itself
    "lone_browser": _if_so(1.5),  # honest agents give their own names
    "scripted": _if_so(1),
    # Polling between a site's own machines is everywhere, and by bare address at that.
    "inside": _if_so(-4.5),
    "polled": {4: 0, 12: -3},  # a monitor
}

_BEACON: Weights = {
    "steady": {0.3: -1.5, 0.55: 0, 0.7: 1.5, 0.9: 3},
    "beats": {3: -2.5, 8: -0.5, 20: 0.75, 60: 1, 300: 1.5},
    "active": {MINUTE: -4, 5 * MINUTE: -1, 15 * MINUTE: 0, 2 * HOUR: 0.5, DAY: 0.75},
    # Streams and busy clients are faster than implants, and most updaters are slower.
    "gap": {2: -1, 5: 0.5, 4 * MINUTE: 0.5, 5 * MINUTE: -0.25, 15 * MINUTE: -1},
    "unvetted_gap": {4 * MINUTE: 0, 5 * MINUTE: -1.5},
    # Honest timers are exact. Scatter is added to hide one.
    "jitter": {0.03: 0, 0.1: 1},
    "jitter_inside": {0.05: 0, 0.15: 2.5},
    "same_size": {0.3: -0.5, 0.6: 0, 0.9: 1.75},  # "anything for me?", "no"
    "size": {MB: 0, 10 * MB: -6},  # an upload in pieces, and judged as that
    "held": {0.5: 0, 0.9: -0.75},  # a long poll, renewed when it ends
    "midstream": {0.2: 0, 0.6: -5},  # the sensor cuts an idle connection at each keep-alive
    # A pool is a guess, and one of a few addresses shows nothing that its channels do not.
    "rotation": {2: -20, 3: -1},
}

_LONG_CONNECTION: Weights = {
    "longest": {5 * MINUTE: -1, 20 * MINUTE: 1, HOUR: 2, 5 * HOUR: 2.5},
    # A shell or a remote-access tool answers short commands with long output.
    "upload_share": {0.2: -1, 0.6: -0.5, 0.75: 1, 0.9: 2},
    # Browsers and chat keep connections on the web's ports all day, so the port counts more.
    "odd_port": _if_so(3),
    "web_port": _if_so(-1),
    # Many a device stays connected to its maker's little-known domain.
    "popularity": {DYNAMIC: 2.5, UNLISTED: 0.5, HOSTED: 0, LISTED: -2.5, WELL_KNOWN: -5},
    "udp": _if_so(-4),
    "midstream": {0.2: 0, 0.6: -2},
}

_UPLOAD: Weights = {
    "upload": {MB: 1, 10 * MB: 1.5, 100 * MB: 3, GB: 4.5, 3 * GB: 6, 10 * GB: 7.5},
    "upload_share": {0.5: -6, 0.8: -1, 0.92: 1},  # a call sends as much as it gets
    # A backup is news once. Without an earlier upload these say nothing.
    "over_host": {2: -3, 10: 0, 100: 1.5},
    "over_destination": {3: -8, 30: 0},
    # Stolen data often goes to well-known storage, so a name earns less here.
    "popularity": {DYNAMIC: 2.5, UNLISTED: 1.5, HOSTED: 0, LISTED: -1, WELL_KNOWN: -3},
    "udp": _if_so(-3),  # calls, cameras and tunnels
    "inside": _if_so(-20),  # it has not left
}

# A destination that few use, with no rhythm. It is a notice only for a host that is suspect.
_RARE: Weights = {
    "upload_share": {0.3: 0, 0.7: 1},
    "inside": _if_so(-6),
    "service_port": _if_so(-0.5),
    "other_protocol": _if_so(0),
}


class Kind(NamedTuple):
    """One way in which a channel can be suspicious."""

    name: str
    family: str
    weights: Weights
    needs: tuple[str, float]  # a column, and its least amount
    sentence: str
    start: float = 0  # points
    most: float = np.inf  # before SUSPECT


KINDS = (
    Kind(
        "beacon", "c2", _DESTINATION | _PROTOCOL | _BEACON, ("beats", 1),
        "{src} checked in with {dst} {times} in {active}, about every {gap}",
    ),
    Kind(
        "long_connection", "c2", _DESTINATION | _PROTOCOL | _LONG_CONNECTION,
        ("longest", LEAST_LONG), "{src} kept a connection to {dst} open for {longest}",
    ),
    Kind(
        "upload", "exfiltration", _DESTINATION | _UPLOAD, ("upload", LEAST_UPLOAD),
        "{src} sent {upload} to {dst}",
    ),
    Kind(
        "rare_destination", "c2", _DESTINATION | _PROTOCOL | _RARE, ("hosts", 1),
        "{src} contacted {dst} {times}", start=-2, most=NOTICE - SUSPECT,
    ),
)  # fmt: skip


def _ramps() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Every line as a level and some ramps, so that a few array operations weigh everything.

    Returns each ramp's column, start and width, each kind's slopes, and each kind's levels.
    """
    ramps, levels = [], np.zeros((len(KINDS), len(COLUMNS)))
    for row, kind in enumerate(KINDS):
        for name, line in kind.weights.items():
            column = list(COLUMNS).index(name)
            levels[row, column] = line[min(line)]
            for start, end in itertools.pairwise(line):
                slopes = np.zeros(len(KINDS))
                slopes[row] = (line[end] - line[start]) / (end - start)
                ramps.append((column, [start], [end - start], slopes))
    columns, starts, widths, slopes = map(np.array, zip(*ramps, strict=True))
    return columns, starts, widths, slopes.T, levels


_RAMP_COLUMNS, _STARTS, _WIDTHS, _SLOPES, _LEVELS = _ramps()


def points(measures: Measures) -> np.ndarray:
    """A row for each of KINDS: each channel's points, or minus infinity if it is no such."""
    amounts = np.array([measures[name] for name in COLUMNS], float)
    climbed = np.minimum(np.fmax(amounts[_RAMP_COLUMNS] - _STARTS, 0), _WIDTHS)  # NaN gives 0
    # Rounded, because the order of the additions depends on the number of channels.
    totals = np.round(_SLOPES @ climbed + _LEVELS @ ~np.isnan(amounts), 6)
    for total, kind in zip(totals, KINDS, strict=True):
        name, least = kind.needs
        total[:] = np.minimum(kind.start + total, kind.most)
        total[measures[name] < least] = -np.inf
    return totals


def score(total: float) -> float:
    """Points on a scale from 0 to 1, on which a notice needs 0.5."""
    return 1 / (1 + 2 ** ((NOTICE - total) / _POINTS_A_DOUBLING))


def reasons(kind: Kind, amounts: dict[str, float]) -> str:
    """What speaks most for one channel's being of this kind, and what speaks most against."""
    each = {
        name: np.interp(amounts[name], list(line), list(line.values()))
        for name, line in kind.weights.items()
        if not math.isnan(amounts[name])
    }
    ranked = sorted(each, key=lambda name: -each[name])
    said = [name for name in ranked[:_REASONS] if each[name] >= _WORTH_SAYING]
    text = "; ".join(COLUMNS[name].in_words(amounts[name]) for name in said)
    if each[ranked[-1]] <= -2 * _WORTH_SAYING:
        against = COLUMNS[ranked[-1]].in_words(amounts[ranked[-1]])
        text = f"{text}; but {against}" if text else against
    return text
