"""flow-log.zeek in real Zeek: a capture in, CICFlowMeter's columns out."""

import random
import shutil

import numpy as np
import pandas as pd
import pytest

from benchmarks import flow_agreement
from nids_plugin.flows import CONN_STATES
from nids_plugin.readers import cicflowmeter, read_logs
from nids_trainer.flow_model.captures import SCRIPT, capture_flows
from testkit import captures
from testkit.captures import ACK, PSH, RST, START, SYN, session, tcp, udp, write_pcap
from tests.flow_log import sample

pytestmark = pytest.mark.skipif(not shutil.which("zeek"), reason="needs Zeek")

CLIENT, SERVER = ("192.168.1.5", 40000), ("198.51.100.7", 443)


@pytest.fixture
def measure(tmp_path):
    def run(packets, *options):
        flows = capture_flows(write_pcap(tmp_path / "in.pcap", packets), *options)
        states = [CONN_STATES[state] for state in flows.rows["state"]]
        return pd.DataFrame(cicflowmeter.table(flows) | {"uid": flows.uid, "state": states})

    return run


@pytest.mark.parametrize("options", [(), ("LogAscii::use_json=T",)])
def test_the_sample_log_is_what_the_script_writes(tmp_path, options):
    flows = capture_flows(write_pcap(tmp_path / "in.pcap", sample.packets()), *options)
    (stored,) = read_logs([sample.LOG])
    got, expected = (pd.DataFrame(cicflowmeter.table(f)) for f in (flows, stored))
    pd.testing.assert_frame_equal(got, expected)
    assert flows.rows.tolist() == stored.rows.tolist()


def test_the_way_for_zeek_7_0_gives_the_same_rows(measure, tmp_path, monkeypatch):
    packets = sample.packets()
    expected = measure(packets)
    script = SCRIPT.read_text()
    forced = script.replace("@ifndef ( get_current_packet_ts )", "@if ( T )")
    assert forced != script
    (tmp_path / "forced.zeek").write_text(forced)
    monkeypatch.setattr("nids_trainer.flow_model.captures.SCRIPT", tmp_path / "forced.zeek")
    pd.testing.assert_frame_equal(measure(packets), expected, check_exact=True)


def test_statistics_equal_those_of_the_packets_themselves(measure):
    rng, packets, truth = random.Random(1), [], []
    for port in range(50000, 50030):
        times = np.cumsum([rng.choice([1, 900, 10**6]) * rng.randint(1, 7) for _ in range(16)])
        forward = np.array([True] * 3 + [False] * 3 + [rng.random() < 0.5 for _ in range(10)])
        sizes = np.array([rng.choice([0, rng.randint(1, 1400)]) for _ in times])
        ends = [(SERVER, ("192.168.1.5", port)), (("192.168.1.5", port), SERVER)]
        for at, way, size in zip(times, forward.tolist(), sizes, strict=True):
            packets.append((START + at / 1e6, udp(*ends[way], bytes(size))))
        series = {"Flow IAT": np.diff(times), "Packet Length": sizes}
        series["Idle"] = np.diff(times)[np.diff(times) > 5e6]
        for name, side in (("Fwd", forward), ("Bwd", ~forward)):
            series |= {f"{name} IAT": np.diff(times[side]), f"{name} Packet Length": sizes[side]}
        truth.append(
            {
                f"{name} {stat}": pd.Series(values).agg(stat.lower())
                for name, values in series.items()
                for stat in ("Mean", "Std", "Min", "Max")
            }
        )
    expected = pd.DataFrame(truth).fillna(0)
    got = measure(packets).sort_values("Src Port")[expected.columns]
    np.testing.assert_allclose(got, expected, rtol=1e-9)


def test_a_long_connection_is_cut_and_keeps_its_direction_and_uid(measure):
    opening = session(START, CLIENT, SERVER, [])[:3]
    pushes = [
        (START + t, tcp(SERVER, CLIENT, PSH | ACK, t, 1001, b"x")) for t in range(25, 300, 25)
    ]
    rows = measure(opening + pushes)
    assert rows["Total Bwd packets"].tolist() == [5, 5, 2]
    assert set(rows["Src IP"]) == {CLIENT[0]} and rows["uid"].nunique() == 1
    assert rows["Total TCP Flow Time"].tolist() == [100e6, 225e6, 275e6]
    assert set(rows["state"]) == {"S1"}


def test_retries_stay_in_one_flow_though_zeek_ends_the_connection(measure):
    rows = measure([(START + t, tcp(CLIENT, SERVER, SYN)) for t in (0, 8, 24, 56, 121)])
    assert rows["SYN Flag Count"].tolist() == [4, 1]


def test_a_syn_after_a_close_or_a_reset_starts_a_flow(measure):
    refused = [(START + 5, tcp(CLIENT, SERVER, SYN)), (START + 5.1, tcp(SERVER, CLIENT, RST | ACK))]
    rows = measure(session(START, CLIENT, SERVER) + refused + session(START + 9, CLIENT, SERVER))
    assert rows["state"].tolist() == ["SF", "REJ", "SF"]


def test_past_the_limit_flows_are_written_early_and_no_packet_is_lost(measure):
    packets = captures.ordinary(40, seconds=1)
    rows = measure(packets, "FlowLog::max_flows=5")
    assert len(rows) > 40
    assert (rows["Total Fwd Packet"] + rows["Total Bwd packets"]).sum() == len(packets)


def test_public_captures_agree_with_cicflowmeter(public_data):
    references = sorted(public_data.glob("pcaps/*.cicflowmeter.csv.xz"))
    assert references
    for csv in references:
        assert (flow_agreement.compare(csv).mean() >= 0.99).sum() >= 70, csv.name


def test_the_original_packets_give_the_data_sets_own_rows(public_data):
    flows = capture_flows(public_data / "pcaps/cicids2017-sql-injection.pcap.xz")
    ours = pd.DataFrame(cicflowmeter.table(flows))
    published = pd.read_csv(public_data / "cicids2017/corrected-sample.csv.xz")
    published = published[published["Timestamp"].isin(ours["Timestamp"])]
    assert len(ours) == len(published) == 9
    assert flow_agreement.agreement(ours, published).all(axis=None)
