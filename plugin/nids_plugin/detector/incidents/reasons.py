"""Why the model flagged some flows: its forest's strongest measurements, in words and units."""

from __future__ import annotations

import numpy as np

from nids_plugin.features.context import MOST, SPREAD_UNIT
from nids_plugin.features.own import undo_log2p
from nids_plugin.model.bundle import Bundle
from nids_plugin.phrases import count, size, span

_SCOPES = {
    "channel": "from the source to this service",
    "pair": "between the two hosts",
    "sweep": "from the source to this port",
    "service": "to this service",
    "src": "from the source",
    "dst": "to the target",
}
_COUNTED = {"ports": "tried {}", "hosts": "tried {}", "sources": "sending {}"}
_PERIODS = {"fast": "2 s", "mid": "2 min", "slow": "4 h"}
_SHARES = {"failed": "failed", "open": "stayed open", "reply_only": "were unasked replies"}
# What a column of 1 says. A 0 is seldom worth a reader's time.
_FLAGS = {
    "tcp": "", "udp": "", "icmp": "", "stray": "TCP packets without a handshake",
    "reply_only": "replies that nobody asked for", "to_group": "sent to a group address",
    "src_local": "the source is local", "dst_local": "the target is local",
    "high_port": "a port above 1023", "unanswered": "no answer", "refused": "refused",
    "complete": "completed connections", "reset": "connections ended by a reset",
    "open": "connections left open", "login_port": "a login port", "web_port": "a web port",
    "tls_port": "a TLS port", "dns_port": "a DNS port", "upkeep_port": "an infrastructure port",
    "industrial_port": "an industrial port", "discovery_port": "a discovery port",
    "database_port": "a database port",
}  # fmt: skip


def reasons(bundle: Bundle, features: np.ndarray) -> str:
    """The three measurements that added most to these flows' scores, as of the last flow.

    Two of them are about the hosts' behaviour where the model has any: one flow alone says little.
    """
    weight = bundle.forest.explain(features).mean(axis=0)
    values = dict(zip(bundle.manifest.columns, features[-1].tolist(), strict=True))
    found: dict[str, tuple[bool, str]] = {}
    for at in np.argsort(-weight, kind="stable")[: (weight > 0).sum()]:
        column = bundle.manifest.columns[at]
        table, _, stat = column.rpartition(".")
        if table in _SCOPES and not _has_a_past(table, values):
            continue
        if words := in_words(column, values[column]):
            # One of each kind: the same count from three tables says nothing more.
            found.setdefault(stat.split("_")[0] if table else words, (table in _SCOPES, words))
    ranked = [words for _, words in found.values()]
    first = [words for context, words in found.values() if context][:2]
    return "; ".join(list(dict.fromkeys(first + ranked))[:3])


def _has_a_past(table: str, values: dict[str, float]) -> bool:
    """An average over the first flow that a table saw is no behaviour."""
    return values.get(f"{table}.flows_slow", values.get(f"{table}.flows_mid", 3)) >= 2


def in_words(column: str, value: float) -> str:
    """One feature's value, or nothing if it would tell a reader nothing."""
    table, _, stat = column.partition(".")
    if table in _SCOPES:
        return _context(stat, _SCOPES[table], value)
    if column in _FLAGS:
        return _FLAGS[column] if value else ""
    if column == "duration":
        return f"flows of {span(undo_log2p(value) / 1000)}"
    side, _, what = column.partition("_")
    if side in ("src", "dst"):
        amount, way = undo_log2p(value), "sent" if side == "src" else "received"
        if amount == 0:
            return _FLAGS["unanswered"]
        if what != "packets" and amount <= 64:
            return "packets that carry no data"
        if what == "packet_size":
            return f"{size(amount)} a packet {way}"
        return f"{count(amount, 'packet') if what == 'packets' else size(amount)} {way} a flow"
    return f"{column} of {value:,.6g}"  # CICFlowMeter's columns go by their own names


def _context(stat: str, scope: str, value: float) -> str:
    what, _, kind = stat.partition("_")
    amount = undo_log2p(value)
    many = "over " * (amount >= MOST - 1)
    if stat in _SHARES:
        return f"{value:.0%} of recent flows {scope} {_SHARES[stat]}" if value >= 0.1 else ""
    if stat == "bytes_mid":
        return f"{size(amount)} {scope} in about 2 min"
    if kind in _PERIODS:
        counted = f"{many}{count(amount, what[:-1])} {_COUNTED.get(what, '{}').format(scope)}"
        return f"{counted} in about {_PERIODS[kind]}" if amount >= 1.5 else ""
    if kind == "share":
        return f"{value:.0%} of flows {scope} had a new {what[:-1]}" if value >= 0.3 else ""
    if kind == "spread":
        subject = {"size": "request sizes", "reply": "reply sizes", "gap": "gaps"}[what]
        return f"{subject} {scope} vary by {2 ** (amount * SPREAD_UNIT) - 1:.0%}"
    if stat == "dead_ends" and amount < 2:
        return ""
    return {
        "dead_ends": f"{many}{count(amount, 'failed target')} {scope} in about 4 h",
        "surge": f"{value:.0%} of flows {scope} came in the last 2 min",
        "size": f"requests of about {size(amount)} {scope}",
        "gap": f"a flow every {span(amount / 1000)} {scope}",
        "last_gap": f"{span(amount / 1000)} since the last flow {scope}",
        "duration": f"flows of about {span(amount / 1000)} {scope}",
    }[stat]
