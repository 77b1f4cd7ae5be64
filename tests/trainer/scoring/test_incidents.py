from dataclasses import replace

import pyarrow as pa
import pytest

from nids_plugin.api import scan_flows
from nids_plugin.model.bundle import load_bundle
from nids_trainer.data.logs import from_flows
from nids_trainer.scoring.incidents import evaluate_logs, score_result, summarise
from testkit.builders import START, calm, mix, scan, write_conn_log


def summary_of(label, change=lambda notice: notice):
    flows = replace(scan(), label=pa.array([label] * 1000))
    result = scan_flows([flows], verdicts=True)
    result = replace(result, notices=list(map(change, result.notices)))
    return summarise([score_result(from_flows(flows), result)])


@pytest.mark.parametrize(
    ("label", "named", "false", "wrong"),
    [
        ("scan", {"scan": 1}, 0, 0),
        ("flood", {"flood": 0}, 0, 1),
        ("benign", {}, 1, 0),
        ("unknown", {}, 0, 0),
    ],
)
def test_a_scan_notice_against_each_label(label, named, false, wrong):
    summary = summary_of(label)
    assert (summary["named"], len(summary["false"]), len(summary["wrong_class"])) == (
        named,
        false,
        wrong,
    )


def test_the_wrong_way_round_is_not_named():
    assert summary_of("scan", lambda n: replace(n, src=n.dst, dst=n.src))["named"] == {"scan": 0}


def test_flows_and_incidents_are_scored_together(tmp_path):
    write_conn_log(tmp_path / "conn.log", mix(calm(300), scan(start=START + 9)), labels=True)
    scores = evaluate_logs(load_bundle("conn"), [tmp_path])
    assert scores["samples"] == 1300 and scores["accuracy"] > 0.95
    assert (scores["incidents"]["named"], scores["incidents"]["benign_flows"]) == ({"scan": 1}, 300)
