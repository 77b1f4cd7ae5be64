"""Notices to review, and the command that reviews them."""

import json
from dataclasses import replace

import numpy as np
from click.testing import CliRunner

from nids_plugin.cli import main
from nids_plugin.notices import Notice
from nids_plugin.output.notice_log import NoticeWriter
from nids_plugin.units import HOUR
from testkit import builders
from testkit.builders import START

# These four have only the columns that 0.1.0 wrote.
SCAN = Notice(
    START, "NIDS::Scan", "203.0.113.5 probed 1,000 ports on 10.0.0.1", "900 ports in 10 s", "Cscan",
    "203.0.113.5", "10.0.0.1", None, "tcp", 1000, 0.99, "T1046", ("Cscan", "Cmore"),
    incident="aaaaaaaa00000000",
)  # fmt: skip
C2 = Notice(
    START + 60, "NIDS::Command_And_Control", "10.0.0.15 called 198.51.100.9", src="10.0.0.15",
    dst="198.51.100.9", p=443, n=40, confidence=0.8, incident="bbbbbbbb00000000",
)  # fmt: skip
CROWD = Notice(
    START + 120, "NIDS::Brute_Force", "2 outside sources tried to log in", p=22, n=50,
    sources=("192.0.2.1", "2001:db8::7"), incident="cccccccc00000000",
)  # fmt: skip
CROWD_LATER = replace(
    CROWD, ts=START + 8400, msg="3 outside sources tried", sources=("192.0.2.77",), n=9000, repeat=1
)
NOTICES = [SCAN, C2, CROWD, CROWD_LATER]


def told(note, src, dst, p=None, *, name, start=0.0, seconds=60.0, **fields):
    """The last notice of an incident that has ended. Its ID is `name` over and over."""
    first, last = START + start, START + start + seconds
    defaults = {
        "msg": f"{src or 'many'} did it to {dst or 'many'} over 50 flows", "proto": "tcp", "n": 50,
        "targets": (dst,) if dst else (), "ended": True, "incident": (name * 16)[:16],
        "first_seen": first, "last_seen": last,
    }  # fmt: skip
    return Notice(last, f"NIDS::{note}", src=src, dst=dst, p=p, **defaults | fields)


MARKUP = "</script><script>document.title='x'</script><img src=x onerror=\"document.title='x'\">"
HOSTILE = replace(
    SCAN, msg=MARKUP + " [red]$data \x1b]0;x\x07 \u202e", sub="<!--<script>", uid="=1+1",
    technique='"><b>', sensor="<i>", incident='"\n[[allow]]',
    domain='x"\n[[allow]]\x1b[2J.<img src=x>.test', src_name=MARKUP, dst_name="\x1b]0;x\x07",
)  # fmt: skip


def beacon_logs(folder, user_agent="Agent/1.0", hours=3):
    """Hourly logs with a beacon in their second hour, a call a minute. Returns its notice."""
    src, dst, start = "10.0.1.77", "203.0.113.200", START + HOUR
    shape = {"dst_port": 80, "src_packets": 5, "src_bytes": 500, "dst_packets": 4, "dst_bytes": 300}
    calls = builders.flows(start + 60 * np.arange(60), src, dst, "c2", **shape)
    neighbour = builders.flows(start + np.array([90.0, 95]), "10.0.1.78", dst, **shape)
    traffic = builders.mix(builders.calm(300 * hours, seconds=hours * HOUR), calls, neighbour)
    folder.mkdir()
    for hour in range(hours):
        during = (traffic.rows["ts"] + traffic.rows["duration"] - START) // HOUR == hour
        builders.write_conn_log(folder / f"conn.{hour}.log", traffic.take(np.flatnonzero(during)))

    def event(ts, uid, responder, port, **fields):
        ends = {"id.orig_h": src, "id.orig_p": 40000, "id.resp_h": responder, "id.resp_p": port}
        return json.dumps({"ts": ts, "uid": uid, **ends, **fields}) + "\n"

    request = {"method": "GET", "host": "cdn.evil.example", "uri": "/a", "user_agent": user_agent}
    uids = calls.uid.to_pylist()
    (folder / "http.log").write_text(
        "".join(event(start + 60 * n, uid, dst, 80, **request) for n, uid in enumerate(uids))
    )
    (folder / "dns.log").write_text(
        event(start - 9, "Cd1", "10.0.0.1", 53, query="other.example", answers=[dst + "0"])
        + event(start - 2, "Cd2", "10.0.0.1", 53, query="cdn.evil.example", answers=[dst])
    )
    return told("Command_And_Control", src, dst, 80, name="e", start=HOUR, seconds=59 * 60, n=60)


def write(path, notices=NOTICES, json=False, coverage=()):
    with path.open("w") as stream:
        NoticeWriter(stream, json, coverage).write(notices)
    return path


def report(*arguments, fails=False, stdout=False, **options):
    """What the command printed; with `stdout`, only what a pipe would get."""
    result = CliRunner().invoke(main, ["report", *map(str, arguments)], **options)
    assert result.exit_code == int(fails), result.output
    assert result.exception is None or isinstance(result.exception, SystemExit)
    return result.stdout if stdout else result.output


def incidents(*arguments):
    return [json.loads(line) for line in report(*arguments, "--json", stdout=True).splitlines()]


def ids(*arguments):
    """The first character of each incident's ID, in the order of rank."""
    return "".join(incident["id"][0] for incident in incidents(*arguments))
