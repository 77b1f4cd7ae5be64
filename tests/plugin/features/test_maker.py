import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nids_plugin.errors import NidsError
from nids_plugin.features.column import record_of, undo_log2p
from nids_plugin.features.maker import COLUMNS, DECLARED, FeatureMaker
from nids_plugin.features.own import OWN_COLUMNS, fill_own_columns
from nids_plugin.features.tables import CONTEXT_COLUMNS
from nids_plugin.flows import LOCAL, REMOTE, SERVICE, Flows, address_text
from testkit.builders import START, calm, flood, flows, guessing, mix, scan

LOG = mix(calm(600), scan(300, start=START + 40), flood(300, start=START + 90), guessing(40))
SMALL = {"dst_port": 80, "src_packets": 5, "src_bytes": 400, "dst_packets": 5, "dst_bytes": 900}


def last(log, column, **options):
    return FeatureMaker(**options)(log).conn[-1, COLUMNS.index(column)]


@given(st.lists(st.integers(0, len(LOG)), max_size=6))
def test_batches_change_nothing(cuts):
    describe, edges = FeatureMaker(), [0, *sorted(cuts), len(LOG)]
    parts = [describe(LOG[a:b]).features for a, b in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
    assert np.array_equal(np.concatenate(parts), FeatureMaker()(LOG).features)


@given(st.integers(0, 2**32), st.sampled_from([0, 1e-9, 1, 1e9, 3e12]))
def test_any_numbers_give_finite_features(seed, scale):
    rng, log = np.random.default_rng(seed), calm(60)
    for name in ("ts", "duration", "src_packets", "src_bytes", "dst_packets", "dst_bytes"):
        log.rows[name] = rng.choice([0, 1, scale], 60) * rng.random(60)
    assert np.isfinite(FeatureMaker()(log).features).all()


def test_no_address_source_port_or_date_is_a_feature():
    moved = Flows(LOG.rows.copy(), LOG.uid)
    moved.rows["src_lo"] ^= 0x0700
    moved.rows["dst_lo"] ^= 0x0700
    moved.rows["src_port"] += 17
    moved.rows["ts"] -= 2**26
    assert np.allclose(FeatureMaker()(moved).features, FeatureMaker()(LOG).features, atol=0.01)


@pytest.mark.parametrize("hosts", [("10.0.0.5", "10.0.0.9"), ("fd00::5", "fd00::9")])
def test_a_retried_port_counts_once(hosts):
    twice = mix(scan(200, *hosts), scan(200, *hosts, start=START + 3))
    assert undo_log2p(last(twice, "pair.ports_slow")) == pytest.approx(200, rel=0.01)
    assert undo_log2p(last(twice, "pair.flows_slow")) == pytest.approx(400, rel=0.01)


def test_counts_do_not_depend_on_the_order_of_rows():
    log = scan(500, seconds=300)
    shuffled = Flows(np.random.default_rng(0).permutation(log.rows), log.uid)
    for column in ("src.flows_mid", "src.ports_slow"):
        assert last(shuffled, column) == pytest.approx(last(log, column), abs=0.01)


def test_a_spoofed_flood_does_not_push_out_a_scanner():
    log = mix(flood(300_000, seconds=30), scan(300, seconds=30.1))
    assert undo_log2p(last(log, "src.ports_slow")) > 280


@pytest.mark.parametrize("field", ["ts", "duration"])
def test_one_row_dated_years_ahead_ages_nothing(field):
    log = scan(400)
    log.rows[field][200] += 3e8
    assert undo_log2p(last(log, "src.flows_slow")) == pytest.approx(400, rel=0.02)


def test_a_clock_that_is_set_back_is_followed():
    log = Flows.concat([calm(100), scan(400, start=1000.0)])
    assert undo_log2p(last(log, "src.flows_mid")) > 300


def test_a_flipped_reflection_is_turned_round():
    row = FeatureMaker()(
        flows([START], "10.0.0.80", "192.0.2.1", state="SHR", dst_packets=1, dst_bytes=1400)
    ).rows[0]
    assert (address_text(row["src_hi"], row["src_lo"]), row["src_bytes"]) == ("192.0.2.1", 1400)


def test_named_networks_win_over_the_log():
    log = flows([START], "192.0.2.1", "10.0.0.1", **SMALL)
    assert (last(log, "src_local"), last(log, "dst_local")) == (0, 1)
    assert last(log, "src_local", local_nets=["192.0.2.0/24"]) == 1
    log.rows["src_local"] = REMOTE
    assert last(log, "src_local", local_nets=["192.0.2.0/24"]) == 1
    log.rows["src_local"] = LOCAL
    assert last(log, "src_local") == 1


def test_the_same_address_on_two_vlans_is_two_hosts():
    first, second = scan(100), scan(100, start=START + 3)
    second.rows["vlan"] = 20
    assert undo_log2p(last(mix(first, second), "src.flows_slow")) == pytest.approx(100, rel=0.01)


def test_a_service_is_known_by_the_protocol_that_the_sensor_saw():
    log = flows([START], "10.0.0.5", "10.0.0.9", **{**SMALL, "dst_port": 40022})
    assert last(log, "login_service") == 0
    log.rows["service"] = SERVICE["ssh"]
    assert (last(log, "login_service"), last(log, "login_port")) == (1, 0)


def test_a_row_for_each_packet_is_one_flow():
    packets = flows(
        START + np.arange(500) / 100, "10.0.0.5", "192.0.2.1", state="OTH", src_port=50000,
        dst_port=443, dst_packets=1, dst_bytes=1420,
    )  # fmt: skip
    assert undo_log2p(last(packets, "dst.flows_mid")) == 1


def test_a_missing_column_is_named():
    with pytest.raises(NidsError, match="Flow IAT Mean"):
        FeatureMaker(columns=["duration", "Flow IAT Mean"])(LOG)


def test_every_declared_column_is_written_and_has_a_meaning():
    described = FeatureMaker()(LOG)
    own = np.full(len(LOG), np.nan, record_of(column.name for column in OWN_COLUMNS))
    fill_own_columns(described.rows, described.facts, own)
    assert [name for name in own.dtype.names if np.isnan(own[name]).any()] == []
    # A statistic that nothing writes stays 0.
    replies = flows([START + 700], "10.0.1.1", "192.0.2.1", proto=17, dst_port=53, dst_packets=1)
    conn = FeatureMaker()(mix(LOG, replies)).conn
    assert [c.name for c in CONTEXT_COLUMNS if not conn[:, COLUMNS.index(c.name)].any()] == []
    assert all(column.meaning for column in DECLARED.values())
