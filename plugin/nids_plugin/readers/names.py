"""Which log a file holds, as far as its name tells."""

from __future__ import annotations

import math
import os
import re

from nids_plugin.events import LOGS

FLOW_LOGS = ("conn", "eve", "flow")  # they tell of the same traffic, so only one kind is read

# Packages that log a connection while it is open, or the same rows again with fewer columns.
_OPEN = re.compile(r"(^|[._-])(open[_-](conn|ssl|http)|conn[_-]long|long[_-]conn)", re.IGNORECASE)
_AFFIXES = re.compile(r"^(json_streaming_)?(open_)?|_(red|long)$")
# More is asked of these names, which are also common words: dns.09:00:00-10:00:00.log.gz,
# monday.ssl.json and http(tags).log, but neither dns-tunnel.pcap nor ssh_config.
_EVENT_LOG = re.compile(
    rf"(?:^|[._-])({'|'.join(LOGS)})(?:[_-][a-z]+)?(?:[._-]+\d.*|\(.*\))?\.(?:log|json|csv|tsv)",
    re.IGNORECASE,
)


def is_named(file_name: str, log: str) -> bool:
    """Whether a file's name is that of this log: conn.log, monday.conn.09:00-10:00.log.gz, ..."""
    if log in LOGS:
        return log_of_file(file_name) == log
    return bool(re.search(rf"(^|[._-]){log}(?![-_]summary)([._(-]|\d|$)", file_name, re.IGNORECASE))


def log_of_file(path: str) -> str | None:
    """conn, eve, flow or one of the event logs."""
    name = os.path.basename(path)
    if flow_log := next((log for log in FLOW_LOGS if is_named(name, log)), None):
        return flow_log
    match = _EVENT_LOG.search(name)
    return match[1].lower() if match else None


def log_of_stream(path: str) -> str:
    """The log that one of Zeek's paths is a form of: conn for conn_red or open_conn."""
    return _AFFIXES.sub("", path.lower())


def holds_open_connections(path: str) -> bool:
    """Whether this file or stream is written while its connections last."""
    return bool(_OPEN.search(os.path.basename(path)))


def without_compression(path: str) -> str:
    return re.sub(r"\.(gz|bz2|xz|zst|lz4)$", "", path)


def age_order(path: str) -> list[tuple[str, float]]:
    """Sorts rotated files oldest first: by their numbers, and the one that has none last."""
    path = without_compression(path)
    key = [
        (text.rstrip("._-"), int(digits) if digits else math.inf)
        for text, digits in re.findall(r"(?=.)(\D*)(\d{0,20})", path)
    ]
    if re.search(r"\.(log|json)\.\d{1,3}$", path):  # logrotate counts backwards
        key[-1] = (key[-1][0], -key[-1][1])
    return key
