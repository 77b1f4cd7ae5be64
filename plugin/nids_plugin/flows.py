"""The flow table: what every reader returns, whatever the sensor."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58

# Zeek's conn_state values. Other sensors' states are translated into these.
CONN_STATES = (
    "OTH", "S0", "S1", "S2", "S3", "SF", "REJ", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR",
)  # fmt: skip
STATE = {name: code for code, name in enumerate(CONN_STATES)}

# Whether an address is on the site's own network, as far as the log says.
UNSTATED, REMOTE, LOCAL = 0, 1, 2

# An address is two 64-bit halves. IPv4 is mapped into IPv6 (::ffff:a.b.c.d).
V4_PREFIX = 0xFFFF << 32

# One flow as Zeek would log it: src is the originator. Unset numbers are 0.
ROW = np.dtype(
    [
        ("ts", "f8"),  # start, in seconds since 1970
        ("duration", "f8"),
        ("src_hi", "u8"),
        ("src_lo", "u8"),
        ("dst_hi", "u8"),
        ("dst_lo", "u8"),
        ("src_packets", "f4"),
        ("src_bytes", "f4"),  # IP bytes, headers included
        ("dst_packets", "f4"),
        ("dst_bytes", "f4"),
        ("src_port", "u2"),  # for ICMP, the type
        ("dst_port", "u2"),
        ("proto", "u1"),  # IP protocol number; 0 if unknown
        ("state", "u1"),  # index into CONN_STATES
        ("src_local", "u1"),  # UNSTATED, REMOTE or LOCAL
        ("dst_local", "u1"),
        ("bad_checksum", "u1"),  # 1 if the sensor dropped packets of this flow for their checksum
    ],
    align=True,
)


@dataclass(frozen=True)
class Flows:
    """A batch of flows, in the order that the sensor wrote them."""

    rows: np.ndarray  # of ROW
    uid: pa.Array  # strings, never null
    # Only from flow.log: one float64 column per CICFlowMeter name.
    measures: dict[str, np.ndarray] = field(default_factory=dict)
    # Only where the trainer asks for it: lower-case strings, never null.
    label: pa.Array | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Flows:
        measures = {name: column[part] for name, column in self.measures.items()}
        label = None if self.label is None else self.label[part]
        return Flows(self.rows[part], self.uid[part], measures, label)

    @property
    def profile(self) -> str:
        return "flow" if self.measures else "conn"

    @staticmethod
    def concat(batches: Sequence[Flows]) -> Flows:
        """Join one or more batches that have the same columns."""
        first = batches[0]
        return Flows(
            np.concatenate([batch.rows for batch in batches], dtype=ROW),
            pa.concat_arrays([batch.uid for batch in batches]),
            {name: np.concatenate([b.measures[name] for b in batches]) for name in first.measures},
            None if first.label is None else pa.concat_arrays([b.label for b in batches]),
        )


def address_halves(text: str) -> tuple[int, int]:
    """The two halves that the flow table keeps for an address."""
    address = ipaddress.ip_address(text)
    if address.version == 4:
        return 0, V4_PREFIX | int(address)
    return divmod(int(address), 1 << 64)


def address_text(hi: int, lo: int) -> str:
    """An address of the flow table, as Zeek prints it."""
    address = ipaddress.IPv6Address(int(hi) << 64 | int(lo))
    return str(address.ipv4_mapped or address)
