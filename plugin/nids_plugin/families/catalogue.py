"""One record for each family. docs/extending.md shows how to add one."""

from __future__ import annotations

from nids_plugin.families import story
from nids_plugin.families.family import (
    CHANNEL,
    SOURCE,
    SOURCE_AND_PORT,
    TARGET,
    Evidence,
    Family,
    Training,
)
from nids_plugin.units import HOUR, MINUTE

_CATALOGUE = (
    Family(
        name="scan",
        number=1,
        note="NIDS::Scan",
        technique="T1046",
        category="Detection of a Network Scan",
        harm=1,
        keyed_by=SOURCE,
        evidence=Evidence(SOURCE, enough=15, fades=HOUR),
        sentence=story.scanning,
        aliases=(
            "scanning", "port scan", "network scan", "probe", "reconnaissance",
            "port scanning", "horizontal scan", "vertical scan",
            "infiltration - portscan", "PartOfAHorizontalPortScan",
            "PartOfAHorizontalPortScan-Attack", "C&C-PartOfAHorizontalPortScan",
        ),
        training=Training("src.flows_slow", 6, needs_replies=False),
    ),
    Family(
        name="bruteforce",
        number=2,
        note="NIDS::Brute_Force",
        technique="T1110",
        to_block="src",
        category="Attempted User Privilege Gain",
        harm=2,
        keyed_by=SOURCE,
        evidence=Evidence(SOURCE_AND_PORT, enough=8, fades=4 * HOUR, share=0.3),
        sentence=lambda s: f"{s.who} tried to log in to {s.target} over {s.connections} {s.during}",
        aliases=(
            "password guessing", "FTP-Patator", "SSH-Patator", "FTP-BruteForce", "SSH-BruteForce",
            "web attack - brute force", "brute force - web",
        ),
        training=Training("sweep.flows_slow", 4),
    ),
    Family(
        name="flood",
        number=3,
        note="NIDS::Flood",
        technique="T1498",
        category="Detection of a Denial of Service Attack",
        harm=3,
        keyed_by=TARGET,
        evidence=Evidence(TARGET, enough=50, fades=MINUTE),
        sentence=story.flooding,
        aliases=(
            "DoS", "DDoS", "SYN flood", "UDP flood", "ICMP flood", "HTTP flood", "DoS Hulk",
            "DoS GoldenEye", "DoS attacks-Hulk", "DoS attacks-GoldenEye", "DDoS attack-HOIC",
            "DDoS attack-LOIC-UDP", "DDoS attacks-LOIC-HTTP", "WebDDoS", "DrDoS_DNS", "DrDoS_LDAP",
            "DrDoS_MSSQL", "DrDoS_NetBIOS", "DrDoS_NTP", "DrDoS_SNMP", "DrDoS_SSDP", "DrDoS_UDP",
            "Portmap", "Syn", "UDP-lag",
        ),
        outsiders_share=False,
        training=Training("dst.flows_mid", 30, needs_replies=False),
    ),
    Family(
        name="slow_dos",
        number=4,
        note="NIDS::Slow_DoS",
        technique="T1499.002",
        to_block="src",
        category="Detection of a Denial of Service Attack",
        harm=2,
        keyed_by=SOURCE,
        evidence=Evidence(CHANNEL, enough=25, fades=10 * MINUTE),
        sentence=lambda s: (
            f"{s.who} tied up {s.target} with {s.connections} that sent little, {s.during}"
        ),
        aliases=(
            "Slowloris", "Slowhttptest", "DoS Slowloris", "DoS Slowhttptest",
            "DoS attacks-Slowloris", "DoS attacks-SlowHTTPTest",
        ),
        training=Training("channel.flows_slow", 10),
    ),
    Family(
        name="web_attack",
        number=5,
        note="NIDS::Web_Attack",
        technique="T1190",
        to_block="src",
        category="Web Application Attack",
        harm=2,
        keyed_by=SOURCE,
        evidence=Evidence(CHANNEL, enough=25, fades=10 * MINUTE),
        sentence=lambda s: (
            f"{s.who} attacked the web server {s.target} over {s.connections} {s.during}"
        ),
        aliases=(
            "XSS", "SQL injection", "web attack - XSS", "web attack - SQL injection",
            "brute force - XSS",
        ),
        training=Training("channel.flows_slow", 8),
    ),
    Family(
        name="c2",
        number=6,
        note="NIDS::Command_And_Control",
        technique="T1071",
        to_block="dst",
        category="Malware Command and Control Activity Detected",
        harm=4,
        keyed_by=SOURCE,
        evidence=Evidence(CHANNEL, enough=40, fades=4 * HOUR, share=0.5),
        sentence=story.beaconing,
        aliases=(
            "C&C", "command and control", "beacon", "bot", "botnet", "C&C-HeartBeat",
            "C&C-HeartBeat-Attack", "C&C-HeartBeat-FileDownload", "C&C-FileDownload", "C&C-Mirai",
            "C&C-Torii",
        ),
        roles=("infected host", "controller"),
        outsiders_share=False,
        lingers=True,
        training=Training("channel.flows_slow", 10, needs_direction=True),
    ),
    # Every class of a user's own model that is none of the above.
    Family(
        name="other",
        number=7,
        note="NIDS::Attack",
        technique="",
        category="Misc Attack",
        harm=2,
        keyed_by=SOURCE,
        evidence=Evidence(SOURCE, enough=15, fades=10 * MINUTE),
        sentence=lambda s: f"{s.who} attacked {s.target} over {s.connections} {s.during}",
    ),
)  # fmt: skip

FAMILIES = {family.name: family for family in _CATALOGUE}
BY_NOTE = {family.note: family for family in _CATALOGUE}
BY_NUMBER = {family.number: family for family in _CATALOGUE}
