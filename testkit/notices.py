"""Notices to review, and the command that reviews them."""

from dataclasses import replace

from click.testing import CliRunner

from nids_plugin.cli import main
from nids_plugin.notices import Notice
from nids_plugin.output.notice_log import NoticeWriter
from testkit.builders import START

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

MARKUP = "</script><script>document.title='x'</script><img src=x onerror=\"document.title='x'\">"
HOSTILE = replace(
    SCAN, msg=MARKUP + " [red]$data \x1b]0;x\x07 \u202e", sub="<!--<script>", uid="=1+1",
    technique='"><b>', sensor="<i>", incident='"\n[[allow]]',
)  # fmt: skip


def write(path, notices=NOTICES, json=False):
    with path.open("w") as stream:
        NoticeWriter(stream, json).write(notices)
    return path


def report(*arguments, fails=False, **options):
    result = CliRunner().invoke(main, ["report", *map(str, arguments)], **options)
    assert result.exit_code == int(fails), result.output
    assert result.exception is None or isinstance(result.exception, SystemExit)
    return result.output
