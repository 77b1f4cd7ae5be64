"""What 0.1.0 stored opens whole. tests/frozen/README.md says what each file holds."""

import lzma
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from nids_plugin.api import scan_logs
from nids_plugin.detector import Detector
from nids_plugin.detector.allowlist import AllowList
from nids_plugin.errors import NidsError
from nids_plugin.features.maker import COLUMNS, FeatureMaker
from nids_plugin.flows import Flows
from nids_plugin.model.bundle import load_bundle
from nids_plugin.model.engines.choice import open_engine
from nids_plugin.output.report.load import read_notices
from nids_plugin.readers import Problems, read_logs
from nids_plugin.settings import load_settings
from nids_plugin.state import checkpoint
from testkit.rig import json_lines, plugin, sensor_status

FROZEN = Path(__file__).parent / "frozen/0.1.0"
LOG = FROZEN / "conn.log.xz"


def unpacked(name, folder):
    shutil.unpack_archive(FROZEN / f"{name}.tar.xz", folder)
    return folder / name


def new_detector():
    bundle = load_bundle("conn")
    return Detector(bundle, open_engine(bundle, "onnx"), sensor="gateway")


def attacks(notices):
    return {(notice.note, notice.src, notice.dst) for notice in notices}


def test_a_state_folder_left_in_the_middle_of_an_attack_is_taken_up_whole(tmp_path):
    state, alerts = unpacked("state", tmp_path), tmp_path / "alerts.json"
    (tmp_path / "conn.log").write_bytes(lzma.decompress(LOG.read_bytes()))
    options = ["--follow", tmp_path / "conn.log", "--state-dir", state, "--sensor", "gateway"]
    with plugin("run", "--once", "--eve", alerts, *options) as run:
        assert run.wait() == 0

    def told(events):
        """0.1.0 said nothing when an incident ended."""
        events = [event for event in events if not event["nids"].get("ended")]
        return Counter((e["alert"]["signature"], e["src_ip"], e["nids"]["repeat"]) for e in events)

    now, then = json_lines(alerts), json_lines(FROZEN / "alerts.json")
    assert told(now) == told(then)
    guessing = [e["nids"] for e in now + then if e["alert"]["signature"] == "NIDS::Brute_Force"]
    assert len({notice["incident"] for notice in guessing}) == 1
    assert [notice["n"] for notice in guessing if notice["repeat"] == 1] == [190, 190]
    assert sensor_status(state, "serve")["flows"] == 1010


def test_a_checkpoint_keeps_what_its_hosts_had_done(tmp_path):
    detector, log = new_detector(), Flows.concat(list(read_logs([LOG])))
    checkpoint.restore(unpacked("state", tmp_path) / "private/gateway.npz", detector)
    done, resumed = detector.counts["flows"], FeatureMaker()
    for name, array in resumed.state.items():
        array[...] = detector.snapshot()[f"features.{name}"]

    kept = [
        COLUMNS.index(name) for name in load_bundle(unpacked("bundle", tmp_path)).manifest.columns
    ]
    expected = FeatureMaker()(log).conn[done:, kept]
    assert np.array_equal(resumed(log[done:]).conn[:, kept], expected)


def test_a_damaged_checkpoint_is_refused(tmp_path):
    path = unpacked("state", tmp_path) / "private/gateway.npz"
    data = path.read_bytes()
    directory = data.index(b"PK\x01\x02", len(data) - 10_000)
    for offset in (0, 6, 10, 46, 50):  # its mark, version, compression, and an array's name
        damaged = bytearray(data)
        damaged[directory + offset] ^= 0x55
        path.write_bytes(damaged)
        with pytest.raises(NidsError, match="cannot be read"):
            checkpoint.restore(path, new_detector())


@pytest.mark.parametrize("kind", ["bundle", "run"])
def test_a_model_finds_what_it_found(tmp_path, kind):
    model = unpacked(kind, tmp_path)
    if kind == "run":
        export = pytest.importorskip("nids_trainer.export.bundles")
        model = export.export_bundle(model, tmp_path / "exported").path
    then = attacks(read_notices([FROZEN / "bundle-notice.log"], Problems()))
    assert len(then) == 4
    assert attacks(scan_logs([LOG], model=model).notices) == then


def test_a_network_that_is_written_with_a_hosts_address_still_loads():
    allow = AllowList.from_settings([{"src": "10.0.0.5/24", "reason": "the lab"}])
    assert allow.covers("NIDS::Scan", ts=0, sources=["10.0.0.77"], targets=None, port=None)


def test_a_settings_file_means_what_it_meant():
    settings = load_settings(FROZEN / "nids.toml")
    assert settings.follow == (FROZEN / "logs/current/conn.log",)
    assert (settings.metrics, settings.checkpoint_seconds) == ("127.0.0.1:9100", 600)
    found = scan_logs([LOG], allow=settings.allow, local_nets=settings.local_nets).notices
    then = attacks(read_notices([FROZEN / "notice.log"], Problems()))
    assert then - attacks(found) == {("NIDS::Scan", "10.0.0.5", "10.0.0.9")}
