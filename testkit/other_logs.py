"""The logs beside conn.log, as Zeek and Suricata write them."""

from __future__ import annotations

import json
from datetime import datetime, timezone
from typing import Any

from nids_plugin.flows import Flows, address_text
from testkit.builders import START

Record = dict[str, Any]

_TYPES = {bool: "bool", int: "count", float: "time", str: "string", list: "vector[string]"}
_CLIENT, _SERVER = "10.0.0.5", "10.0.0.9"

# One row of each log: the server's port, Zeek's columns, and Suricata's event for the same.
_SAMPLES: dict[str, tuple[int, Record, Record | None]] = {
    "dns": (
        53,
        {"proto": "udp", "trans_id": 7, "query": "www.example.org", "qtype_name": "A", "rcode": 0,
         "answers": ["cdn.example.net", "192.0.2.7"]},
        {"proto": "UDP", "dns": {
            "type": "answer", "rrname": "WWW.example.org", "rrtype": "A", "rcode": "NOERROR",
            "answers": [{"rdata": "cdn.example.net"}, {"soa": {}}, {"rdata": "192.0.2.7"}]}},
    ),
    "ssl": (
        443,
        {"server_name": "shop.example.org", "established": True, "cert_chain_fps": ["ab12", "cd34"],
         "subject": "CN=shop", "issuer": "CN=shop", "validation_status": "self signed certificate"},
        {"tls": {"sni": "shop.example.org", "fingerprint": "ab:12", "subject": "CN=shop",
                 "issuerdn": "CN=shop", "version": "TLS 1.2"}},
    ),
    "x509": (
        0,
        {"fingerprint": "ab12", "certificate.subject": "CN=shop", "certificate.issuer": "CN=ca"},
        None,
    ),
    "http": (
        8080,
        {"method": "POST", "host": "Example.org:8080", "uri": "/login?password=SECRET",
         "referrer": "http://example.org/?SECRET", "user_agent": "curl/8.5", "password": "SECRET",
         "request_body_len": 30, "response_body_len": 512, "status_code": 403},
        {"http": {"http_method": "POST", "hostname": "example.org", "url": "/login?password=SECRET",
                  "http_refer": "http://example.org/?SECRET", "http_user_agent": "curl/8.5",
                  "cookie": "SECRET", "length": 512, "status": 403}},
    ),
    "ssh": (
        22,
        {"auth_success": True, "auth_attempts": 3, "client": "OpenSSH_9.6"},
        {"ssh": {"client": {"software_version": "OpenSSH_9.6"}}},
    ),
    "dce_rpc": (
        445,
        {"named_pipe": "\\pipe\\ntsvcs", "endpoint": "svcctl", "operation": "CreateServiceW"},
        {"smb": {"command": "SMB2_COMMAND_IOCTL", "dcerpc": {
            "opnum": 12, "interfaces": [{"uuid": "367abb81-9844-35f1-ad32-98f038001003"}]}}},
    ),
    "kerberos": (
        88,
        {"request_type": "AS", "client": "ada", "service": "krbtgt/EXAMPLE", "success": False,
         "error_msg": "KDC_ERR_PREAUTH_FAILED"},
        {"src_ip": _SERVER, "src_port": 88, "dest_ip": _CLIENT, "dest_port": 40000, "krb5": {
            "msg_type": "KRB_ERROR", "failed_request": "KRB_AS_REQ", "cname": "ada",
            "sname": "krbtgt/EXAMPLE", "error_code": "KDC_ERR_PREAUTH_FAILED"}},
    ),
    "ntlm": (
        445,
        {"username": "ada", "hostname": "LAPTOP", "domainname": "EXAMPLE", "success": True,
         "server_nb_computer_name": "FILES"},
        {"smb": {"command": "SMB2_COMMAND_SESSION_SETUP", "status": "STATUS_SUCCESS",
                 "ntlmssp": {"user": "ada", "host": "LAPTOP", "domain": "EXAMPLE"}}},
    ),
    "smb_mapping": (
        445,
        {"path": "\\\\files\\ADMIN$", "share_type": "DISK"},
        {"smb": {"command": "SMB2_COMMAND_TREE_CONNECT", "share": "\\\\files\\ADMIN$",
                 "share_type": "FILE"}},
    ),
    "smb_files": (
        445,
        {"action": "SMB::FILE_OPEN", "path": "\\\\files\\ADMIN$", "name": "a\\b.exe", "size": 9000},
        {"smb": {"command": "SMB2_COMMAND_CREATE", "share": "\\\\files\\ADMIN$",
                 "filename": "a\\b.exe", "size": 9000}},
    ),
    "dhcp": (
        0,
        {"host_name": "laptop", "assigned_addr": _CLIENT, "server_addr": _SERVER},
        {"proto": "UDP",
         "dhcp": {"hostname": "laptop", "assigned_ip": _CLIENT, "client_ip": "0.0.0.0"}},
    ),
}  # fmt: skip


def zeek_record(log: str, ts: float = START, **changes: Any) -> Record:
    """A row of one of Zeek's logs."""
    port, own, _ = _SAMPLES[log]
    connection = {
        "uid": "C1", "id.orig_h": _CLIENT, "id.orig_p": 40000, "id.resp_h": _SERVER,
        "id.resp_p": port,
    }  # fmt: skip
    return {"ts": ts, **(connection if port else {}), **own, **changes}


def eve_record(log: str, ts: float = START) -> Record | None:
    """Suricata's event for the same; None if it has none."""
    port, _, own = _SAMPLES[log]
    if own is None:
        return None
    return {
        "timestamp": datetime.fromtimestamp(ts, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%f%z"),
        "flow_id": 1, "event_type": list(own)[-1], "src_ip": _CLIENT, "src_port": 40000,
        "dest_ip": _SERVER, "dest_port": port, "proto": "TCP", **own,
    }  # fmt: skip


def beside(flows: Flows) -> dict[str, list[Record]]:
    """A row of dns.log for each flow to port 53, and of ssl.log for each to 443, by time."""
    found: dict[str, list[Record]] = {"dns": [], "ssl": []}
    for row, uid in zip(flows.rows, flows.uid.to_pylist(), strict=True):
        if log := {53: "dns", 443: "ssl"}.get(int(row["dst_port"])):
            own = {
                "uid": uid,
                "id.orig_h": address_text(row["src_hi"], row["src_lo"]),
                "id.orig_p": int(row["src_port"]),
                "id.resp_h": address_text(row["dst_hi"], row["dst_lo"]),
                "query" if log == "dns" else "server_name": f"site{row['dst_lo'] % 256}.example",
            }
            found[log].append(zeek_record(log, float(row["ts"]), **own))
    return {log: sorted(rows, key=lambda record: record["ts"]) for log, rows in found.items()}


def as_json(records: list[Record]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def as_table(log: str, records: list[Record]) -> str:
    """Zeek's TSV, with the first record's columns."""
    first = records[0]
    header = [
        ["#separator \\x09"],
        ["#path", log],
        ["#fields", *first],
        ["#types", *(_TYPES[type(value)] for value in first.values())],
    ]
    rows = [[_cell(record.get(name)) for name in first] for record in records]
    return "".join("\t".join(line) + "\n" for line in header + rows)


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "T" if value else "F"
    if isinstance(value, float):
        return f"{value:.6f}"
    return ",".join(value) if isinstance(value, list) else str(value).replace("\\", "\\\\")
