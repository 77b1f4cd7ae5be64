"""Leads for `hunt`: clients and domains that have earned some of a DNS tunnel's points."""

from __future__ import annotations

import numpy as np

from nids_plugin.detector.lead import Lead
from nids_plugin.detector.rules.selection import Selection
from nids_plugin.features.domains import registered_domain
from nids_plugin.phrases import count, size

_LEAST_POINTS = 2  # a lead is renewed at each doubling from here, so Python sees few queries
_OF_A_SERVICE = 0.1  # what the odds count for where many clients send such names
_KEPT = 200


class DnsLeads:
    """They are not saved: `hunt` reads stored logs in one run."""

    def __init__(self, points_of_a_notice: float) -> None:
        self._enough = points_of_a_notice
        self.leads: dict[tuple[str, int, str], Lead] = {}

    def take(
        self, queries: Selection, points: np.ndarray, windows: np.ndarray, service: np.ndarray
    ) -> None:
        """For each query: its points, its window as it then stood, and if it asks a service."""
        total = windows["points"]
        doubled = np.frexp(total)[1] > np.frexp(np.maximum(total - points, 0))[1]
        for at in map(int, np.flatnonzero(doubled & (total >= _LEAST_POINTS))):
            window, client = windows[at], queries.address("src", at)
            domain, vlan = registered_domain(queries.text_at("name", at)), int(queries["vlan"][at])
            odds = float(total[at] / self._enough) ** 2 * (_OF_A_SERVICE if service[at] else 1)
            lead = Lead(
                kind="odd_dns", family="dns_tunnel", score=odds / (1 + odds), src=client,
                dst=queries.address("dst", at), port=int(queries["dst_port"][at]), domain=domain,
                vlan=vlan, first_seen=float(window["began"]), last_seen=float(window["last"]),
                n=int(window["queries"]),
                sentence=(
                    f"{client} made {count(window['queries'], 'DNS request')} or more"
                    f" with encoded names under {domain}"
                ),
                why=f"each held about {size(window['sent'] / window['queries'])} of encoded data",
            )  # fmt: skip
            known = self.leads.get((client, vlan, domain))
            if known is None or known.score < lead.score:
                self.leads[client, vlan, domain] = lead
            if len(self.leads) > _KEPT:
                del self.leads[min(self.leads, key=lambda key: self.leads[key].score)]
