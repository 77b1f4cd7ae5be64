"""The rules inside the detector, and behind real sensors."""

import base64
import random
import shutil
import struct
import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from nids_plugin.api import scan_flows, scan_logs
from nids_plugin.units import DAY
from testkit import captures, company
from testkit.builders import START
from testkit.events import CLIENT, RESOLVER, events, random_domains, stream, tunnel
from testkit.rig import needs_zeek

SURICATA = """%YAML 1.1
---
outputs: [{eve-log: {enabled: yes, filename: eve.json, types: [flow, dns]}}]
"""
A, TXT, NXDOMAIN = 1, 16, 3


def test_a_tunnels_notice_has_its_domain_and_the_clients_name():
    leases = events("dhcp", [START - 9, START + 999], agent=["desk", "later"])
    (notice,) = scan_flows([stream(leases, tunnel())]).notices
    assert (notice.note, notice.src, notice.dst) == ("NIDS::DNS_Tunnel", CLIENT, RESOLVER)
    assert (notice.domain, notice.src_name) == ("example.com", "desk")


@pytest.mark.parametrize("conn_alone", [False, True])
def test_a_company_week_gives_each_administrator_one_notice_at_most(conn_alone):
    week = company.week(newcomer_does=company.deployment)
    notices = scan_flows([replace(week, events=None) if conn_alone else week]).notices
    others = [notice for notice in notices if notice.src != company.NEWCOMER]
    assert {notice.src for notice in others} <= company.ADMINISTRATORS.keys()
    assert set(Counter(notice.src for notice in others).values()) == {1}
    assert all(notice.ts < START + DAY for notice in others)
    newcomer = [notice for notice in notices if notice.src == company.NEWCOMER]
    assert {notice.note for notice in newcomer} == {"NIDS::Lateral_Movement"}
    assert len({target for notice in newcomer for target in notice.targets}) >= 14


def exchange(number, client, name, kind, answer=b"", rcode=0):
    """A query and its reply, five to a second."""
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    question = labels + struct.pack("!BHH", 0, kind, 1)
    query = struct.pack("!6H", number, 0x0100, 1, 0, 0, 0) + question
    reply = struct.pack("!6H", number, 0x8180 | rcode, 1, bool(answer), 0, 0) + question
    if answer:
        reply += struct.pack("!3HIH", 0xC00C, kind, 1, 0, len(answer)) + answer
    ts, asker, server = captures.START + number / 5, (client, 40000), (RESOLVER, 53)
    asked, answered = captures.udp(asker, server, query), captures.udp(server, asker, reply)
    return [(ts, asked), (ts + 0.02, answered)]


@pytest.fixture
def capture(tmp_path):
    """A tunnel, generated domains, and a virus scanner that asks about files."""
    rng, parts = random.Random(0), []
    for number, domain in enumerate(random_domains(80)):
        data = base64.b32encode(rng.randbytes(35)).decode()
        parts += [
            exchange(number, "10.0.1.1", f"{data}.example.com", TXT, b"\x38" + data.encode()),
            exchange(number, "10.0.1.2", domain, A, rcode=NXDOMAIN),
            exchange(number, "10.0.1.3", f"{data}.example.org", A, bytes([127, 0, 0, 4])),
        ]
    return captures.write_pcap(tmp_path / "in.pcap", *parts)


def told_from(command, folder):
    folder.mkdir()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return sorted((n.note, n.src, n.domain) for n in scan_logs([folder]).notices)


TOLD = [("NIDS::DGA", "10.0.1.2", None), ("NIDS::DNS_Tunnel", "10.0.1.1", "example.com")]


@needs_zeek
def test_zeeks_logs_of_a_capture_give_the_tunnel_and_the_generated_domains(tmp_path, capture):
    command = ["zeek", "-b", "-r", capture, "base/protocols/conn", "base/protocols/dns"]
    assert told_from(command, tmp_path / "logs") == TOLD


@pytest.mark.skipif(not shutil.which("suricata"), reason="Suricata is not installed")
def test_suricatas_give_the_same(tmp_path, capture):
    config = tmp_path / "suricata.yaml"
    config.write_text(SURICATA)
    command = ["suricata", "-c", config, "-r", capture, "-l", ".", "--disable-detection"]
    assert told_from([*command, "--runmode", "single"], tmp_path / "logs") == TOLD
