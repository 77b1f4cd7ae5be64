"""The event table: what happened inside connections, from all the logs beside conn.log.

One row is one query, handshake, request, call or login, at the time when it was made. `src` is
the client. Each log gives the text columns these meanings, and leaves the others empty:

    log          name            action             detail              user     agent
    dns          query           A, TXT, ...        answers, by commas
    ssl          SNI             validation status  certificate's id    subject  issuer
    x509                                            certificate's id    subject  issuer
    http         Host, or the    GET, POST, ...     path, without the            User-Agent
                 CONNECT target                     query string
    ssh                                                                          client software
    dce_rpc      endpoint        operation          named pipe
    kerberos     service         AS or TGS          error               client
    ntlm         server                             domain              user     client's name
    smb_mapping  share           DISK, PIPE, ...
    smb_files    share           OPEN, WRITE, ...   file
    dhcp                                                                         client's name

and the numbers these:

    log          outcome                            status      sent, received
    dns          failed: an rcode above 0;          the rcode   the lengths of the query and of
                 unknown: no reply                              the answers, before any cut
    ssl          whether the handshake was finished
    http         failed: a status of 400 or more;   the status  the sizes of the two bodies
                 unknown: no reply
    ssh          whether the login worked           attempts
    kerberos     whether a ticket was given
    ntlm         whether the login worked
    smb_files                                                   sent: the size of the file

A host's name (`name` of dns, ssl and http) is in lower case, with no port and no final dot.
`uid` is that of the connection's flow. An x509 event has neither uid nor addresses. The `src` of
a dhcp event is the address that was assigned, and its `dst` is the server, where that is known;
both are 0 if the exchange gave no address.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nids_plugin import arrays

# Zeek's names for the logs. Saved state holds the codes, so new logs go at the end.
LOGS = (
    "dns", "ssl", "x509", "http", "ssh", "dce_rpc", "kerberos", "ntlm", "smb_mapping",
    "smb_files", "dhcp",
)  # fmt: skip
LOG = {name: code for code, name in enumerate(LOGS)}

UNKNOWN, SUCCEEDED, FAILED = 0, 1, 2

# The bits of `flags`.
SELF_SIGNED = 1  # ssl, x509
INJECTION = 2  # http: the whole URI bears the marks of SQL, script or command injection
TRAVERSAL = 4  # http: the whole URI climbs out of the web root, or names a system file
HAS_REFERRER = 8  # http
REPLY = 16  # dns: Suricata logs a reply apart from its query, so this is no new query

# Unset numbers are 0. Addresses, `proto` and `vlan` are as in the flow table.
EVENT = np.dtype(
    [
        ("ts", "f8"),
        ("src_hi", "u8"),
        ("src_lo", "u8"),
        ("dst_hi", "u8"),
        ("dst_lo", "u8"),
        ("position", "u4"),  # how many of its batch's flows come before it
        ("sent", "f4"),  # bytes
        ("received", "f4"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("vlan", "u2"),
        ("status", "u2"),
        ("uri_length", "u2"),  # http: with the query string
        ("proto", "u1"),
        ("log", "u1"),  # index into LOGS
        ("outcome", "u1"),  # UNKNOWN, SUCCEEDED or FAILED
        ("flags", "u1"),
    ],
    align=True,
)

# The most bytes that each text keeps: an attacker writes them. A DNS name has 253 at most.
TEXT_LIMITS = {"uid": 32, "name": 255, "action": 64, "detail": 512, "user": 255, "agent": 255}


@dataclass(frozen=True)
class Events:
    """A batch of events. The texts are Arrow strings, never null."""

    rows: np.ndarray  # of EVENT
    uid: pa.Array
    name: pa.Array
    action: pa.Array
    detail: pa.Array
    user: pa.Array
    agent: pa.Array

    @staticmethod
    def of(rows: np.ndarray, **texts: pa.Array) -> Events:
        """Events in which the texts that are not given are empty."""
        return Events(rows, **{**dict.fromkeys(TEXT_LIMITS, arrays.blanks(len(rows))), **texts})

    @property
    def texts(self) -> dict[str, pa.Array]:
        return {name: getattr(self, name) for name in TEXT_LIMITS}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Events:
        return Events(self.rows[part], **{name: text[part] for name, text in self.texts.items()})

    def take(self, index: np.ndarray) -> Events:
        """The events at the given places."""
        texts = {name: arrays.take(text, index) for name, text in self.texts.items()}
        return Events(self.rows.take(index), **texts)

    def placed(self, position: np.ndarray | int) -> Events:
        """The same events at other positions."""
        rows = arrays.join_records([self.rows])
        rows["position"] = position
        return Events(rows, **self.texts)

    @staticmethod
    def concat(batches: Sequence[Events]) -> Events:
        """Join one or more batches. Positions stay as they are."""
        texts = {n: pa.concat_arrays([getattr(b, n) for b in batches]) for n in TEXT_LIMITS}
        return Events(arrays.join_records([batch.rows for batch in batches]), **texts)
