"""Sets of networks, matched against whole columns of addresses."""

from __future__ import annotations

import ipaddress
import socket
from collections.abc import Iterable

import numpy as np

from nids_plugin.errors import NidsError, printable

PRIVATE = (
    "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16",
    "127.0.0.0/8", "0.0.0.0/32", "fc00::/7", "fe80::/10", "::/127",
)  # fmt: skip
_HALF = 64  # bits
_FEW = 8  # networks of one size, up to which comparing with each beats a look-up


class Networks:
    """Networks such as 10.0.0.0/8, or single addresses."""

    def __init__(self, cidrs: Iterable[str]) -> None:
        self._bases: dict[int, set[int]] = {}  # by mask, so that a long list costs one look-up
        for cidr in cidrs:
            network = parse_network(cidr)
            mask = (1 << 128) - network.num_addresses
            self._bases.setdefault(mask, set()).add(_number(str(network.network_address)))

    def __contains__(self, address: str) -> bool:
        number = _number(address)
        return any(number & mask in bases for mask, bases in self._bases.items())

    def contain(self, hi: np.ndarray, lo: np.ndarray) -> np.ndarray:
        """Which of these addresses lie in one of the networks."""
        inside = np.zeros(len(hi), bool)
        for mask, bases in self._bases.items():
            mask_hi, mask_lo = _halves([mask])[0]
            net_hi, net_lo, wanted = hi & mask_hi, lo & mask_lo, _halves(bases)
            if len(wanted) <= _FEW:
                for base_hi, base_lo in wanted:
                    inside |= (net_hi == base_hi) & (net_lo == base_lo)
            else:
                for base_hi in np.unique(wanted[:, 0]):
                    lows = wanted[wanted[:, 0] == base_hi, 1]
                    inside |= (net_hi == base_hi) & np.isin(net_lo, lows)
        return inside


def parse_network(cidr: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    """The network that holds this address: 10.0.0.5/24 gives 10.0.0.0/24."""
    try:
        return ipaddress.ip_network(cidr.strip(), strict=False)
    except ValueError as error:
        raise NidsError(f"'{printable(cidr)}' is not an address or a network") from error


def _number(address: str) -> int:
    """As in the flow table. `ipaddress` would take ten times as long."""
    text = address.partition("%")[0] if ":" in address else f"::ffff:{address}"
    return int.from_bytes(socket.inet_pton(socket.AF_INET6, text), "big")


def _halves(numbers: Iterable[int]) -> np.ndarray:
    return np.array([divmod(number, 1 << _HALF) for number in numbers], np.uint64)
