"""What a label in the user's data means. Only whole names are matched."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from nids_plugin.errors import printable
from nids_plugin.families import BENIGN, FAMILIES, Family, family_of
from nids_plugin.families.labels import OTHER
from nids_plugin.phrases import count

MAX_CLASSES = 256  # a column with more holds something else, such as an ID

# Rows by their label as written and the class that it stands for; None is no class.
LabelCounts = Counter[tuple[str, str | None]]

_BENIGN = {
    "0", "0.0", "false", "no", "none", "ok", "good", "clean", "harmless", "legit", "legitimate",
    "no attack", "non attack", "not attack", "non malicious", "not malicious",
}  # fmt: skip
_UNLABELLED = {
    "", "?", "(empty)", "nan", "na", "n/a", "null", "unset", "undefined", "unknown", "unlabeled",
    "unlabelled", "not labeled", "not labelled", "no label", "nolabel", "needmanuallabel",
}  # fmt: skip
_NO_NUMBER = ("-1", "-1.0")  # scikit-learn's mark for a row without a label
_MALICIOUS = "malicious "  # the Stratosphere data sets follow it with a detailed label


def class_of(label: str) -> str | None:
    """Benign, an attack class's name in lower case, or None where the label says nothing."""
    name = " ".join(label.lower().split())
    words = re.sub(r"[\s_-]+", " ", name).strip()
    first_word = words.partition(" ")[0]  # as in benign-dns and Background-UDP-Established
    if words in _UNLABELLED or name in _NO_NUMBER or first_word == "background":
        return None
    if words in _BENIGN or first_word in (BENIGN, "normal"):
        return BENIGN
    if name.startswith(_MALICIOUS):
        return _detailed_class(name.removeprefix(_MALICIOUS))
    return name


def _detailed_class(detail: str) -> str:
    """A detailed label is a list of names: From_malicious-To_benign-DDoS, or C&C FileDownload."""
    parts = [part for part in re.split("[ -]", detail) if not part.startswith(("from_", "to_"))]
    for name in (detail, *parts):
        if family_of(name) != OTHER:
            return name
    return "-".join(parts) or OTHER


def folded(name: str | None) -> str | None:
    """A family's name for each of its aliases. A class of the user's own keeps its name."""
    if name is None or family_of(name) == OTHER:
        return name
    return family_of(name)


def record_of(name: str) -> Family:
    """The record of an attack class's family."""
    return FAMILIES[family_of(name)]


def ordered(names: Iterable[str]) -> tuple[str, ...]:
    """Benign, then the attack classes by their family's number, which never changes."""
    attacks = set(names) - {BENIGN}
    return (BENIGN, *sorted(attacks, key=lambda name: (record_of(name).number, name)))


def mapping_lines(labels: LabelCounts) -> list[str]:
    """What became of each label, for a terminal."""
    lines = ["Labels:"]
    for (label, name), rows in labels.most_common(MAX_CLASSES):
        if name is None:
            meaning = "no label, so neither learnt nor scored"
        elif name == BENIGN:
            meaning = BENIGN
        else:
            meaning = f"class {name}, notice {record_of(name).note}"
        lines.append(printable(f'  "{label}" ({count(rows, "row")}): {meaning}'))
    return lines
