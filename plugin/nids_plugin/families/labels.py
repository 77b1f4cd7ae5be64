"""Which family a class belongs to, by its whole name."""

from __future__ import annotations

import re

from nids_plugin.families.catalogue import FAMILIES

BENIGN = "benign"
OTHER = "other"


def _letters(label: str) -> str:
    """'Port-Scan' and 'portscan' are one name."""
    return re.sub(r"[\W_]", "", label.lower())


_FAMILY_OF = {
    _letters(label): family.name
    for family in FAMILIES.values()
    for label in (family.name, *family.aliases)
}


def family_of(label: str) -> str:
    """The name of an attack class's family: 'DoS Hulk' is a flood, and 'ec2-abuse' is other."""
    return _FAMILY_OF.get(_letters(label), OTHER)
