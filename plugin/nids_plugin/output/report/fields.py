"""One row of a notice.log, or one EVE alert, as a notice whose every value has been checked."""

from __future__ import annotations

import ipaddress
from functools import lru_cache
from typing import Any

from nids_plugin.errors import NidsError, printable
from nids_plugin.notices import Notice
from nids_plugin.readers import spellings
from nids_plugin.readers.columns import LAST_TIME

WRONG_FILE = "not a notice.log; `nids-plugin scan` makes one from a conn.log or eve.json"
_LONGEST_TEXT = 2000
_MILLISECONDS_FROM = 1e11  # as seconds, this would be in the year 5138
# An alert's keys, and the columns of notice.log that they stand for.
_ALERT_KEYS = {
    "timestamp": "ts", "alert_signature": "note", "src_ip": "src", "dest_ip": "dst",
    "dest_port": "p", "host": "sensor", "flow_id": "uid",
}  # fmt: skip
_MANY = ("0.0.0.0", "::")  # an alert must have both addresses


def notice_in(record: dict[str, Any]) -> Notice | None:
    """None for an EVE event that is no alert. Raises ValueError with the cause for a bad row."""
    if "event_type" in record:
        if record["event_type"] == "flow":
            raise NidsError(WRONG_FILE)
        if record["event_type"] != "alert":
            return None
        record = _from_alert(record)
    # In Zeek's own notice.log and in alerts, our columns start with nids.
    record = {name.removeprefix("nids_"): value for name, value in record.items()}
    if not record.get("note"):
        raise ValueError("no note; `nids-plugin scan` makes a notice.log from a conn.log")
    if (ts := _time(record, "ts")) is None:
        raise ValueError("no ts")
    return Notice(
        ts=ts,
        note=_text(record["note"]),
        msg=_text(record.get("msg")),
        sub=_text(record.get("sub")),
        uid=_text(record.get("uid")) or None,
        src=_address(_text(record.get("src"))),
        dst=_address(_text(record.get("dst"))),
        p=_count(record, "p", 65535),
        proto=_text(record.get("proto")).lower() or None,
        n=_count(record, "n") or 0,
        confidence=_number(record, "confidence", 1),
        technique=_text(record.get("technique")) or None,
        uids=_items(record.get("uids")),
        sources=_addresses(record.get("sources")),
        incident=_text(record.get("incident")),
        repeat=_count(record, "repeat") or 0,
        sensor=_text(record.get("sensor")) or None,
        targets=_addresses(record.get("targets")),
        more_targets=_count(record, "more_targets"),
        domain=_text(record.get("domain")) or None,
        first_seen=_time(record, "first_seen"),
        last_seen=_time(record, "last_seen"),
        ended=_flag(record.get("ended")),
        priority=_text(record.get("priority")) or None,
        vlan=_count(record, "vlan"),
        src_name=_text(record.get("src_name")) or None,
        dst_name=_text(record.get("dst_name")) or None,
    )


def _from_alert(alert: dict[str, Any]) -> dict[str, Any]:
    record = {_ALERT_KEYS.get(key, key): value for key, value in alert.items()}
    for side in ("src", "dst"):
        if record.get(side) in _MANY:
            del record[side]
    record["technique"] = ",".join(_items(alert.get("alert_metadata_mitre_technique_id")))
    if isinstance(tags := alert.get("vlan"), list):
        record["vlan"] = tags[-1] if tags else None
    return {"msg": record.get("note"), **record}  # Suricata's own alerts have only a signature


def _text(value: Any) -> str:
    if value is None:
        return ""
    text = str(value)
    if text.isprintable() and len(text) <= _LONGEST_TEXT:
        return text
    return printable(text, _LONGEST_TEXT)


def _items(value: Any) -> tuple[str, ...]:
    if not value:
        return ()
    return tuple(map(_text, value if isinstance(value, list) else str(value).split(",")))


def _flag(value: Any) -> bool | None:
    return None if value in (None, "") else str(value).lower() in ("t", "true", "1")


def _time(record: dict[str, Any], name: str) -> float | None:
    if record.get(name) in (None, ""):
        return None
    ts = spellings.moment(str(record[name]))
    if ts >= _MILLISECONDS_FROM:
        ts /= 1000
    if not 0 <= ts < LAST_TIME:
        raise ValueError(f"{name} is '{str(record[name])[:60]}', not a possible time")
    return ts


def _number(record: dict[str, Any], name: str, high: float) -> float | None:
    if record.get(name) in (None, ""):
        return None
    number = spellings.seconds(str(record[name]))
    if not 0 <= number <= high:
        raise ValueError(f"{name} is '{str(record[name])[:60]}', not a possible number")
    return number


def _count(record: dict[str, Any], name: str, high: float = 2**62) -> int | None:
    number = _number(record, name, high)
    return None if number is None else int(number)


def _addresses(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, map(_address, _items(value))))


@lru_cache(maxsize=1 << 16)
def _address(text: str) -> str | None:
    """Checked, because it ends up in the settings file. A %zone could hold any text."""
    try:
        address = ipaddress.ip_address(text.partition("%")[0]) if text else None
    except ValueError:
        raise ValueError(f"'{text[:60]}' is not an address") from None
    return str(getattr(address, "ipv4_mapped", None) or address) if address else None
