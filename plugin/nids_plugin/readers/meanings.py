"""What the values in each of the other logs mean, whichever sensor wrote them.

Each function gets a log's columns under the names that `event_logs` declares. It fills in the
numbers of the event table's `rows`, and returns the texts that it has had to change.
"""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nids_plugin import arrays
from nids_plugin.events import (
    FAILED,
    HAS_REFERRER,
    INJECTION,
    REPLY,
    SELF_SIGNED,
    SUCCEEDED,
    TEXT_LIMITS,
    TRAVERSAL,
    UNKNOWN,
)
from nids_plugin.flows import UDP, V4_PREFIX
from nids_plugin.readers.columns import Columns

Texts = dict[str, pa.Array]

_LARGEST_U2 = 65535
_FIRST_HTTP_ERROR = 400
_DHCP_CLIENT, _DHCP_SERVER = 68, 67
_OUTCOMES = {
    **dict.fromkeys(("t", "true", "1", "status_success"), SUCCEEDED),
    **dict.fromkeys(("f", "false", "0", "status_logon_failure"), FAILED),
}
_RCODES = (
    "NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED", "YXDOMAIN", "YXRRSET",
    "NXRRSET", "NOTAUTH", "NOTZONE",
)  # fmt: skip
_NO_RCODE, _OTHER_RCODE = -1, 15

# Zeek decodes a URI's escapes and Suricata does not, so each mark is given both ways.
_QUOTE, _GAP, _OPEN = "(?:['\"]|%27|%22)", r"(?:\s|\+|%20|%09|/\*.*?\*/)", r"(?:\(|%28)"
_DOT, _SLASH, _END = r"(?:\.|%2e|%252e)", r"(?:/|\\|%2f|%5c|%252f|%c0%af)", "(?:[;|`]|%3b|%7c|%60)"
_INJECTION = "|".join(
    (
        rf"union{_GAP}+(?:all{_GAP}+)?select",
        rf"{_QUOTE}(?:\)|%29)*{_GAP}*(?:or|and){_GAP}+[^&]{{1,40}}(?:=|%3d|like)",
        rf"{_QUOTE}(?:\)|%29)*{_GAP}*(?:--|%23|order{_GAP}+by)",
        rf"(?:\b|%20)(?:sleep|benchmark|pg_sleep|extractvalue|updatexml){_OPEN}",
        r"information_schema|xp_cmdshell|(?:\$|%24)(?:\{|%7b)jndi|php(?:://|%3a%2f%2f)",
        rf"(?:<|%3c)script|(?:\b|%20)on(?:error|load|mouseover)(?:=|%3d)\w+{_OPEN}",
        rf"(?:{_END}|(?:\$|%24){_OPEN}){_GAP}*(?:wget|curl|cat|chmod|bash|nc|uname|rm){_GAP}",
    )
)
_TRAVERSAL = "|".join(
    (
        f"{_DOT}{_DOT}{_SLASH}+{_DOT}{_DOT}{_SLASH}",
        f"etc{_SLASH}(?:passwd|shadow)|proc{_SLASH}self{_SLASH}",
        r"\b(?:win|boot)\.ini|\bcmd\.exe",
    )
)
_AUTHORITY = r"^[A-Za-z][A-Za-z0-9+.-]*://[^/?#]*"  # a proxy is asked for the whole URL


def outcome(word: str) -> int:
    return _OUTCOMES.get(word.lower(), UNKNOWN)


def as_logged(columns: Columns, rows: np.ndarray) -> Texts:
    """For a log that needs nothing changed."""
    return {}


def dns(columns: Columns, rows: np.ndarray) -> Texts:
    rcode = columns.coded("rcode", _rcode)
    # Suricata logs a query and its reply apart, and some of its versions give a query an rcode.
    rcode[columns.coded("message", lambda kind: kind in ("query", "request"))] = _NO_RCODE
    rows["flags"] = REPLY * columns.coded("message", lambda kind: kind in ("answer", "response"))
    rows["status"] = np.maximum(rcode, 0)
    rows["outcome"] = np.select([rcode == 0, rcode > 0], [SUCCEEDED, FAILED], UNKNOWN)
    name = _host(columns.text("name"))
    rows["sent"], rows["received"] = arrays.lengths(name), arrays.lengths(columns.text("detail"))
    if rows["sent"].max(initial=0) > TEXT_LIMITS["name"]:  # by its escapes; the domain must stay
        name = pc.utf8_slice_codeunits(name, -TEXT_LIMITS["name"])
    return {"name": name}


