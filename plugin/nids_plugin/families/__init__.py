"""The kinds of attack that have a notice. `catalogue` holds one record for each."""

from nids_plugin.families.catalogue import BY_NOTE, BY_NUMBER, FAMILIES
from nids_plugin.families.family import Family
from nids_plugin.families.labels import BENIGN, family_of

__all__ = ["BENIGN", "BY_NOTE", "BY_NUMBER", "FAMILIES", "Family", "family_of"]
