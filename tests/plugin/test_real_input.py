"""From a log as it is really found to its notices, and from a notice to its allow-list entry."""

import gzip
import json

import numpy as np
import pytest
from click.testing import CliRunner

from nids_plugin.cli import main
from testkit import builders, logs
from testkit.notices import report

START = builders.START
TRAFFIC = builders.mix(
    builders.calm(3000), builders.scan(start=START + 200), builders.flood(start=START + 400)
)
INCIDENTS = [("NIDS::Scan", "10.0.0.5", "10.0.0.9"), ("NIDS::Flood", None, "10.0.0.80")]


def text(flows, form="tsv"):
    return logs.header(form) + logs.render(flows, form)


def scan(content, *options):
    result = CliRunner().invoke(main, ["scan", "-", "--json", *map(str, options)], input=content)
    assert result.exit_code == 0, result.output
    return result


def incidents(result):
    notices = map(json.loads, result.stdout.splitlines())
    return [(n["note"], n.get("src"), n.get("dst")) for n in notices]


@pytest.mark.parametrize("form", logs.FORMATS)
def test_every_format_gives_the_same_incidents(form):
    assert incidents(scan(text(TRAFFIC, form))) == INCIDENTS


def test_damage_is_shown_and_costs_no_notice():
    damaged = text(TRAFFIC).replace(b"\t10.0.0.1\t", b"\t10.0.\t", 1)
    result = scan(gzip.compress(damaged)[:-500])
    assert incidents(result) == INCIDENTS
    assert "Skipped 2 bad rows" in result.stderr and "'10.0.', not an address" in result.stderr


def test_a_clock_near_1970():
    early = builders.mix(TRAFFIC)
    early.rows["ts"] -= START
    assert incidents(scan(text(early))) == INCIDENTS


@pytest.mark.parametrize("place", [0, 500, 1500])
def test_one_row_dated_years_ahead(place):
    log = builders.mix(TRAFFIC)
    log.rows["ts"][place] += 10 * 365 * 86_400
    assert incidents(scan(text(log))) == INCIDENTS


def test_the_same_ports_an_hour_later_are_reported_again():
    scans = [builders.scan(start=START + hour * 3600) for hour in range(2)]
    assert incidents(scan(text(builders.mix(*scans)))) == INCIDENTS[:1] * 2


def test_65000_ports_are_one_notice():
    result = scan(text(builders.scan(65_000, seconds=130)))
    assert incidents(result) == INCIDENTS[:1]
    assert np.isclose(json.loads(result.stdout)["n"], 65_000, rtol=0.01)


@pytest.mark.parametrize("muted", [0, 1])
def test_the_entry_that_the_report_offers_ends_the_notice(tmp_path, muted):
    log, settings = tmp_path / "notice.log", tmp_path / "nids.toml"
    log.write_text(scan(text(TRAFFIC)).stdout)
    name = json.loads(log.read_text().splitlines()[muted])["incident"]
    settings.write_text(report(log, "--allow", name))
    again = scan(text(TRAFFIC), "--config", settings)
    assert incidents(again) == [INCIDENTS[1 - muted]]
    assert "muted by the allow-list" in again.stderr
