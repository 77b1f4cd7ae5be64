"""The account of what was read, and of what could not be."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from nids_plugin.errors import printable
from nids_plugin.phrases import count

MAX_EXAMPLES = 10


class Problem(NamedTuple):
    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return printable(f"{self.file}:{self.line}: {self.cause}")


@dataclass
class Problems:
    """Counts the rows that were skipped, and keeps the first few."""

    count: int = 0
    examples: list[Problem] = field(default_factory=list)
    # One message for each file that was given up on while others could be read.
    refused: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on what is missing, but no fault
    read: Counter[str] = field(default_factory=Counter)  # good rows, by log
    doubled: int = 0  # of those, the ones that were there twice

    def add(self, problem: Problem) -> None:
        self.count += 1
        if len(self.examples) < MAX_EXAMPLES:
            self.examples.append(problem)

    def summary(self) -> list[str]:
        """Lines for a terminal; none if all was read."""
        lines = [f"Skipped {count(self.count, 'bad row')}:"] if self.count else []
        lines += [f"  {example}" for example in self.examples]
        if self.count > len(self.examples):
            lines.append(f"  and {self.count - len(self.examples):,} more")
        lines += [f"Not read: {printable(message)}" for message in self.refused]
        return lines + [printable(remark) for remark in self.remarks]
