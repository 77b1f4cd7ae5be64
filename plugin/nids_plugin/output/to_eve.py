"""Writes notices as Suricata EVE alerts, to a file of their own."""

from __future__ import annotations

import contextlib
import json
import os
import re
import zlib
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from nids_plugin.errors import NidsError
from nids_plugin.families import BY_NOTE
from nids_plugin.families.family import HIGH, LOW, MEDIUM, priority_of
from nids_plugin.notices import Notice
from nids_plugin.state.outbox import Outbox

BATCH = 500
_LONGEST_EVENT = 1 << 20
_OPENING = b'{"timestamp": "'
_OWN_KEYS = (
    "msg", "sub", "n", "confidence", "uids", "sources", "incident", "repeat", "targets",
    "more_targets", "domain", "first_seen", "last_seen", "ended", "priority", "src_name",
    "dst_name",
)  # fmt: skip
_SEVERITIES = {HIGH: 1, MEDIUM: 2, LOW: 3}  # as Suricata counts them


def as_alert(notice: Notice) -> dict[str, Any]:
    """The EVE event. Viewers group alerts by address, so "many" is the unspecified one."""
    family = BY_NOTE.get(notice.note)
    category = family.category if family else "Misc activity"
    severity = _SEVERITIES[notice.priority or (priority_of(family.harm) if family else LOW)]
    many = "::" if ":" in (notice.src or notice.dst or "") else "0.0.0.0"
    event = {
        "timestamp": f"{datetime.fromtimestamp(notice.ts, timezone.utc):%Y-%m-%dT%H:%M:%S.%f%z}",
        "flow_id": int(notice.uid)
        if notice.uid and re.fullmatch("[0-9]{1,19}", notice.uid)
        else None,
        "event_type": "alert",
        "src_ip": notice.src or many,
        "dest_ip": notice.dst or many,
        "dest_port": notice.p,
        "proto": notice.proto and notice.proto.upper(),
        "vlan": [notice.vlan] if notice.vlan else None,
        "community_id": notice.community_id,
        "host": notice.sensor,
        "alert": {
            "action": "allowed",
            "gid": 1,
            # In the range kept for local rules, and the same for a note in every release.
            "signature_id": 1_990_000 + zlib.crc32(notice.note.encode()) % 10_000,
            "rev": 1,
            "signature": notice.note,
            "category": category,
            "severity": severity,
            "metadata": {"mitre_technique_id": [notice.technique]} if notice.technique else {},
        },
        "nids": {name: getattr(notice, name) for name in _OWN_KEYS},
    }
    return {name: value for name, value in event.items() if value is not None}


class ToEve:
    """Each event carries its number, so the file itself says what a crash left written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.name = str(path)

    def deliver(self, outbox: Outbox) -> None:
        """Append what is waiting. The file is opened each time, so it may be rotated freely."""
        try:
            with open(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o640), "r+b") as out:
                start = out.seek(max(out.seek(0, os.SEEK_END) - _LONGEST_EVENT, 0))
                whole, newline, cut_short = out.read().rpartition(b"\n")
                if whole or not _OPENING.startswith(cut_short[: len(_OPENING)]):
                    outbox.acknowledge(*self._receipt(whole.rpartition(b"\n")[2]))
                out.truncate(out.seek(start + len(whole + newline)))
                batch = outbox.waiting(BATCH)
                for number, notice in batch:
                    event = as_alert(notice)
                    event["nids"].update(origin=outbox.fact("origin"), number=number)
                    out.write(json.dumps(event).encode() + b"\n")
                out.flush()
                os.fsync(out.fileno())
        except OSError as error:
            raise NidsError(f"cannot write {self._path}: {error.strerror}") from error
        if batch:
            outbox.acknowledge(outbox.fact("origin"), batch[-1][0])

    def pulse(self) -> None:
        """Suricata does not watch us."""

    def _receipt(self, line: bytes) -> tuple[str, int]:
        with contextlib.suppress(ValueError, LookupError, TypeError):
            ours = json.loads(line)["nids"]
            return ours["origin"], ours["number"]
        raise NidsError(f"something else writes to {self._path}: give the alerts their own file")
