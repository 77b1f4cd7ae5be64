"""A real scheduler and real worker processes, on loopback."""

import functools
import os
import signal
import socket
from pathlib import Path

import pytest
from click.testing import CliRunner

from nids_plugin import api
from nids_plugin.cli import main
from nids_plugin.errors import NidsError
from nids_plugin.readers import read_logs
from testkit import builders

distributed = pytest.importorskip("distributed")
cluster = pytest.importorskip("nids_plugin.cluster")


@pytest.fixture(scope="module")
def sensors(tmp_path_factory):
    root = tmp_path_factory.mktemp("archive")
    attacks = {"north": builders.scan, "south": builders.flood, "east": builders.scan}
    for name, attack in attacks.items():
        (root / name).mkdir()
        for hour in range(2):
            start = builders.START + 3600 * hour
            log = builders.mix(builders.calm(500, hour, start), attack(2000, start=start + 300))
            builders.write_conn_log(root / name / f"conn.{hour}.log", log)
    return {name: [str(root / name)] for name in attacks}


def scan_command(*arguments):
    return CliRunner().invoke(main, ["scan", *arguments])


def scan_or_die(mark, name, paths):
    """The first worker to get half-way through the south sensor is killed."""

    def batches():
        for number, flows in enumerate(read_logs(paths)):
            if name == "south" and number == 1 and not Path(mark).exists():
                Path(mark).write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            yield flows

    return os.getpid(), api.scan_flows(batches(), sensor=name).notices


def test_a_local_cluster_writes_the_same_log_as_one_process(sensors):
    folders = [paths[0] for paths in sensors.values()]
    alone, shared = scan_command(*folders), scan_command(*folders, "--workers", "2")
    assert shared.exit_code == 0, shared.output
    assert shared.stdout == alone.stdout
    assert all(f"\t{name}\t" in shared.stdout for name in sensors)


def test_a_worker_killed_part_way_loses_nothing(sensors, tmp_path):
    mark = tmp_path / "killed"
    expected = [api.scan_logs(paths, sensor=name).notices for name, paths in sensors.items()]
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as running:
        scan = functools.partial(scan_or_die, mark)
        results = cluster.scan_sensors(sensors, scan, scheduler=running.scheduler_address)
    assert all(expected) and [notices for _, notices in results] == expected
    assert int(mark.read_text()) not in (os.getpid(), results[1][0])


def test_a_scheduler_that_does_not_answer(sensors, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(NidsError, match="cannot reach a Dask scheduler"):
            cluster.scan_sensors(sensors, print, scheduler=address)


def test_a_scheduler_without_workers(sensors, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.2)
    idle = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with idle, pytest.raises(NidsError, match="has no workers"):
        cluster.scan_sensors(sensors, print, scheduler=idle.scheduler_address)


def test_stdin_cannot_be_shared():
    result = scan_command("-", "--workers", "2")
    assert result.exit_code == 1 and "cannot read stdin" in result.output
