"""The logs beside conn.log: one declaration for each, with Zeek's columns and Suricata's.

To read one more, add its name to `events.LOGS` and its declaration here. It is then found in
folders, told from other logs, merged and counted. A field called name, action, detail, user or
agent becomes that text of the event table; `success` becomes the outcome; `sent` and `received`
are bytes. Any other field is for the declaration's `meaning`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nids_plugin import arrays
from nids_plugin.events import EVENT, LOG, TEXT_LIMITS, Events
from nids_plugin.flows import TCP
from nids_plugin.readers import meanings, rpc, suricata, zeek
from nids_plugin.readers.columns import Columns
from nids_plugin.readers.sources import Fields, Source, flag, number, text
from nids_plugin.readers.texts import tidy


@dataclass(frozen=True)
class EventLog:
    name: str
    zeek: Source
    eve: Source | None = None
    meaning: Callable[[Columns, np.ndarray], meanings.Texts] = meanings.as_logged
    has_connection: bool = True
    server_port: int | None = None  # if Suricata may log a reply with the server as its source

    @property
    def required(self) -> tuple[str, ...]:
        return ("ts", *zeek.ENDPOINTS) if self.has_connection else ("ts",)


def _zeek(*marks: str, **fields: Fields) -> Source:
    """Zeek's columns. One of the `marks` is set in a row of this log, and in no other's."""
    return Source("", {**zeek.CONNECTION, **fields}, marks)


def _eve(event_types: str, *marks: str, prepare: Any = None, **fields: Fields) -> Source:
    """Suricata's. With `marks`, only the events in which one of them is set."""
    fields = {**suricata.CONNECTION, **fields}
    return Source("", fields, marks, event_types=tuple(event_types.split()), prepare=prepare)


def _replies(columns: Columns, _: dict[str, Any]) -> Columns:
    """Kerberos replies and errors, which repeat what was asked."""
    columns = columns.where(columns.coded("message", lambda kind: not kind.endswith("_REQ")))
    worked = arrays.rewrite(columns.text("message"), lambda kind: str(kind.endswith("_REP")))
    columns.found["success"] = worked
    return columns


def _share_connections(columns: Columns, _: dict[str, Any]) -> Columns:
    return columns.where(columns.coded("command", lambda command: "TREE_CONNECT" in command))


