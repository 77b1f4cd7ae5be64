import numpy as np
import pytest

from nids_plugin.features.maker import FeatureMaker
from nids_plugin.model.bundle import load_bundle
from nids_plugin.model.history import History
from nids_plugin.model.windows import SIDE
from nids_trainer.data import samples as sampling
from nids_trainer.data.conn import dataset_of, split
from nids_trainer.data.logs import UNKNOWN, Log, from_flows
from nids_trainer.data.simulation.attacks import ATTACKS
from nids_trainer.data.simulation.benign import BENIGN
from nids_trainer.data.simulation.draw import Draw
from nids_trainer.data.simulation.episodes import episodes
from nids_trainer.data.simulation.sensors import as_suricata
from nids_trainer.data.simulation.splice import splice
from testkit.builders import START, calm, guessing, mix, scan


@pytest.mark.parametrize("party", [*BENIGN, *(simulator.make for simulator in ATTACKS.values())])
def test_every_party_gives_flows_that_a_sensor_could_log(party):
    for seed in range(40):
        rows = party(Draw(seed))
        assert len(rows) and np.isfinite(rows["ts"]).all() and (rows["duration"] >= 0).all()
        assert (rows["src_bytes"] >= 20 * rows["src_packets"]).all()
        assert (rows["src_packets"] + rows["dst_packets"]).all()  # a sensor may lose one side


def test_the_same_seed_gives_the_same_episode():
    real = [from_flows(mix(calm(300), scan(100)))]
    one, two, other = (next(episodes(real, 1, [seed])) for seed in (1, 1, 2))
    assert np.array_equal(one.rows, two.rows) and len(other) != len(one)


def test_sites_are_split_whole():
    logs = [from_flows(calm(20), site=f"site{n // 2}") for n in range(24)]
    train, validation = ({log.site for log in part} for part in split(logs, 0))
    assert (len(train), len(validation), train & validation) == (10, 2, set())


def test_one_small_log_gives_every_family_to_train_on():
    dataset = dataset_of([from_flows(calm(200))], 0, count=6)
    assert dataset.classes == ("benign", *ATTACKS)
    assert set(dataset.train.labels) == set(range(len(dataset.classes)))


def test_the_trainer_sees_the_plugins_features_and_windows(monkeypatch):
    monkeypatch.setattr(sampling, "_FORGOTTEN", 0)
    flows = mix(calm(900, seconds=60), guessing(80, seconds=60))
    part = sampling.samples(from_flows(flows), np.random.default_rng(0), 20, ["benign", *ATTACKS])

    history = History(load_bundle("conn").manifest)
    history.add(FeatureMaker(columns=sampling.LEARNT_COLUMNS)(flows), flows.uid)
    number = {row.tobytes(): n for n, row in enumerate(history.features[: len(flows)])}
    index = history.windows(np.array([number[row.tobytes()] for row in part.rows()]))
    assert len(part) > 300 and (index[:, SIDE + 1] >= 0).any()
    assert np.array_equal(index >= 0, part.index >= 0)
    assert np.array_equal(
        history.features[index[index >= 0]], part.features[part.index[index >= 0]]
    )


def test_unknown_flows_are_context_only():
    log = from_flows(calm(300))
    log.labels[:] = UNKNOWN
    assert len(sampling.samples(log, np.random.default_rng(0), 20, ["benign"])) == 0


def test_suricata_keeps_a_retry_in_its_flow():
    twice = Log.of(mix(scan(100), scan(100, start=START + 3)).rows, "scan")
    assert as_suricata(Draw(0), twice).rows["src_packets"].tolist() == [2] * 100


def test_a_spliced_attack_comes_from_a_busy_host_at_a_busy_time():
    host = from_flows(calm(500))
    rows = splice(Draw(0), from_flows(scan(50, start=0.0)), host, 1.0).rows
    assert rows["src_lo"][0] in host.rows["src_lo"] and START <= rows["ts"][0] <= START + 600
