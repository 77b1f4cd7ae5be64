"""Ranked findings as one HTML file that needs no network. It knows nothing of notices."""

from __future__ import annotations

import base64
import hashlib
import html
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from string import Template
from typing import Any

import msgspec

from nids_plugin.families import FAMILIES

_SCRIPTS = ("common", "search", "timeline", "details", "table", "main")  # in the order of use


def render(
    rows: Iterable[Mapping[str, Any]],
    *,
    title: str,
    noun: str,
    summary: str,
    facts: Mapping[str, str],
    warnings: Sequence[str] = (),
    period: tuple[float, float] | None = None,
) -> str:
    """A page of `rows`, the most pressing first. `noun` is what one row is called.

    A row needs `id`, `kind`, `msg`, `first_seen` and `last_seen`. It may have `score`, and any
    other key of `records.record`. Rows with one `host_rank` are shown together.

    The logs' text goes in as data only, and the page may run no script but its own.
    """
    script = "".join(_text(f"scripts/{name}.js") for name in _SCRIPTS)
    data = {
        "noun": noun,
        "summary": summary,
        "facts": facts,
        "warnings": warnings,
        "period": period,
        "families": {
            family.note: {"number": family.number, "names": [family.name, *family.aliases]}
            for family in FAMILIES.values()
        },
        "rows": [{key: v for key, v in row.items() if v or v == 0} for row in rows],
    }
    return Template(_text("page.html")).substitute(
        title=html.escape(title),
        style=_text("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
    )


def _text(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
