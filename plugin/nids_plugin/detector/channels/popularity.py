"""Whether a destination is widely known, by the lists that come with pymispwarninglists.

Nothing is fetched, and no list is opened before a channel comes near a notice or a lead.
"""

from __future__ import annotations

import bisect
import functools
import json
import mmap
from importlib import resources

from nids_plugin.features.domains import registered_domain
from nids_plugin.networks import Networks

DYNAMIC, UNLISTED, HOSTED, LISTED, WELL_KNOWN = range(5)

_WELL_KNOWN = ("cisco_top20k", "tranco10k", "majestic_million")  # the last has its first 10,000
_COMPANIES = "tranco10k"  # it counts all of a cloud's customers as that cloud
_LISTED = "tranco"  # a million
_RESERVED = "rfc6761"  # example.com is much asked for, and yet nobody's service
_DYNAMIC, _HOSTING = "dynamic-dns", "lots-project"  # anybody can have a name under these
# Networks of big services. Clouds that rent servers out are not among them.
_PROVIDERS = (
    "akamai", "apple", "fastly", "google-gmail-sending-ips", "microsoft-office365-ip", "zscaler",
)  # fmt: skip
_CACHED = 1 << 12


@functools.lru_cache(_CACHED)
def popularity(name: str) -> int:
    """From DYNAMIC to WELL_KNOWN. HOSTED is a customer's name at a well-known cloud or CDN."""
    domain = registered_domain(name)
    if _holds(_RESERVED, domain):
        return UNLISTED
    if any(_holds(title, name) for title in _WELL_KNOWN):
        return WELL_KNOWN
    # The public suffix list knows some such services, which are then the domain's parent.
    services = [f".{domain.partition('.')[2]}", *([f".{domain}"] if name != domain else [])]
    if any(_holds(_DYNAMIC, service) for service in services):
        return DYNAMIC
    company = ".".join(domain.split(".")[-2:])
    if company != domain and _holds(_COMPANIES, company):
        return HOSTED
    if any(_holds(_HOSTING, service) for service in services):
        return HOSTED
    if any(_holds(title, domain) for title in _WELL_KNOWN):
        return WELL_KNOWN
    return LISTED if _holds(_LISTED, domain) else UNLISTED


def is_provider(address: str) -> bool:
    """Whether an address belongs to a big service's own network."""
    return address in _provider_networks()


@functools.cache
def _provider_networks() -> Networks:
    return Networks(cidr for title in _PROVIDERS for cidr in json.loads(_mapped(title)[:])["list"])


@functools.cache
def _mapped(title: str) -> mmap.mmap:
    lists = resources.files("pymispwarninglists") / "data" / "misp-warninglists" / "lists"
    with (lists / title / "list.json").open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@functools.cache
def _entries(title: str) -> range:
    """Where in its file a list's entries are."""
    text = _mapped(title)
    start = text.find(b"\n", text.find(b'"list": [')) + 1
    end = text.rfind(b"]", 0, text.rfind(b'"matching_attributes"'))
    return range(start, text.rfind(b"\n", 0, end))


def _holds(title: str, entry: str) -> bool:
    """The files are sorted, an entry a line. Bisecting saves parsing a million names."""
    text, places, wanted = _mapped(title), _entries(title), entry.encode()

    def entry_at(place: int) -> bytes:
        return text[text.rfind(b"\n", 0, place) + 1 : text.find(b"\n", place)].strip(b' ",')

    at = bisect.bisect_left(places, wanted, key=entry_at)
    return at < len(places) and entry_at(places[at]) == wanted
