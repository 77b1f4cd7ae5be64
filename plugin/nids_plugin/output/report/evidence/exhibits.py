"""The shapes that evidence takes. The terminal and the page show any of them alike."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Plot:
    """Counts in equal steps from `left` to `right`."""

    title: str
    counts: list[int]
    left: str
    right: str


@dataclass(frozen=True)
class Tally:
    """Values and how often each was seen, the commonest first."""

    title: str
    items: list[tuple[str, int]]
    more: int  # values that are left out


@dataclass(frozen=True)
class Sample:
    """The first and last rows of one log."""

    title: str
    columns: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Evidence:
    """All its text is printable."""

    facts: dict[str, str]
    plots: list[Plot] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
