"""The addresses and domains that can be blocked without harm to anyone else."""

from __future__ import annotations

from nids_plugin.detector.allowlist import DOMAIN
from nids_plugin.features.domains import registered_domain
from nids_plugin.networks import PRIVATE, Networks
from nids_plugin.output.report.incident import RESOLVER_PORTS, Incident
from nids_plugin.output.report.review import Review

# Private, multicast, broadcast and reserved addresses are never an outside host.
_NOT_OUTSIDE = Networks([*PRIVATE, "0.0.0.0/8", "224.0.0.0/3", "ff00::/8"])


def blocklist(review: Review) -> list[str]:
    """Outside attackers, controllers and tunnel domains, the most pressing first."""
    spared = {address for incident in review.everything for address in _innocent(incident)}

    def can_block(address: str) -> bool:
        return not (address in spared or address in _NOT_OUTSIDE or address in review.home)

    listed: list[str] = []
    for incident in review.incidents:
        addresses = list(filter(can_block, _hostile(incident)))
        listed += addresses
        # Malware can claim any name, so a name is listed only where no address will do:
        # behind a resolver or a proxy.
        domain = incident.latest.domain or ""
        named = incident.family and incident.family.to_block in ("dst", "domain")
        if named and not addresses and _is_domain(domain):
            listed.append(domain)
    return list(dict.fromkeys(listed))


def _hostile(incident: Incident) -> list[str]:
    party = incident.family.to_block if incident.family else None
    # Only TCP's handshake proves that a source is who it claims to be.
    if party == "src" and not incident.insider and incident.latest.proto in ("tcp", None):
        return incident.sources
    if party == "dst" and incident.latest.p not in RESOLVER_PORTS:
        return incident.targets
    return []


def _innocent(incident: Incident) -> list[str]:
    """Its victims, resolvers and infected hosts."""
    if incident.family is None:
        return []
    party = incident.family.to_block
    hosts = incident.sources if incident.insider or party in ("dst", "domain") else []
    if party == "dst" and incident.latest.p not in RESOLVER_PORTS:
        return hosts
    return hosts + incident.targets


def _is_domain(name: str) -> bool:
    """A bare suffix such as co.uk would block too much, and a 'name' in digits is an address."""
    if not DOMAIN.fullmatch(name) or not name.rpartition(".")[2][0].isalpha():
        return False
    return registered_domain(f"any.{name}") != f"any.{name}"
