"""A few made-up flows, and the flow.log that Zeek wrote for them, for tests without Zeek.

After a change to either, run `python -m tests.flow_log.sample`.
"""

import tempfile
from pathlib import Path

from nids_trainer.flow_model.captures import write_flow_log
from testkit.captures import ACK, RST, START, SYN, session, tcp, udp, write_pcap

LOG = Path(__file__).with_name("flow.log")
HOST, SERVER = "192.168.1.5", "198.51.100.7"


def packets():
    return [
        *session(START, (HOST, 40000), (SERVER, 443), [(300, 7000)]),
        *session(START + 1, ("fd00::5", 40001), ("2001:db8::7", 443), [(300, 7000)]),
        (START + 2, tcp((HOST, 40002), (SERVER, 23), SYN)),
        (START + 2.25, tcp((SERVER, 23), (HOST, 40002), RST | ACK)),
        *((START + t, tcp((HOST, 40003), (SERVER, 25), SYN)) for t in (3, 4, 10, 22)),
        # The answer comes first, so Zeek and CICFlowMeter disagree on the direction.
        (START + 5, udp((SERVER, 53), (HOST, 40004), bytes(100))),
        (START + 5.5, udp((HOST, 40004), (SERVER, 53), bytes(30))),
        (START + 6, tcp((SERVER, 80), (HOST, 40005), SYN | ACK)),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        capture = write_pcap(Path(scratch, "sample.pcap"), packets())
        LOG.write_bytes(write_flow_log(capture, Path(scratch)).read_bytes())
