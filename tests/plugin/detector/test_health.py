from dataclasses import replace

import numpy as np
import pytest

from nids_plugin.api import scan_flows
from nids_plugin.flows import STATE
from nids_plugin.model.bundle import Bundle, load_bundle
from testkit.builders import START, calm, flood, mix, scan
from tests.plugin.detector.test_core import run


def half_of(log, lost, checksums=False):
    log.rows[f"{lost}_packets"] = log.rows[f"{lost}_bytes"] = 0
    log.rows["state"] = STATE["S0" if lost == "dst" else "SHR"]
    log.rows["bad_checksum"] = checksums
    return log


@pytest.mark.parametrize(
    ("lost", "checksums", "words"),
    [("dst", False, "one side"), ("src", False, "one side"), ("src", True, "checksums")],
)
def test_a_broken_sensor_gives_one_notice(lost, checksums, words):
    (notice,) = run(half_of(calm(8000), lost, checksums))
    assert notice.note == "NIDS::Sensor_Fault"
    assert words in notice.msg


def test_a_broken_sensor_still_reports_scans_and_floods():
    log = mix(calm(4000), scan(start=START + 300), flood(start=START + 400))
    notes = sorted(notice.note for notice in run(half_of(log, "dst")))
    assert notes == ["NIDS::Flood", "NIDS::Scan", "NIDS::Sensor_Fault"]


def test_a_host_that_talks_to_itself_is_no_fault():
    log = half_of(calm(2000), "dst")
    log.rows["dst_lo"] = log.rows["src_lo"]
    assert run(log) == []


def test_ordinary_traffic_is_neither_a_fault_nor_drift():
    assert run(calm(60_000, hosts=200)) == []


def test_traffic_far_from_the_training_data_points_to_adapt():
    shipped: Bundle = load_bundle("conn")
    elsewhere = replace(
        shipped,
        probes={**shipped.probes, "landmarks": np.full_like(shipped.probes["landmarks"], 9)},
    )
    (notice,) = scan_flows([calm(60_000, hosts=200)], model=elsewhere).notices
    assert notice.note == "NIDS::Drift"
    assert "nids-train adapt" in notice.msg