def certificate(columns: Columns, rows: np.ndarray) -> Texts:
    own_issuer = arrays.truths(pc.equal(columns.text("user"), columns.text("agent")))
    said = columns.coded(
        "action", lambda status: bool(re.fullmatch("self.signed certificate", status))
    )
    rows["flags"] = SELF_SIGNED * (said | (own_issuer & columns.is_set("user")))
    # Of a chain, only the server's own certificate.
    first = pc.replace_substring_regex(columns.text("detail"), ",.*|:", "")
    return {"name": _host(columns.text("name")), "detail": first}


def http(columns: Columns, rows: np.ndarray) -> Texts:
    uri = columns.text("uri")
    rows["status"] = status = columns.number("status").clip(0, _LARGEST_U2)
    rows["outcome"] = np.select([status >= _FIRST_HTTP_ERROR, status > 0], [FAILED, SUCCEEDED])
    rows["uri_length"] = arrays.lengths(uri).clip(0, _LARGEST_U2)
    rows["flags"] = HAS_REFERRER * columns.is_set("referrer")
    for bit, marks in ((INJECTION, _INJECTION), (TRAVERSAL, _TRAVERSAL)):
        rows["flags"][arrays.truths(pc.match_substring_regex(uri, marks, ignore_case=True))] |= bit

    tunnel = columns.coded("action", lambda method: method.upper() == "CONNECT")
    in_uri = tunnel | arrays.truths(pc.match_substring_regex(uri, _AUTHORITY))
    name = arrays.choose(in_uri, uri, columns.text("name"))
    # All but the host: the scheme, a user and password, the port and the path.
    name = pc.replace_substring_regex(
        name, r"(?s)^(?:[\w+.-]+://)?(?:[^/?#]*@)?(?:\[([^\]/?#]*)\]|([^/?#:;]*)).*", r"\1\2"
    )
    # What follows ; is a parameter, such as a session's key.
    path = pc.replace_substring_regex(uri, f"(?s){_AUTHORITY}|[?#;].*", "")
    return {"name": _host(name), "detail": arrays.choose(tunnel, arrays.blanks(len(rows)), path)}


def ssh(columns: Columns, rows: np.ndarray) -> Texts:
    rows["status"] = columns.number("attempts").clip(0, _LARGEST_U2)
    return {}


def kerberos(columns: Columns, rows: np.ndarray) -> Texts:
    return {"action": arrays.rewrite(columns.text("action"), _request_type)}


def smb_mapping(columns: Columns, rows: np.ndarray) -> Texts:
    return {"action": arrays.rewrite(columns.text("action"), _share_type)}


def smb_files(columns: Columns, rows: np.ndarray) -> Texts:
    return {"action": arrays.rewrite(columns.text("action"), _file_action)}


def dhcp(columns: Columns, rows: np.ndarray) -> Texts:
    for name in ("requested", "current", "assigned"):  # the last is the surest
        hi, lo = columns.address(name, optional=True)
        given = (lo != 0) & (lo != V4_PREFIX)
        rows["src_hi"][given], rows["src_lo"][given] = hi[given], lo[given]
    rows["dst_hi"], rows["dst_lo"] = columns.address("server", optional=True)
    rows["proto"], rows["src_port"], rows["dst_port"] = UDP, _DHCP_CLIENT, _DHCP_SERVER
    return {}


def _host(names: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(pc.ascii_lower(names), ".")


def _rcode(word: str) -> int:
    if not word:
        return _NO_RCODE
    if re.fullmatch(r"\d{1,4}(\.0)?", word):
        return int(float(word))
    return _RCODES.index(word.upper()) if word.upper() in _RCODES else _OTHER_RCODE


def _request_type(word: str) -> str:
    """Suricata's KRB_AS_REP is Zeek's AS."""
    return re.sub("^KRB_|_RE[QP]$", "", word)


def _share_type(word: str) -> str:
    return "DISK" if word == "FILE" else word


def _file_action(word: str) -> str:
    """Zeek's SMB::FILE_OPEN and Suricata's SMB2_COMMAND_CREATE are both OPEN."""
    action = re.sub(r"^SMB::(FILE_)?|^SMB\d_COMMAND_(NT_)?|_ANDX$", "", word)
    return "OPEN" if action == "CREATE" else action
