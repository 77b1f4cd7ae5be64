"""All the rules as one: flows and events in, findings out."""

from __future__ import annotations

import math
from typing import Any

from nids_plugin.detector.finding import Finding
from nids_plugin.detector.lead import Lead
from nids_plugin.detector.rules.dga import Dga
from nids_plugin.detector.rules.dns_flows import DnsFlows
from nids_plugin.detector.rules.dns_tunnel import DnsTunnel
from nids_plugin.detector.rules.host_names import HostNames
from nids_plugin.detector.rules.http_flood import HttpFlood
from nids_plugin.detector.rules.lateral import Lateral
from nids_plugin.detector.rules.refused_logins import RefusedLogins
from nids_plugin.detector.rules.selection import Batch, IsInside
from nids_plugin.detector.rules.spraying import Spraying
from nids_plugin.detector.rules.ssh_login import SshLogin
from nids_plugin.detector.rules.web_attack import WebAttack
from nids_plugin.detector.rules.web_login import WebLogin
from nids_plugin.detector.rules.zerologon import Zerologon
from nids_plugin.features.maker import Described
from nids_plugin.flows import Flows


class Rules:
    """Watches one sensor. The same stream gives the same findings, however it is batched."""

    def __init__(self) -> None:
        self._host_names, self._lateral = HostNames(), Lateral()
        # Saved state holds these names. Where two rules find something at once, the first leads.
        self._rules: dict[str, Any] = {
            "dns_tunnel": DnsTunnel(),
            "dns_flows": DnsFlows(),
            "dga": Dga(),
            "lateral": self._lateral,
            "zerologon": Zerologon(),
            "spraying": Spraying(),
            "refused_logins": RefusedLogins(),
            "ssh_login": SshLogin(),
            "web_login": WebLogin(),
            "web_attack": WebAttack(),
            "http_flood": HttpFlood(),
        }
        self.state = {
            f"{name}.{table_name}.{array_name}": array
            for name, part in {**self._rules, "host_names": self._host_names}.items()
            for table_name, table in part.tables.items()
            for array_name, array in table.state.items()
        }

    def take(self, flows: Flows, described: Described, is_inside: IsInside) -> list[Finding]:
        """Take the stream's next flows and events, and return the findings in its order."""
        batch = Batch(flows, described, is_inside)
        self._host_names.take(batch)
        found = [placed for rule in self._rules.values() for placed in rule.take(batch)]
        return [placed.finding for placed in sorted(found, key=lambda placed: placed.place)]

    def leads(self) -> list[Lead]:
        """Odd DNS that may fall short of a finding."""
        return list(self._rules["dns_tunnel"].weak.leads.values())

    def host_name(self, address: str, vlan: int = 0, ts: float = math.inf) -> str | None:
        """An inside host's name: the latest, or the one that it had at the log's time `ts`."""
        # Zeek gives the VLAN in conn.log alone, so its names are all under none.
        return self._host_names.get(address, vlan, ts) or self._host_names.get(address, 0, ts)

    def save(self) -> dict[str, Any]:
        """What `state` does not hold, as plain values."""
        return {"lateral": self._lateral.save(), "host_names": self._host_names.save()}

    def load(self, saved: dict[str, Any]) -> None:
        self._lateral.load(saved["lateral"])
        self._host_names.load(saved["host_names"])
