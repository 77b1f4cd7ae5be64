from nids_plugin.units import DAY, HOUR
from testkit.builders import START, calm
from testkit.channels import Watcher, findings, leads, office, polls, timer, transfer
from testkit.events import CLIENT, OUTSIDER, SERVER, stream

GB = 1e9
WEEKS = calm(3000, seconds=14 * DAY)


def test_a_large_upload_needs_no_history():
    (found,) = findings(transfer(20 * GB))
    assert (found.family, found.src, found.dst) == ("exfiltration", CLIENT, OUTSIDER)
    assert "sent 20 GB" in found.sentence


def test_pieces_on_a_timer_add_up_to_one_upload_and_are_no_beacon():
    pieces = polls(timer(200, 30), src_bytes=GB / 10, src_packets=70e3, dst_bytes=1e6)
    found = findings(office(), pieces)
    assert {finding.family for finding in found} == {"exfiltration"}
    assert sum(finding.n for finding in found) in range(180, 201)
    assert "sent 20 GB" in leads(pieces)[0].sentence


def test_downloads_calls_and_copies_inside_are_quiet():
    assert not findings(office(), transfer(GB, received=50 * GB))
    assert not findings(office(), transfer(9 * GB, received=9 * GB))
    assert not findings(office(), transfer(50 * GB, dst=SERVER))


def test_a_nightly_backup_is_news_once():
    nights = [transfer(20 * GB * 1.1**night, START + night * DAY) for night in range(10)]
    assert [finding.ts for finding in findings(WEEKS, *nights)] == [START + 600]


def test_an_upload_is_judged_by_what_the_host_has_sent_before():
    def after(daily):
        days = [transfer(daily, START + day * DAY, dst="192.0.2.9") for day in range(3)]
        found = findings(WEEKS, *days, transfer(GB, START + 3 * DAY))
        return [finding for finding in found if finding.dst == OUTSIDER]

    assert after(3e6) and not after(GB)


def test_the_rows_of_an_open_connection_count_once():
    rows = [
        transfer(hours * GB, duration=hours * HOUR, open=hours < 20, update=hours > 1)
        for hours in range(1, 21)
    ]
    watcher = Watcher()
    found = [f for f in watcher.take(stream(*rows)) if f.family == "exfiltration"]
    assert found[0].ts < START + 10 * HOUR and sum(finding.n for finding in found) == 1
    assert "sent 20 GB" in watcher.channels.leads()[0].sentence


def test_a_small_upload_is_a_lead():
    best = leads(office(), transfer(5e6, duration=3))[0]
    assert (best.kind, best.dst) == ("upload", OUTSIDER) and best.score < 0.5