_DECLARED = (
    EventLog(
        "dns",
        _zeek(
            "name", "action", "rcode",
            name=text("query"), action=text("qtype_name"), detail=text("answers[]"),
            rcode=number("rcode"),
        ),
        _eve(
            "dns",
            message=text("dns.type"), rcode=text("dns.rcode"),
            name=text("dns.rrname", "dns.queries[].rrname"),
            action=text("dns.rrtype", "dns.queries[].rrtype"),
            detail=text("dns.answers[].rdata", "dns.rdata", "dns.grouped.A[]"),
        ),
        meanings.dns,
        server_port=53,
    ),
    EventLog(
        "ssl",
        _zeek(
            "success", "name",
            name=text("server_name"), action=text("validation_status"),
            detail=text("cert_chain_fps[]", "cert_chain_fuids[]"),
            user=text("subject"), agent=text("issuer"), success=flag("established"),
        ),
        _eve(
            "tls quic", "name", "user", "version",
            name=text("tls.sni", "quic.sni"), detail=text("tls.fingerprint"),
            user=text("tls.subject"), agent=text("tls.issuerdn"), version=text("tls.version"),
        ),
        meanings.certificate,
    ),
    EventLog(
        "x509",
        _zeek(
            "user", "agent",
            detail=text("fingerprint", "id"),
            user=text("certificate.subject"), agent=text("certificate.issuer"),
        ),
        meaning=meanings.certificate,
        has_connection=False,
    ),
    EventLog(
        "http",
        _zeek(
            "uri", "status",
            name=text("host"), action=text("method"), uri=text("uri"), agent=text("user_agent"),
            referrer=text("referrer"), status=number("status_code"),
            sent=number("request_body_len"), received=number("response_body_len"),
        ),
        _eve(
            "http",
            name=text("http.hostname"), action=text("http.http_method"), uri=text("http.url"),
            agent=text("http.http_user_agent"), referrer=text("http.http_refer"),
            status=number("http.status"), received=number("http.length"),
        ),
        meanings.http,
    ),
    EventLog(
        "ssh",
        _zeek(
            "attempts", "success",
            agent=text("client"), success=flag("auth_success"), attempts=number("auth_attempts"),
        ),
        _eve("ssh", agent=text("ssh.client.software_version")),
        meanings.ssh,
    ),
    EventLog(
        "dce_rpc",
        _zeek(
            "name", "detail",
            name=text("endpoint"), action=text("operation"), detail=text("named_pipe"),
        ),
        _eve(
            "dcerpc smb", "interfaces", "opnum",
            interfaces=text("dcerpc.interfaces[].uuid", "smb.dcerpc.interfaces[].uuid"),
            opnum=number("dcerpc.req.opnum", "smb.dcerpc.opnum"),
            prepare=rpc.name_calls,
        ),
    ),
    EventLog(
        "kerberos",
        _zeek(
            "action", "detail",
            name=text("service"), action=text("request_type"), detail=text("error_msg"),
            user=text("client"), success=flag("success"),
        ),
        _eve(
            "krb5",
            name=text("krb5.sname"), action=text("krb5.failed_request", "krb5.msg_type"),
            detail=text("krb5.error_code"), user=text("krb5.cname"), message=text("krb5.msg_type"),
            prepare=_replies,
        ),
        meanings.kerberos,
        server_port=88,
    ),
    EventLog(
        "ntlm",
        _zeek(
            "name", "detail", "agent",
            name=text("server_dns_computer_name", "server_nb_computer_name"),
            detail=text("domainname"), user=text("username"), agent=text("hostname"),
            success=flag("success"),
        ),
        _eve(
            "smb", "user", "agent",
            detail=text("smb.ntlmssp.domain"), user=text("smb.ntlmssp.user"),
            agent=text("smb.ntlmssp.host"), success=text("smb.status"),
        ),
    ),
    EventLog(
        "smb_mapping",
        _zeek("action", name=text("path"), action=text("share_type")),
        _eve(
            "smb", "name",
            name=text("smb.share", "smb.named_pipe"), action=text("smb.share_type"),
            command=text("smb.command"),
            prepare=_share_connections,
        ),
        meanings.smb_mapping,
    ),
    EventLog(
        "smb_files",
        _zeek(
            "action",
            name=text("path"), action=text("action"), detail=text("name"), sent=number("size"),
        ),
        _eve(
            "smb", "detail",
            name=text("smb.share"), action=text("smb.command"), detail=text("smb.filename"),
            sent=number("smb.size"),
        ),
        meanings.smb_files,
    ),
    EventLog(
        "dhcp",
        _zeek(
            "assigned", "current", "agent",
            agent=text("host_name", "client_fqdn"), assigned=text("assigned_addr", "assigned_ip"),
            current=text("client_addr"), server=text("server_addr"),
        ),
        _eve(
            "dhcp",
            agent=text("dhcp.hostname"), assigned=text("dhcp.assigned_ip"),
            current=text("dhcp.client_ip"), requested=text("dhcp.requested_ip"),
        ),
        meanings.dhcp,
        has_connection=False,
    ),
)  # fmt: skip

EVENT_LOGS = {log.name: log for log in _DECLARED}
ZEEK_SOURCES = tuple(replace(log.zeek, log=log.name, required=log.required) for log in _DECLARED)
EVE_SOURCES = tuple(replace(log.eve, log=log.name) for log in _DECLARED if log.eve)


def to_events(name: str, columns: Columns) -> Events:
    """The good rows of the log of this name."""
    log, rows = EVENT_LOGS[name], np.zeros(len(columns), EVENT)
    rows["ts"], rows["log"] = columns.time("ts"), LOG[name]
    rows["vlan"] = columns.coded("vlan", zeek.innermost_vlan)
    rows["outcome"] = columns.coded("success", meanings.outcome)
    rows["sent"], rows["received"] = columns.number("sent"), columns.number("received")
    if log.has_connection:
        _set_connection(rows, columns, log.server_port)
    texts = {name: columns.text(name) for name in TEXT_LIMITS if name in columns.found}
    texts.update(log.meaning(columns, rows))
    for role, array in texts.items():
        # The name of a share starts with two backslashes.
        texts[role] = tidy(array, TEXT_LIMITS[role], leading=2 if role == "name" else 1)
    return columns.good(Events.of(rows, **texts))


def _set_connection(rows: np.ndarray, columns: Columns, server_port: int | None) -> None:
    rows["proto"] = columns.coded("proto", lambda name: zeek.protocol(name) if name else TCP)
    zeek.set_endpoints(rows, columns)
    turned = (rows["src_port"] == server_port) & (rows["dst_port"] != server_port)
    if "message" in columns.found and turned.any():
        for part in ("hi", "lo", "port"):
            src, dst = rows[f"src_{part}"], rows[f"dst_{part}"]
            src[turned], dst[turned] = dst[turned], src[turned]
