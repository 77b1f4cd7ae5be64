"""DNS tunnels, by the names that one client asks for under one registered domain.

Each new name that holds encoded data earns points, from 0 to 1, by how unlikely it is to be a
look-up of a host, an address or a file's reputation.
"""

from __future__ import annotations

import numpy as np

from nids_plugin.detector.rules.dns_leads import DnsLeads
from nids_plugin.detector.rules.keys import key_of, text_keys
from nids_plugin.detector.rules.lookups import Relays, no_such_name
from nids_plugin.detector.rules.pacing import Due, Pacing
from nids_plugin.detector.rules.selection import Batch, Placed, Selection
from nids_plugin.detector.rules.spelling import spelling_of
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.events import REPLY
from nids_plugin.features.domains import registered_domain
from nids_plugin.phrases import count, size
from nids_plugin.units import HOUR, MINUTE

SLOW_SPAN, SLOW_POINTS = 12 * HOUR, 25  # one query in 25 minutes is enough
# A domain that this many clients send such names to is a service, unless one of them is busy.
CLIENTS_OF_A_SERVICE = 4
BUSY_SPAN, BUSY_POINTS = MINUTE, 50

# Encoded characters in a name. A customer's number is TINY, hosts in clouds and CDNs are under
# LONG, hashes and tokens are under FULL, and a tunnel that uploads fills its names.
TINY, MEDIUM, LONG, FULL = 8, 16, 45, 100
MEDIUM_POINTS, SHORT_POINTS = 0.1, 0.03
LONGEST_VERDICT = 32  # bytes of text in which a reputation service answers
# A resolver or a NAT speaks for many users, whose odd names add up. Its queries for addresses
# count for less once it has made more look-ups in SLOW_SPAN than one desktop does.
LOOKUPS_OF_A_DESKTOP = 5000
# Nobody opens a connection to a tunnel's names. One visit for this many look-ups marks real hosts.
LOOKUPS_PER_VISIT = 20

# Any other type can carry a reply of the server's choosing. Zeek leaves it unset for a lone reply.
_ORDINARY_TYPE = r"^(A|AAAA|HTTPS|SVCB|NS|SOA|DS|DNSKEY|CAA|TKEY|query-6[45]|)$"
_ABOUT_AN_ADDRESS = r"(^|[^0-9a-z])(\d{1,3}[.-]){4}|\.arpa$"  # block lists, SPF, reverse look-ups
_ABOUT_A_SERVICE = r"(^|\.)_[a-z]+\."  # DKIM keys, DMARC, Active Directory
_MAIL_TYPE = r"^(TXT|MX)$"
_MAIL_POLICY = r"v=(spf|dkim|dmarc)|k=rsa|p=MI[GI]"  # bulk mailers have one for each customer
_LISTED = r"^127\."  # a block list's code, which is never 127.0.0.1 (RFC 5782)
_LOOPBACK = r"^127\.0\.0\.1$"
_ALIAS = r"^[^,:]*[a-z][^:]*,"  # a CNAME, then its addresses
_PRIVATE = r"^(10\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.|f[cd][0-9a-f]{2}:)"


