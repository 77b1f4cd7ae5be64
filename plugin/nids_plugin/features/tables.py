"""The columns that say what a flow's hosts did lately. `context` works them out.

Each is one statistic in one table: `pair.ports_mid` is the statistic `ports_mid`, over the flows
between this flow's two hosts.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from nids_plugin.families.family import CHANNEL, SOURCE, SOURCE_AND_PORT, TARGET, Scope
from nids_plugin.features.column import BYTES, COUNT, SECONDS, SHARE, SPREAD, Column, Unit
from nids_plugin.phrases import count, size, span
from nids_plugin.units import DAY, HOUR, MINUTE

FAST, MID, SLOW, LONG = 2.0, 2 * MINUTE, 4 * HOUR, 2 * DAY  # in which a count fades to 1/e
MOST = 1023  # larger counts read the same, so that a month of traffic looks like an hour of it

# Smaller amounts are no reason to give a reader.
_WORTH_A_COUNT, _WORTH_A_SHARE, _WORTH_NEW_SHARE, _WORTH_DEAD_ENDS = 1.5, 0.1, 0.3, 2


class Statistic(NamedTuple):
    name: str
    unit: Unit
    meaning: str
    wording: Callable[[float, str], str]  # of an amount, and a table's `phrase`


def _many(amount: float, noun: str) -> str:
    return f"over {count(amount, noun)}" if amount >= MOST - 1 else count(amount, noun)


def _counted(name: str, noun: str, fades: float, verb: str = "") -> Statistic:
    def wording(amount: float, phrase: str) -> str:
        if amount < _WORTH_A_COUNT:
            return ""
        return f"{_many(amount, noun)} {verb}{phrase} in about {span(fades)}"

    return Statistic(name, COUNT, f"Distinct {noun}s, fading over {span(fades)}", wording)


def _new_share(name: str, noun: str) -> Statistic:
    def wording(share: float, phrase: str) -> str:
        return (
            f"{share:.0%} of flows {phrase} had a new {noun}" if share >= _WORTH_NEW_SHARE else ""
        )

    return Statistic(name, SHARE, f"Distinct {noun}s for each flow, over {span(SLOW)}", wording)


def _recent_share(name: str, fate: str) -> Statistic:
    def wording(share: float, phrase: str) -> str:
        return f"{share:.0%} of recent flows {phrase} {fate}" if share >= _WORTH_A_SHARE else ""

    return Statistic(name, SHARE, f"The share of recent flows that {fate}", wording)


def _spread(name: str, subject: str) -> Statistic:
    meaning = f"How much recent {subject} vary"
    return Statistic(name, SPREAD, meaning, lambda by, of: f"{subject} {of} vary by {by:.0%}")


def _dead_ends(amount: float, phrase: str) -> str:
    if amount < _WORTH_DEAD_ENDS:
        return ""
    return f"{_many(amount, 'failed target')} {phrase} in about {span(SLOW)}"


def _worked(amount: float, phrase: str) -> str:
    return "" if amount >= 1 else f"no flow {phrase} was answered"


STATISTICS = (
    _counted("flows_fast", "flow", FAST),
    _counted("flows_mid", "flow", MID),
    _counted("flows_slow", "flow", SLOW),
    _counted("hosts_mid", "host", MID, "tried "),
    _counted("hosts_slow", "host", SLOW, "tried "),
    _new_share("hosts_share", "host"),
    _counted("sources_mid", "source", MID, "sending "),
    _counted("sources_slow", "source", SLOW, "sending "),
    _new_share("sources_share", "source"),
    _counted("ports_mid", "port", MID, "tried "),
    _counted("ports_slow", "port", SLOW, "tried "),
    _new_share("ports_share", "port"),
    Statistic("dead_ends", COUNT, "Distinct channels that failed, fading over 4 h", _dead_ends),
    Statistic(
        "surge", SHARE, "flows_mid for each of flows_slow",
        lambda share, of: f"{share:.0%} of flows {of} came in the last {span(MID)}",
    ),
    _recent_share("failed", "failed"),
    _recent_share("open", "stayed open"),
    _recent_share("reply_only", "were unasked replies"),
    Statistic(
        "bytes_mid", BYTES, "Bytes that sources sent, fading over 2 min",
        lambda sent, of: f"{size(sent)} {of} in about {span(MID)}",
    ),
    Statistic(
        "size", BYTES, "What a source typically sent in a recent flow",
        lambda sent, of: f"requests of about {size(sent)} {of}",
    ),
    _spread("size_spread", "request sizes"),
    _spread("reply_spread", "reply sizes"),
    Statistic(
        "gap", SECONDS, "The typical time between recent flows",
        lambda gap, of: f"a flow every {span(gap)} {of}",
    ),
    _spread("gap_spread", "gaps"),
    Statistic(
        "last_gap", SECONDS, "The time since the flow before",
        lambda gap, of: f"{span(gap)} since the last flow {of}",
    ),
    Statistic(
        "duration", SECONDS, "How long a recent flow typically lasted",
        lambda time, of: f"flows of about {span(time)} {of}",
    ),
    Statistic("worked", COUNT, "Flows that were answered, fading over 2 days", _worked),
    _recent_share("same_gap", "came after the same gap as one just before"),
    _recent_share("same_size", "sent as much as the one before"),
    _recent_share("next_door", "went to a neighbour of the address before"),
    Statistic(
        "asked", COUNT, "For an unasked reply, hosts_slow of the flows that go the other way",
        lambda hosts, _of: "" if hosts else "the target had asked nobody",
    ),
)  # fmt: skip


class Table(NamedTuple):
    """Has one record for all the flows that agree in its `scope`."""

    scope: Scope
    slots: int
    phrase: str  # which flows it is about, in a notice's reasons
    statistics: str  # those that are columns
    # A finer table knows whether a flow's peer (a host, or a source) or its port is new here.
    peers_from: str = "channel"
    ports_from: str = "channel"


# Finer tables come first.
TABLES = {
    "channel": Table(
        CHANNEL, 1 << 17, "from the source to this service",
        "flows_fast flows_mid flows_slow failed open size size_spread reply_spread gap gap_spread"
        " last_gap duration worked same_gap same_size",
    ),
    "pair": Table(
        Scope(src=True, dst=True), 1 << 16, "between the two hosts",
        "flows_mid flows_slow ports_mid ports_slow ports_share dead_ends failed",
    ),
    "sweep": Table(
        SOURCE_AND_PORT, 1 << 16, "from the source to this port",
        "flows_slow hosts_mid hosts_slow hosts_share dead_ends failed size_spread reply_spread"
        " worked next_door asked",
    ),
    "service": Table(
        Scope(dst=True, port=True), 1 << 16, "to this service",
        "flows_fast flows_mid sources_mid sources_slow failed open size_spread worked",
    ),
    "src": Table(
        SOURCE, 1 << 15, "from the source",
        "flows_fast flows_mid flows_slow hosts_mid hosts_slow ports_slow ports_share dead_ends"
        " failed size_spread gap",
        peers_from="pair", ports_from="sweep",
    ),
    "dst": Table(
        TARGET, 1 << 15, "to the target",
        "flows_fast flows_mid sources_mid sources_share ports_mid surge failed reply_only"
        " bytes_mid size size_spread ports_share",
        peers_from="pair", ports_from="service",
    ),
}  # fmt: skip


def _column(table: str, name: str) -> Column:
    (statistic,) = (statistic for statistic in STATISTICS if statistic.name == name)
    phrase = TABLES[table].phrase
    return Column(
        f"{table}.{name}",
        statistic.unit,
        f"{statistic.meaning}, {phrase}",
        lambda amount: statistic.wording(amount, phrase),
    )


CONTEXT_COLUMNS = tuple(
    _column(name, statistic)
    for name, table in TABLES.items()
    for statistic in table.statistics.split()
)
