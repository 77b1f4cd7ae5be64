"""When a stretch of the log is read again after a crash: which notices were told before?"""

from __future__ import annotations

from nids_plugin.notices import Notice

NEAR_SECONDS = 120.0  # how far two readings of one log may differ in when they raise a notice


def same_incident(notice: Notice, earlier: Notice) -> bool:
    """Whether two first notices, alike in type, hosts and port, tell of the same flows."""
    if (notice.domain, notice.vlan) != (earlier.domain, earlier.vlan):
        return False
    if notice.src is None and notice.dst is None:  # about the sensor
        return notice.msg == earlier.msg
    if set(notice.uids) & set(earlier.uids):
        return True
    if notice.targets and earlier.targets and set(notice.targets).isdisjoint(earlier.targets):
        return False
    return _first(notice) <= _last(earlier) and _first(earlier) <= _last(notice)


def is_news(notice: Notice, last: Notice) -> bool:
    """Whether `notice` adds to `last`, the newest that was told of its incident.

    Two readings may number an incident's notices differently, so `repeat` alone cannot say.
    """
    if last.ended:
        return _last(notice) > _last(last)
    if notice.ended:
        return notice.repeat > last.repeat or _last(notice) >= _last(last)
    if notice.repeat > last.repeat:
        return True
    return notice.last_seen is not None and _last(notice) > _last(last) + NEAR_SECONDS


def _first(notice: Notice) -> float:
    """A notice that 0.1.0 stored does not say when its incident began."""
    return notice.ts - NEAR_SECONDS if notice.first_seen is None else notice.first_seen


def _last(notice: Notice) -> float:
    return notice.ts if notice.last_seen is None else notice.last_seen