class DnsTunnel:
    def __init__(self) -> None:
        self._relays = Relays()
        self._replies = Tally(1 << 12, SLOW_SPAN, until_silent=True)
        self._clients = Tally(1 << 13, SLOW_SPAN, sums=("plain",))
        self._domains = Tally(1 << 13, SLOW_SPAN, sums=("visits",), distinct=("clients",))
        self._slow = Tally(1 << 14, SLOW_SPAN, ("queries", "sent"), distinct=("points", "names"))
        self._busy = Tally(1 << 12, BUSY_SPAN, distinct=("points",))
        self._pacing, self.weak = Pacing(), DnsLeads(SLOW_POINTS)
        self.tables = {
            **self._relays.tables,
            "replies": self._replies,
            "clients": self._clients,
            "domains": self._domains,
            "slow": self._slow,
            "busy": self._busy,
            "pacing": self._pacing,
        }

    def take(self, batch: Batch) -> list[Placed]:
        queries, spelling = batch.lookups
        if not len(queries) and not len(batch.events("ssl", "http")):
            return []
        encoded = spelling["encoded"] > 0
        plain = self._clients.add(queries.src, queries.ts, plain=~encoded)["plain"]
        index = np.flatnonzero(encoded)
        index = index[~self._awaits_reply(queries.where(index), spelling["domain"][index])]
        index = index[~self._relays.among(queries.where(index), spelling["domain"][index])]
        queries, spelling = queries.where(index), spelling[index]

        domains = self._use_of_domains(batch, queries, spelling)
        if not len(queries):
            return []
        weight = np.minimum(LOOKUPS_OF_A_DESKTOP / (plain[index] + 1), 1)
        weight[domains["visits"] * LOOKUPS_PER_VISIT >= domains["entries"]] = 0
        points = _points(queries, spelling, weight)
        counted = points > 0
        queries, spelling, domains = queries.where(counted), spelling[counted], domains[counted]

        key, name = key_of(queries.src, spelling["domain"]), text_keys(queries.text("name"))
        each = {"items": name, "points": points[counted]}
        slow = self._slow.add(key, queries.ts, queries=1, names=1, sent=spelling["encoded"], **each)
        busy = self._busy.add(key, queries.ts, **each)
        service = (domains["clients"] >= CLIENTS_OF_A_SERVICE) & ~spelling["no_domain"]
        self.weak.take(queries, points[counted], slow, service)
        over = (busy["points"] >= BUSY_POINTS) | ((slow["points"] >= SLOW_POINTS) & ~service)
        return [
            _finding(queries, due, slow[due.at], spelling[due.at])
            for due in self._pacing.due(key, queries.ts, over, slow["began"], slow["queries"])
        ]

    def _awaits_reply(self, queries: Selection, domain: np.ndarray) -> np.ndarray:
        """Suricata logs a query and then its reply. Where replies come, they alone are judged."""
        is_reply = (queries["flags"] & REPLY) != 0
        replies = self._replies.add(key_of(queries.src, domain), queries.ts, opens=is_reply)
        return ~is_reply & (replies["entries"] > 0)

    def _use_of_domains(self, batch: Batch, queries: Selection, spelling: np.ndarray) -> np.ndarray:
        """For each query, how the whole site has used the encoded names under its domain."""
        visits = batch.events("ssl", "http")
        visited = spelling_of(visits.text("name"))
        encoded = visited["encoded"] > 0
        visits, visited = visits.where(encoded), visited[encoded]

        order = np.argsort(np.concatenate([queries.place, visits.place]))
        is_visit = order >= len(queries)
        domain = np.concatenate([spelling["domain"], visited["domain"]])[order]
        domains = self._domains.add(
            key_of(domain, domain),
            np.concatenate([queries.ts, visits.ts])[order],
            items=np.concatenate([queries.src, np.zeros(len(visits), np.uint64)])[order],
            visits=is_visit,
            clients=~is_visit,
        )
        return domains[~is_visit]


def _points(queries: Selection, spelling: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`weight` is what a query for an address counts for, from this client under this domain."""
    encoded, digest = spelling["encoded"], spelling["digest"]
    long = (encoded >= LONG) & ~digest
    for_data = ~queries.matches("action", _ORDINARY_TYPE)
    missing = no_such_name(queries)
    listed = queries.matches("detail", _LISTED) & ~queries.matches("detail", _LOOPBACK)
    verdict = missing | (for_data & (queries["received"] <= LONGEST_VERDICT))
    about_another = queries.matches("name", f"{_ABOUT_AN_ADDRESS}|{_ABOUT_A_SERVICE}")
    alias = queries.matches("detail", _ALIAS)
    internal = ~spelling["public"] & ~spelling["no_domain"]
    maybe_mail = queries.matches("action", "^MX$") | (queries["received"] == 0)
    maybe_mail &= queries.matches("action", _MAIL_TYPE) & (encoded < MEDIUM)
    ladder = (  # the first line that is true of a query gives its points
        (listed, 0),
        (encoded >= FULL, 1),
        (digest & verdict, 0),
        (about_another & ~long, 0),
        (queries.matches("detail", _MAIL_POLICY) & ~long, 0),
        (for_data & ~missing & (maybe_mail | (encoded <= TINY)), weight * MEDIUM_POINTS),
        (for_data & (long | ~missing), 1),
        (long & ~alias, weight),
        (alias | internal, 0),
        ((encoded >= MEDIUM) & ~missing, weight * MEDIUM_POINTS),
        (encoded >= MEDIUM, weight * SHORT_POINTS),
        (missing | queries.matches("detail", _PRIVATE), 0),
    )
    conditions, points = zip(*ladder, strict=True)
    return np.select(conditions, points, weight * SHORT_POINTS)


def _finding(queries: Selection, due: Due, window: np.void, spelling: np.void) -> Placed:
    client, server = queries.address("src", due.at), queries.address("dst", due.at)
    domain = None if spelling["no_domain"] else registered_domain(queries.text_at("name", due.at))
    kind = queries.text_at("action", due.at) or "unknown"
    sent = window["sent"] / window["queries"]
    return queries.report(
        due,
        family="dns_tunnel",
        domain=domain,
        sentence=(
            f"{client} tunnelled data to {domain or server} in the names of"
            f" {count(due.total, 'DNS request')} {due.during}"
        ),
        why=(
            f"{min(window['names'] / window['queries'], 1):.0%} of the names were new; each held"
            f" about {size(sent)} of encoded data; the latest was of type {kind}"
        ),
        confidence=0.95,
    )
