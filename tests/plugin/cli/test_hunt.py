import json

import pytest

from nids_plugin.api import scan_flows
from nids_plugin.errors import printable
from nids_plugin.output.hunting import hunt_rows, hunt_table
from nids_plugin.output.report.review import review
from nids_plugin.units import HOUR, MINUTE
from testkit.builders import calm, mix, scan, write_conn_log
from testkit.channels import polls, timer, transfer, within
from testkit.events import CLIENT, OUTSIDER, encoded, lookups, stream
from tests.plugin.cli.test_scan import plugin

SLOW, UPLOAD = "192.0.2.8", "192.0.2.9"


@pytest.fixture
def log(tmp_path):
    flows = mix(
        calm(600, seconds=6 * HOUR),
        polls(timer(100, MINUTE, 0.2)),
        polls(timer(60, 5 * MINUTE), "10.0.1.8", SLOW),
        transfer(50e6, duration=9, src="10.0.1.9", dst=UPLOAD),
        scan(src="198.18.0.1"),
    )
    return write_conn_log(tmp_path / "conn.log", flows)


def hunted(*args):
    return [json.loads(line) for line in plugin("hunt", "--json", *args).stdout.splitlines()]


def test_the_incident_comes_first_and_once_and_then_the_leads(log):
    rows = hunted(log)
    assert (rows[0]["kind"], rows[0]["src"], rows[0]["dst"]) == ("beacon", CLIENT, OUTSIDER)
    assert {(row["kind"], row["dst"]) for row in rows[1:3]} == {
        ("beacon", SLOW),
        ("upload", UPLOAD),
    }
    assert [row["incident"] is not None for row in rows[:2]] == [True, False]
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    assert sum(row["dst"] == OUTSIDER for row in rows) == 1
    assert all("domain" in row for row in rows)


def test_the_table_and_the_page(log, tmp_path):
    result = plugin("hunt", log, "--top", 2)
    assert len(result.stdout.splitlines()) == 3 and "1 lesser incident" in result.stderr
    plugin("hunt", log, "--html", tmp_path / "leads.html")
    assert UPLOAD in (tmp_path / "leads.html").read_text()
    assert plugin("hunt", log, "--html", log).exit_code == 1


def test_the_allow_list_mutes_leads(log, tmp_path):
    (tmp_path / "nids.toml").write_text(f'[[allow]]\ndst = "{SLOW}"\nreason = "ours"\n')
    found = {row["dst"] for row in hunted(log, "--config", tmp_path / "nids.toml")}
    assert UPLOAD in found and SLOW not in found


def rows_of(*parts):
    result = scan_flows([stream(*parts)], leads=True)
    return hunt_rows(review(result.notices), result.leads)


def test_a_few_tunnel_queries_are_a_lead():
    (row,) = rows_of(lookups(encoded(9, 120), MINUTE, action="TXT"))
    assert (row["kind"], row["domain"], row["incident"]) == ("odd_dns", "example.com", None)


def test_a_hostile_name_stays_text():
    name, flows = "\x1b[2j\n<b>.test", polls(timer(5, MINUTE))
    cells = hunt_table(rows_of(flows, within(flows, "ssl", name=name)))[1]
    assert printable(name) in cells and all(cell.isprintable() for cell in cells)
