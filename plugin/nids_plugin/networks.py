"""Sets of networks, matched against whole columns of addresses."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable

import numpy as np

from nids_plugin.errors import NidsError, printable
from nids_plugin.flows import address_halves

PRIVATE = (
    "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16",
    "127.0.0.0/8", "0.0.0.0/32", "fc00::/7", "fe80::/10", "::/127",
)  # fmt: skip


class Networks:
    """Networks such as 10.0.0.0/8, or single addresses."""

    def __init__(self, cidrs: Iterable[str]) -> None:
        self._ranges = [_range(cidr) for cidr in cidrs]

    def contain(self, hi: np.ndarray, lo: np.ndarray) -> np.ndarray:
        """Which of these addresses lie in one of the networks."""
        hi, lo = np.ascontiguousarray(hi), np.ascontiguousarray(lo)
        inside = np.zeros(len(hi), bool)
        for base_hi, base_lo, mask_hi, mask_lo in self._ranges:
            inside |= (hi & mask_hi == base_hi) & (lo & mask_lo == base_lo)
        return inside


def _range(cidr: str) -> np.ndarray:
    try:
        network = ipaddress.ip_network(cidr.strip(), strict=False)
    except ValueError as error:
        raise NidsError(f"'{printable(cidr)}' is not an address or a network") from error
    mask = (1 << 128) - network.num_addresses
    return np.array([*address_halves(str(network.network_address)), *divmod(mask, 1 << 64)], "u8")
