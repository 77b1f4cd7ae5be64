import json
from dataclasses import asdict, replace

import numpy as np

from nids_plugin.api import scan_logs
from nids_trainer.data import conn
from testkit.builders import START, calm, flows, mix, write_conn_log
from tests.trainer.made_up import TINY
from tests.trainer.test_cli import nids_train


def mining(host):
    sizes = {"src_packets": 9000, "dst_packets": 9000, "src_bytes": 9e6, "dst_bytes": 9e8}
    times = START + 2 * np.arange(300)
    return flows(times, f"10.0.3.{host}", "203.0.113.9", "EC2-abuse", dst_port=3333, **sizes)


def test_a_users_class_keeps_its_name_from_fit_to_the_notice(tmp_path, monkeypatch):
    monkeypatch.setattr(conn, "conn_dataset", lambda paths, seed: _few_episodes(paths))
    log = mix(calm(1000), *map(mining, range(1, 5)))
    log = write_conn_log(tmp_path / "conn.log", log, labels=True)
    quick = replace(TINY, members=("forest",), architecture="cnn-cnn", epoch_samples=6400)
    (tmp_path / "quick.json").write_text(json.dumps(asdict(quick)))

    said = nids_train("fit", log, "--recipe", tmp_path / "quick.json", "--out", tmp_path / "run")
    assert "class ec2-abuse, notice NIDS::Attack" in said.stderr
    nids_train("export", tmp_path / "run", "--out", tmp_path / "model", "--engine", "onnx")

    new = write_conn_log(tmp_path / "new.log", mining(9), labels=True)
    scores = json.loads(nids_train("evaluate", tmp_path / "model", new, "--json").stdout)
    assert scores["classes"]["ec2-abuse"]["recall"] > 0.9
    assert scores["incidents"]["named"] == {"ec2-abuse": 1}
    notice = scan_logs([new], model=tmp_path / "model").notices[0]
    assert notice.note == "NIDS::Attack" and "ec2-abuse" in notice.msg


def _few_episodes(paths):
    return conn.dataset_of(conn.read_labelled(paths), 0, count=2)
