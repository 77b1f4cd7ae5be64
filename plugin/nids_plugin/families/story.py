"""An incident's facts and counts, and the phrases from which each family makes its sentence."""

from __future__ import annotations

from dataclasses import dataclass

from nids_plugin.phrases import count, size, span


@dataclass(frozen=True, kw_only=True)
class Story:
    """An address, the port or the protocol is None where the incident has many."""

    src: str | None
    dst: str | None
    port: int | None
    proto: str | None
    shared: bool  # by outside sources that all did the same
    seconds: float
    flows: int
    sources: int
    hosts: int
    ports: int
    refused: int
    unanswered: int
    reflected: int
    bytes: float

    @property
    def who(self) -> str:
        return _party(self.src, self.sources, "outside source" if self.shared else "source")

    @property
    def whom(self) -> str:
        return _party(self.dst, self.hosts, "host")

    @property
    def has_ports(self) -> bool:
        return self.proto in ("tcp", "udp")

    @property
    def one_port(self) -> str:
        """'port 22/tcp', or nothing."""
        return f"port {self.port}/{self.proto}" if self.has_ports and self.port is not None else ""

    @property
    def target(self) -> str:
        return f"{self.whom} {self.one_port}".strip()

    @property
    def connections(self) -> str:
        return count(self.flows, "connection")

    @property
    def during(self) -> str:
        return f"in {span(self.seconds)}"


def scanning(story: Story) -> str:
    ports = story.one_port if story.ports == 1 else count(story.ports, "port")
    what = f"probed {ports} on" if ports and (story.has_ports or story.ports > 1) else "probed"
    if story.proto == "icmp":
        what = "sent ICMP probes to"
    fate = "were refused" if story.refused > story.unanswered else "went unanswered"
    share = 100 * max(story.refused, story.unanswered) // story.flows
    return f"{story.who} {what} {story.whom} {story.during}; {share}% {fate}"


def flooding(story: Story) -> str:
    volume = count(story.flows, "flow")
    if story.bytes:
        volume += f" ({size(story.bytes)})"
    if story.reflected > story.flows / 2:
        origin = f" from {story.one_port}" if story.one_port else ""
        replies = f"{volume} of unasked replies{origin}"
        return f"{story.who} flooded {story.whom} with {replies} {story.during}"
    return f"{story.who} flooded {story.target} with {volume} {story.during}"


def beaconing(story: Story) -> str:
    every = span(story.seconds / max(story.flows - 1, 1))
    calls = f"{count(story.flows, 'time')} {story.during}, about every {every}"
    return f"{story.who} called {story.target} {calls}, as malware calls its controller"


def _party(address: str | None, distinct: int, noun: str) -> str:
    if address is None:
        return count(distinct, noun)
    return address if distinct <= 1 else f"{address} and {count(distinct - 1, 'other ' + noun)}"
