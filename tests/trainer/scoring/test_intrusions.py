import pytest
from click.testing import CliRunner

from nids_plugin.notices import Notice
from nids_plugin.units import HOUR, MINUTE
from nids_trainer.cli import main
from nids_trainer.scoring.attacks import Attack, moved
from testkit.builders import START, calm, mix, scan, write_conn_log
from testkit.channels import DOMAIN, answer, polls, timer, within
from testkit.events import OUTSIDER, stream

INFECTED = "192.168.7.7"
ATTACK = Attack("lab", "a", "c2", INFECTED, frozenset([OUTSIDER]), (), DOMAIN)


@pytest.mark.parametrize(
    ("note", "fields", "named"),
    [
        ("Command_And_Control", {"dst": OUTSIDER}, True),
        ("Exfiltration", {"targets": (OUTSIDER,)}, True),
        ("Command_And_Control", {"domain": "unheard-of.example"}, True),
        ("Command_And_Control", {"dst": "192.0.2.1", "domain": "of.example"}, False),
        ("Command_And_Control", {"src": "10.0.0.1", "dst": OUTSIDER}, False),
        ("Scan", {"dst": OUTSIDER}, False),
    ],
)
def test_what_names_an_attack(note, fields, named):
    notice = Notice(0, f"NIDS::{note}", "", **{"src": INFECTED, **fields})
    assert ATTACK.is_named_by(notice) == named


def test_a_moved_attack_takes_its_events_and_nothing_else():
    beacon = polls(timer(10, MINUTE), INFECTED)
    other = polls([START], INFECTED, "192.0.2.1")
    capture = stream(beacon, other, answer(DOMAIN, src=INFECTED), within(beacon, "ssl"))
    site = calm(300, start=START + 900 * HOUR)
    placed, flows = moved(ATTACK, capture, site)
    assert (len(flows), len(flows.events)) == (310, 11)
    assert placed.src.startswith("10.0.1.") and flows.rows["ts"].min() >= START + 900 * HOUR


@pytest.fixture
def data(tmp_path):
    logs = {
        "intrusions/lab": polls(timer(90, MINUTE, 0.2), INFECTED),
        "networks/office": calm(600, seconds=HOUR),
        "networks/edge": mix(scan(src="198.18.0.1"), scan(src="10.0.0.5", dst="10.0.0.8")),
    }
    for folder, flows in logs.items():
        (tmp_path / folder).mkdir(parents=True)
        write_conn_log(tmp_path / folder / "conn.log", flows)
    (tmp_path / "intrusions/attacks.csv").write_text(
        "site,group,family,src,dst,port,domain\n"
        f"lab,a,c2,{INFECTED},{OUTSIDER},443,\nunseen,b,c2,{INFECTED},{OUTSIDER},,\n"
    )
    (tmp_path / "networks/sites.csv").write_text(
        "site,group,conn_rows,logs,known_attacks\n"
        "office,c,600,conn dns ssl http,none\nedge,d,2000,conn,scans from 10.0.0.5 to 10.0.0.9\n"
    )
    return tmp_path


def scored(*args):
    result = CliRunner().invoke(main, ["intrusions", *map(str, args)], catch_exceptions=False)
    return " ".join(result.output.split())


def test_the_command(data):
    text = scored(data, "--leave-out", "b")  # whose folder does not exist
    assert "| c2 | 1 of 1 | 1 of 1 | 1 of 1 | 1 of 1 |" in text
    assert "| all 2 sites | 1 | 1 |" in text and "edge: NIDS::Scan: 10.0.0.5" in text


def test_a_mistyped_group_opens_nothing(data):
    assert "no group or site is called bb" in scored(data, "--leave-out", "bb")
