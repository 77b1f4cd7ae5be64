"""Whether the screen and the sampling change an incident, against every model on every flow.

python -m benchmarks.shortcuts "$NIDS_DATA/conn"
"""

import sys

from nids_plugin.api import scan_logs
from nids_plugin.readers import find_logs


def incidents(log: str, thorough: bool) -> set[tuple[str, str | None, str | None]]:
    return {(n.note, n.src, n.dst) for n in scan_logs([log], thorough=thorough).notices}


def main(*folders: str) -> None:
    logs, total, changed = find_logs(list(folders)), 0, 0
    for log in logs:
        quick, thorough = incidents(log, False), incidents(log, True)
        total, changed = total + len(thorough), changed + len(quick ^ thorough)
        if quick != thorough:
            print(f"{log}: lost {thorough - quick or 'none'}, gained {quick - thorough or 'none'}")
    print(f"{len(logs)} logs, {total} incidents, {changed} changed")
    raise SystemExit(bool(changed))


if __name__ == "__main__":
    main(*sys.argv[1:])
