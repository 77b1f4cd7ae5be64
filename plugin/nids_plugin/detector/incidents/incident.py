"""One incident: what is known of it, beside the counts in its tally."""

from __future__ import annotations

from dataclasses import dataclass, field

from nids_plugin.families import FAMILIES, Family


@dataclass(kw_only=True, eq=False)
class Incident:
    """Plain values only: it is saved as JSON. A new field needs a default."""

    id: str
    family: str
    label: str  # the model's class
    slot: int  # of its tally
    src: str | None  # None where there are many
    dst: str | None
    port: int | None
    proto: str | None
    vlan: int = 0
    domain: str | None = None
    insider: bool = False
    why: str
    sentence: str = ""  # a rule's own, in place of the family's
    uids: list[str]
    community_id: str | None = None
    opened: float  # on the detector's clock
    offset: float  # from the log's time to that clock

    crowd: bool = False  # shared by outside sources that all do the same to one target
    overflow: bool = False  # shared by all the further victims of one source
    members: list[str] = field(default_factory=list)  # inside hosts that all do the same
    unlisted: list[str] = field(default_factory=list)  # sources that no notice has named

    due: float  # its next notice
    notices: int = 0
    told: float = 0.0  # when the last of them was due
    reported: int = 0  # flows at that notice
    new_victims: bool = False  # since then, in an overflow

    @property
    def record(self) -> Family:
        return FAMILIES[self.family]
