"""Zeek's and Suricata's logs under the names of the Elastic Common Schema, as Filebeat gives them.

Filebeat moves some fields to the schema's own names, and keeps the rest under zeek.LOG or
suricata.eve.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from nids_plugin.readers.columns import Columns
from nids_plugin.readers.sources import Field, Source

_MOVED = {
    # Zeek's
    "uid": "zeek.session_id",
    "id.orig_h": "source.ip", "id.orig_p": "source.port",
    "id.resp_h": "destination.ip", "id.resp_p": "destination.port",
    "proto": "network.transport",
    "duration": "event.duration", "conn_state": "zeek.connection.state",
    "orig_pkts": "source.packets", "orig_ip_bytes": "source.bytes",
    "resp_pkts": "destination.packets", "resp_ip_bytes": "destination.bytes",
    "server_name": "zeek.ssl.server.name", "validation_status": "zeek.ssl.validation.status",
    "subject": "tls.server.subject", "issuer": "tls.server.issuer",
    "host": "url.domain", "uri": "url.original", "method": "http.request.method",
    "user_agent": "user_agent.original", "referrer": "http.request.referrer",
    "status_code": "http.response.status_code",
    "request_body_len": "http.request.body.bytes", "response_body_len": "http.response.body.bytes",
    "auth_success": "zeek.ssh.auth.success", "auth_attempts": "zeek.ssh.auth.attempts",
    "error_msg": "zeek.kerberos.error.msg", "domainname": "zeek.ntlm.domain",
    "host_name": "zeek.dhcp.hostname", "assigned_addr": "zeek.dhcp.address.assigned",
    # Suricata's
    "src_ip": "source.ip", "src_port": "source.port",
    "dest_ip": "destination.ip", "dest_port": "destination.port",
    "app_proto": "network.protocol", "flow.start": "event.start", "flow.end": "event.end",
    "flow.pkts_toserver": "source.packets", "flow.bytes_toserver": "source.bytes",
    "flow.pkts_toclient": "destination.packets", "flow.bytes_toclient": "destination.bytes",
    "http.hostname": "url.domain", "http.url": "url.original",
    "http.http_method": "http.request.method", "http.http_user_agent": "user_agent.original",
    "http.http_refer": "http.request.referrer", "http.status": "http.response.status_code",
    "http.length": "http.response.body.bytes",
}  # fmt: skip
EVENT_TYPE = "suricata.eve.event_type"


def renamed(source: Source) -> Source:
    """The same log as Filebeat gives it."""
    home = "suricata.eve" if source.event_types else f"zeek.{source.log}"
    moved = {**_MOVED, "ts": "@timestamp", "timestamp": "@timestamp"}
    if home == "zeek.conn":
        home, moved["service"] = "zeek.connection", "network.protocol"
        source = replace(source, prepare=_to_seconds)
    fields = {
        name: tuple(Field(moved.get(f.path, f"{home}.{f.path}"), f.type) for f in choices)
        for name, choices in source.fields.items()
    }
    return replace(source, fields=fields)


def _to_seconds(columns: Columns, _: dict[str, Any]) -> Columns:
    """The schema's durations are in nanoseconds."""
    seconds = columns.number("duration", low=-np.inf) / 1e9
    columns.found["duration"] = pa.Array.from_buffers(
        pa.float64(), len(seconds), [None, pa.py_buffer(seconds)]
    )
    return columns
