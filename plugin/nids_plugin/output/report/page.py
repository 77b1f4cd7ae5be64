"""The review as one HTML file that needs no network."""

from __future__ import annotations

import base64
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import Any

from nids_plugin.output.report.review import ID_SHOWN, Entry, Review


def render(review: Review, warnings: list[str]) -> str:
    """The logs' text goes in as data only, and the page may run no script but its own."""
    html, style, script = (
        files(__package__).joinpath(f"page.{part}").read_text("utf-8")
        for part in ("html", "css", "js")
    )
    data = {
        "summary": review.summary(),
        "warnings": warnings,
        "incidents": [_incident(entry) for entry in review.entries],
    }
    return Template(html).substitute(
        style=style,
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _incident(entry: Entry) -> dict[str, Any]:
    last = entry.latest
    fields = {
        "id": entry.id[:ID_SHOWN],
        "priority": entry.priority,
        "kind": entry.kind,
        "times": [int(notice.ts) for notice in entry.notices],
        "attackers": entry.attackers,
        "uids": entry.uids,
        "allow": entry.allow_entry(),
        **{n: getattr(last, n) for n in ("msg", "sub", "src", "dst", "p", "proto", "n")},
        **{n: getattr(last, n) for n in ("confidence", "technique", "sensor")},
    }
    return {name: value for name, value in fields.items() if value is not None}
