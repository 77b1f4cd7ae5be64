"""What there is to say about a family of attacks. Nothing else in the project names a family."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nids_plugin.families.story import Story

HIGH, MEDIUM, LOW = "high", "medium", "low"
_HIGH_FROM, _MEDIUM_FROM = 4, 2  # harm
_INSIDER_HARM = 2  # an attacker on the inside has already got past the gateway


class Scope(NamedTuple):
    """The parts of a flow that tell one thing from another."""

    src: bool = False
    dst: bool = False
    port: bool = False

    def includes(self, other: Scope) -> bool:
        """Whether it has all the parts that the other has."""
        return all(own or not theirs for own, theirs in zip(self, other, strict=True))


SOURCE, TARGET = Scope(src=True), Scope(dst=True)
PAIR, SOURCE_AND_PORT = Scope(src=True, dst=True), Scope(src=True, port=True)
CHANNEL = Scope(src=True, dst=True, port=True)

# Kinds of flow. A FAILED_TRY is no retry. In one that TALKED, the source sent more than its half
# of a handshake.
ANY, FAILED_TRY, TALKED = range(3)
# What `features.patterns` tells: a packet at each of many ports, or a torrent at one, whose flows
# may be bare.
NO_PATTERN, PROBING, HAMMERING, BARE_HAMMERING = PATTERNS = range(4)


class Evidence(NamedTuple):
    """How flagged flows add up to an incident."""

    scope: Scope  # flows that agree in these parts are one case
    enough: float  # the sum of their confidences that opens an incident
    fades: float  # seconds in which that sum falls to 1/e
    # The least part of its channel's flows that the sum must be, so that the stray verdicts on a
    # long and busy channel cannot creep up to it.
    share: float = 0.0
    wider: tuple[Scope, ...] = ()  # at most two, in which an attack that is spread out adds up
    uniform: bool = False  # its flows are all alike in some way, as one tool's are
    only: int = ANY  # the kind of flow that can be evidence of it

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return self.scope, *self.wider


@dataclass(frozen=True)
class Training:
    """What the trainer must know to teach a family."""

    # An attack's first flows look like anybody's. They are learnt once one of these columns,
    # which are counts, has reached this number.
    shows_in: tuple[str, ...] = ("channel.flows_slow",)
    shows_from: int = 0
    needs_replies: bool = True  # a sensor that sees one direction cannot tell it
    needs_direction: bool = False  # nor can one that does not know the home networks


@dataclass(frozen=True, kw_only=True)
class Family:
    """One kind of attack, from its labels in training data to the words of its notice."""

    name: str  # its label in training data, in a model and in the settings
    number: int  # stands for it in arrays and in saved state, so it is never changed or reused
    note: str  # its type in Zeek's notice framework
    technique: str  # MITRE ATT&CK
    category: str  # in Suricata's classification.config
    harm: int  # what it may already have cost, from 0 to 4
    keyed_by: Scope  # cases that agree in these parts are one incident
    evidence: Evidence
    sentence: Callable[[Story], str]
    aliases: tuple[str, ...] = ()  # its labels in public data sets
    roles: tuple[str, str] = ("attacker", "victim")  # what `src` and `dst` are called
    # The party that belongs on a blocklist. None if it has none, or if its address may be forged.
    to_block: Literal["src", "dst", "domain"] | None = None
    outsiders_share: bool = True  # many outside sources with one target are one incident
    named_targets: int = 10  # incidents of one source at a time; its further victims share one
    has_lookalikes: bool = True  # the same flows could get another class, and only one is told
    # Of two families with a pattern, a flow that shows the one's is never taken for the other.
    pattern: int = NO_PATTERN
    success: str | None = None  # the family that a far larger flow of a reported attacker is
    lingers: bool = False  # it comes and goes, so only a day of silence ends it
    training: Training = Training()

    def harm_by(self, insider: bool) -> int:
        """The harm when its source is, or is not, on a home network."""
        return self.harm + (_INSIDER_HARM if insider else 0)


def priority_of(harm: int) -> str:
    if harm >= _HIGH_FROM:
        return HIGH
    return MEDIUM if harm >= _MEDIUM_FROM else LOW
