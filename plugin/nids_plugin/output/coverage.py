"""How much traffic stands behind some notices: with none, it tells a quiet day from no data."""

from __future__ import annotations

import ipaddress
import json
from dataclasses import dataclass, replace

import msgspec

from nids_plugin.errors import printable
from nids_plugin.notices import Count, Time

# It goes above #fields, where zat, zeek-cut and Zeek's input reader all pass over it.
DIRECTIVE = "#judged\t"


@dataclass(frozen=True)
class Coverage:
    """What the detector saw of one sensor."""

    sensor: str | None
    flows: Count
    first: Time | None = None
    last: Time | None = None
    home: tuple[str, ...] = ()  # the site's own networks, named or worked out, beside private ones
    trouble: str | None = None  # why the live plugin is not judging now

    def header_line(self) -> str:
        fields = {name: v for name, v in msgspec.to_builtins(self).items() if v is not None}
        return DIRECTIVE + json.dumps({"sensor": None, **fields}, separators=(",", ":")) + "\n"

    @staticmethod
    def from_header_line(line: str) -> Coverage | None:
        """None if it is damaged: then the count is not known."""
        try:
            said = msgspec.convert(json.loads(line.removeprefix(DIRECTIVE)), Coverage)
            home = tuple(str(ipaddress.ip_network(network, strict=False)) for network in said.home)
        except (ValueError, RecursionError, msgspec.ValidationError):
            return None
        return replace(said, sensor=said.sensor and printable(said.sensor), home=home, trouble=None)
