import numpy as np
import pytest

from nids_plugin.errors import NidsError
from nids_plugin.flows import STATE
from nids_trainer.data.logs import from_flows
from nids_trainer.flow_model.__main__ import flow_dataset
from nids_trainer.flow_model.view import as_flow_log
from testkit.builders import START, calm, flows


def connections(times, **columns):
    return from_flows(flows(START + np.array(times), "10.0.0.5", "10.0.0.9", **columns))


def test_retries_are_one_flow_for_two_minutes():
    log = connections([0, 8, 24, 56, 121], state="S0", src_port=40000, src_packets=1)
    seen = as_flow_log(log)
    assert seen.measures["Total Fwd Packet"].tolist() == [4, 1]
    assert seen.measures["Flow Duration"].tolist() == [56e6, 0]


def test_a_long_connection_is_cut_and_keeps_its_packets():
    seen = as_flow_log(connections([0], duration=300, src_packets=31, dst_packets=50)).rows
    assert seen["state"].tolist() == [STATE["S1"], STATE["S1"], STATE["SF"]]
    assert (seen["src_packets"].sum(), seen["dst_packets"].sum()) == (31, 50)
    assert seen["duration"].max() <= 120


def test_the_data_set_has_the_columns_that_it_names():
    dataset = flow_dataset([from_flows(calm(300), site="office")], count=1)
    assert dataset.profile == "flow"
    assert dataset.train.features.shape[1] == len(dataset.columns)
    assert dataset.train.features[:, dataset.columns.index("Flow Duration")].any()


def test_a_labelled_flow_log_is_pointed_to_the_csv_route():
    with pytest.raises(NidsError, match="nids-plugin features"):
        flow_dataset([as_flow_log(from_flows(calm(300)))], count=1)
