"""What zeek-scripts/main.zeek does with the notice that ends an incident."""

from dataclasses import replace

from nids_plugin.notices import Notice
from nids_plugin.output.to_zeek import ToZeek
from nids_plugin.state.outbox import Outbox
from testkit.rig import Zeek, needs_zeek, until

FIRST = Notice(
    1767225600.25, "NIDS::Scan", "it began", src="10.0.0.5", n=18, incident="abc",
    targets=("10.0.0.9", "2001:db8::9"), more_targets=0, first_seen=1767225590.5,
    last_seen=1767225600.25, ended=False, priority="medium", vlan=20, src_name="desk",
)  # fmt: skip
LAST = replace(FIRST, msg="it ended", n=243, repeat=1, ended=True)
MAIL = 'hook Notice::policy(n: Notice::Info) { print "mail: " + n$msg; }'


@needs_zeek
def test_an_incidents_end_is_logged_with_its_counts_and_no_policy_sees_it(tmp_path):
    outbox, sink = Outbox(tmp_path / "outbox.sqlite"), ToZeek(tmp_path)
    outbox.store([FIRST, LAST])
    with Zeek(tmp_path / "zeek", tmp_path, script=MAIL) as zeek:
        until(lambda: sink.deliver(outbox) or outbox.delivered == 2)
        zeek.stop()
    first, last = zeek.notices()
    assert (first["n"], first["nids.ended"], last["n"], last["nids.ended"]) == (
        18,
        False,
        243,
        True,
    )
    for name in ("first_seen", "last_seen", "priority", "vlan", "src_name", "incident"):
        assert last[f"nids.{name}"] == getattr(LAST, name)
    assert last["nids.targets"] == list(LAST.targets)
    assert [line for line in zeek.said.splitlines() if "mail" in line] == ["mail: it began"]
