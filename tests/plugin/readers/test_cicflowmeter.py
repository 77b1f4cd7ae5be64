from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nids_plugin.flows import CONN_STATES, ROW, TCP
from nids_plugin.model.bundle import Manifest
from nids_plugin.model.fitness import refusal
from nids_plugin.readers import cicflowmeter, read_logs
from tests.flow_log import sample


@pytest.fixture(scope="module")
def flows():
    (batch,) = read_logs([sample.LOG])
    return batch


@pytest.fixture(scope="module")
def table(flows):
    return pd.DataFrame(cicflowmeter.table(flows))


def test_a_web_request_has_the_values_worked_out_by_hand(table):
    # A handshake, 300 bytes, an ACK, five times 1,400 bytes, an ACK and a close, 10 ms apart.
    expected = {
        "Src IP": sample.HOST,
        "Dst Port": 443,
        "Timestamp": "2023-11-14 22:13:20.000000",
        "Flow Duration": 130_000,
        "Total Fwd Packet": 6,
        "Total Bwd packets": 8,
        "Total Length of Bwd Packet": 7000,
        "Fwd Packet Length Std": np.std([0, 0, 300, 0, 0, 0], ddof=1),
        "Flow IAT Mean": 10_000,
        "Flow IAT Std": 0,
        "Fwd IAT Max": 70_000,
        "ACK Flag Count": 13,
        "Bwd PSH Flags": 5,
        "Bwd Header Length": 160,
        "Bwd Packet/Bulk Avg": 5,
        "Bwd Bulk Rate Avg": 175_000,
        "Subflow Bwd Bytes": 500,
        "Fwd Act Data Pkts": 1,
        "ICMP Type": -1,
    }
    assert table.iloc[0][list(expected)].to_dict() == pytest.approx(expected)


def test_ipv6_differs_only_in_its_addresses_and_ip_bytes(flows, table):
    columns = list(cicflowmeter.COLUMNS)
    assert table.iloc[1][columns].tolist() == table.iloc[0][columns].tolist()
    assert table["Dst IP"][1] == "2001:db8::7"
    assert flows.rows["src_bytes"][:2].tolist() == [300 + 6 * 40, 300 + 6 * 60]


def test_idle_and_active_periods(table):
    retried = table.iloc[3]  # SYNs after 0, 1, 7 and 19 s
    assert retried[["Idle Min", "Idle Max", "Active Mean"]].tolist() == [6e6, 12e6, 1e6]


def test_rows_keep_zeeks_direction_and_columns_cicflowmeters(flows, table):
    row = flows.rows[4]
    assert (row["dst_port"], row["src_bytes"], row["dst_bytes"]) == (53, 58, 128)
    assert table.iloc[4][["Src Port", "Total Length of Fwd Packet"]].tolist() == [53, 100]


def test_states_are_zeeks(flows):
    states = [CONN_STATES[state] for state in flows.rows["state"]]
    assert states == ["SF", "SF", "REJ", "S0", "SF", "OTH"]


def complete(sums):
    rows = np.zeros(1, ROW)
    rows["proto"] = TCP
    return rows, cicflowmeter.complete(
        rows, {n: np.array([sums.get(n, 0)]) for n in cicflowmeter.SUMS}
    )


@given(st.integers(0, 4_000_000), st.lists(st.integers(0, 3), min_size=2, max_size=29))
def test_the_spread_of_nearly_equal_gaps_is_exact(period, jitter):
    gaps = period + np.array(jitter)
    sums = {"fwd.packets": len(gaps) + 1, "fwd.last": gaps.sum(), "gap_squares": gaps @ gaps}
    assert complete(sums)[1]["Flow IAT Std"][0] == pytest.approx(np.std(jitter, ddof=1))


@given(st.dictionaries(st.sampled_from(cicflowmeter.SUMS), st.integers(-(2**63), 2**63 - 1)))
def test_any_sums_give_finite_measures_and_a_sound_row(sums):
    rows, measures = complete(sums)
    assert np.isfinite(np.array(list(measures.values()), np.float32)).all()
    assert all(rows[name] >= 0 for name in ("duration", "src_packets", "src_bytes", "dst_bytes"))


def manifest(kind, *columns):
    ones = (1.0,) * len(columns)
    return Manifest("flow", columns, ones, ones, ("benign", "scan"), source_kind=kind)


def test_a_model_of_the_original_csvs_may_use_only_columns_that_kept_their_meaning():
    fit = manifest("cic-original", *cicflowmeter.SAME_IN_ORIGINAL)
    assert refusal(fit) is None
    unfit = manifest("cic-original", "Flow Duration", "SYN Flag Count")
    assert "another meaning to SYN Flag Count;" in refusal(unfit)
    assert refusal(replace(unfit, source_kind="cic-corrected")) is None


def test_models_that_no_sensor_can_feed_are_refused():
    assert "NSL-KDD" in refusal(manifest("nsl-kdd", "duration"))
    hindsight = manifest("cic-corrected", "Total TCP Flow Time")
    assert "have not ended" in refusal(hindsight)
