from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from nids_plugin.errors import NidsError
from nids_plugin.families import FAMILIES
from nids_trainer.data.conn import dataset_of
from nids_trainer.data.labels import class_of, folded, ordered
from nids_trainer.data.logs import UNKNOWN, Log, from_flows, read_labelled
from nids_trainer.data.simulation.attacks import ATTACKS
from nids_trainer.data.tables import cic
from testkit.builders import calm, mix, scan, write_conn_log


def labelled(flows, label):
    return replace(flows, label=pa.array([label] * len(flows)))


@pytest.mark.parametrize("read", [class_of, cic.class_of])
def test_what_is_no_attack(read):
    for label in ("0", "0.0", "BENIGN", " Normal ", "benign-dns", "False", "non-attack"):
        assert read(label) == "benign"
    for label in ("", "-", "-1", "unlabeled", "Unlabelled", "N/A", "Background-UDP", "no_label"):
        assert read(label) is None


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("slow_scan", "slow_scan"),
        ("ec2-abuse", "ec2-abuse"),
        ("normalizer-exploit", "normalizer-exploit"),
        ("1", "1"),
        ("Port-Scan", "scan"),
        ("DoS Slowloris", "slow_dos"),
        ("malicious", "malicious"),
        ("malicious c&c-heartbeat", "c2"),
        ("malicious c&c filedownload", "c2"),
        ("malicious partofahorizontalportscan", "scan"),
        ("malicious ddos", "flood"),
        ("malicious okiru", "okiru"),
        ("malicious from_malicious-to_malicious-command_and_control-somerat", "c2"),
        ("malicious from_malicious-to_benign-mining-xmrig", "mining-xmrig"),
    ],
)
def test_an_attacks_class_in_a_log(label, name):
    assert folded(class_of(label)) == name


def test_the_mapping_is_printed(tmp_path, capsys):
    parts = labelled(calm(30), "0"), labelled(calm(5), "unlabeled"), labelled(scan(20), "ec2-abuse")
    (log,) = read_labelled([write_conn_log(tmp_path / "conn.log", mix(*parts), labels=True)])
    assert log.classes == ("benign", "ec2-abuse")
    assert [(log.labels == label).sum() for label in (0, UNKNOWN, 1)] == [30, 5, 20]
    assert capsys.readouterr().err.splitlines() == [
        "Labels:",
        '  "0" (30 rows): benign',
        '  "ec2-abuse" (20 rows): class ec2-abuse, notice NIDS::Attack',
        '  "unlabeled" (5 rows): no label, so neither learnt nor scored',
    ]


def test_a_column_of_ids_is_no_label_column():
    with pytest.raises(NidsError, match="over 256"):
        from_flows(replace(scan(300), label=pa.array(map(str, range(300)))))


def test_joined_logs_keep_each_flows_class():
    names = ["miner", "benign", "flood", "abuse"]
    log = Log.join([Log.of(scan(1).rows, name) for name in names])
    assert [log.classes[label] for label in log.labels] == names


def test_classes_do_not_follow_the_catalogue(monkeypatch):
    monkeypatch.setitem(FAMILIES, "by_rule", replace(FAMILIES["other"], name="by_rule", number=99))
    monkeypatch.setattr("nids_trainer.data.labels.FAMILIES", dict(reversed(FAMILIES.items())))
    dataset = dataset_of([from_flows(mix(calm(200), labelled(scan(200), "miner")))], 0, count=1)
    assert dataset.classes == ordered([*ATTACKS, "miner"])
    assert (dataset.classes[1], "by_rule" in dataset.classes) == ("scan", False)
    assert np.any(dataset.train.labels == dataset.classes.index("miner"))
