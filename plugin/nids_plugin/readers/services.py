"""The sensors' names for the protocols that they recognise, as codes of the flow table."""

from __future__ import annotations

import re

from nids_plugin.flows import NO_SERVICE, OTHER_SERVICE, SERVICE

_SYNONYMS = {
    "ssl": "tls", "http2": "http", "http1": "http", "krb": "kerberos", "krb_tcp": "kerberos",
    "krb5": "kerberos", "dcerpc": "dce_rpc", "pgsql": "postgresql", "rfb": "vnc",
    "ldap_tcp": "ldap", "ldap_udp": "ldap", "rdpeudp": "rdp", "dnp3_tcp": "dnp3",
    "dnp3_udp": "dnp3", "ikev2": "ike", "bittorrent_dht": "bittorrent", "gquic": "quic",
}  # fmt: skip
_NONE = ("", "failed", "unknown")  # Suricata's words
# These ride on other protocols. Zeek lists them in any order, and the other name says more.
_COMPANIONS = (SERVICE["tls"], SERVICE["dce_rpc"], SERVICE["kerberos"], OTHER_SERVICE)


def service_code(names: str) -> int:
    """The code for Suricata's app_proto or for Zeek's service, which may be a list."""
    codes = set()
    for name in re.findall(r"[\w-]+", names.lower()):
        # Zeek puts a - before a protocol that it gave up on.
        if name not in _NONE and not name.startswith("-"):
            name = name.replace("-", "_")
            codes.add(SERVICE.get(_SYNONYMS.get(name, name), OTHER_SERVICE))
    if main := codes.difference(_COMPANIONS):
        return min(main)
    return next((code for code in _COMPANIONS if code in codes), NO_SERVICE)
