"""The commands, as an operator uses them."""

import contextlib
import resource
import shutil
import signal
import socket
import stat
import urllib.request

import pytest
from click.testing import CliRunner

from nids_plugin.cli import main
from nids_plugin.state.folder import Lock
from testkit import builders
from testkit.rig import attackers, json_lines, plugin, sensor_status, until


def invoke(*arguments):
    return CliRunner().invoke(main, [str(word) for word in arguments])


def add(log, flows):
    with log.open("a") as out:
        out.writelines([builders.conn_header(), *builders.conn_lines(flows)])


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "nids.toml"
    path.write_text(
        'follow = "conn.log"\nstate_dir = "state"\neve = "alerts.json"\nsensor = "gw"\n'
    )
    return path


def test_run_reports_reloads_and_drains(tmp_path, config):
    log, state = tmp_path / "conn.log", tmp_path / "state"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    add(log, builders.calm(300))
    with plugin("run", "--config", config, "--metrics", port) as run:
        until(lambda: all(sensor_status(state, half).get("flows") for half in ("ship", "serve")))
        status = invoke("status", "--config", config)
        assert status.exit_code == 0 and "300 flows" in status.output
        assert "reading conn.log" in status.output and "home networks" in status.output
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}/metrics"
        ) as page:
            metrics = page.read().decode()
        assert 'nids_flows_total{sensor="gw"} 300' in metrics and "nids_engine_info{" in metrics

        good = config.read_text()
        config.write_text("not TOML")
        run.child.send_signal(signal.SIGHUP)
        until(lambda: run.said.count("not reloaded") == 2)
        until(lambda: "not reloaded" in invoke("status", "--state-dir", state).output)
        assert invoke("status", "--state-dir", state).exit_code == 1
        config.write_text(good + '[[allow]]\nsrc = "10.0.0.6"\nreason = "our scanner"\n')
        run.child.send_signal(signal.SIGHUP)
        until(lambda: "1 allow-list" in run.said)
        until(lambda: invoke("status", "--config", config).exit_code == 0)

        for n in (6, 5):
            add(log, builders.scan(src=f"10.0.0.{n}", start=builders.START + 700 - 10 * n))
        assert run.stop() == 0
    assert attackers(tmp_path / "alerts.json") == ["10.0.0.5"]
    status = invoke("status", "--config", config)
    assert status.exit_code == 1 and "stopped" in status.output
    assert stat.S_IMODE(state.stat().st_mode) == 0o750
    assert stat.S_IMODE((state / "private").stat().st_mode) == 0o700


def test_a_state_folder_deleted_under_both_halves_loses_nothing(tmp_path, config):
    log, state, alerts = (tmp_path / name for name in ("conn.log", "state", "alerts.json"))
    add(log, builders.scan(src="10.0.0.5"))
    with plugin("serve", "--config", config) as server, plugin("ship", "--config", config) as ship:
        until(lambda: attackers(alerts))
        shutil.rmtree(state.rename(tmp_path / "deleted"))
        add(log, builders.scan(src="10.0.0.6", start=builders.START + 60))
        until(lambda: len(attackers(alerts)) == 2)
        assert ship.stop() == 0
        add(log, builders.scan(src="10.0.0.7", start=builders.START + 120))
        ship.start()
        until(lambda: len(attackers(alerts)) == 3)
        assert (ship.stop(), server.stop()) == (0, 0)
    assert attackers(alerts) == ["10.0.0.5", "10.0.0.6", "10.0.0.7"]
    assert sum("was deleted" in alert["nids"]["msg"] for alert in json_lines(alerts)) == 1
    assert sensor_status(state, "serve")["flows"] == 3000


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_that_takes_no_more_is_named_and_nothing_is_lost(tmp_path, config):
    log, state = tmp_path / "conn.log", tmp_path / "state"
    config.write_text(config.read_text() + "checkpoint_seconds = 0.5")
    add(log, builders.scan(src="10.0.0.5"))
    with plugin("run", "--config", config) as run:
        until(lambda: attackers(tmp_path / "alerts.json"))
        resource.prlimit(run.child.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        add(log, builders.scan(src="10.0.0.6", start=builders.START + 60))
        until(lambda: "outbox.sqlite" in run.said and "gw.npz" in run.said)
        assert "ERROR cannot write" in run.said and "Traceback" not in run.said
        resource.prlimit(run.child.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        until(lambda: len(attackers(tmp_path / "alerts.json")) > 1)
        assert run.stop() == 0
    assert attackers(tmp_path / "alerts.json") == ["10.0.0.5", "10.0.0.6"]
    assert sensor_status(state, "serve")["flows"] == 2000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ship"], "--follow"),
        (["run", "--once", "--follow", "."], "no log in"),
        (["ship", "--follow", "eve.json", "--eve", "eve.json"], "file of its own"),
        (["ship", "--follow", "conn.log", "--sensor", "../x"], "sensor's name"),
        (["ship", "--follow", "conn.log", "--endpoint", "tcp://127.0.0.1:1"], "needs --keys"),
        (["serve", "--endpoint", "tcp://127.0.0.1:1"], "needs --keys"),
        (["serve", "--endpoint", "ipc://@open"], "ipc://PATH or tcp"),
        (["run", "--once", "--follow", "absent.log"], "there is no"),
        (["status"], "has not run"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    result = invoke(*arguments, "--state-dir", "state")
    assert result.exit_code == 1 and cause in result.output


def test_a_state_folder_must_be_safe_and_free(tmp_path, config):
    with contextlib.closing(Lock(tmp_path / "state", "ship")):
        assert "already using" in invoke("ship", "--config", config).output
    (tmp_path / "state").chmod(0o777)
    assert "anyone could forge" in invoke("ship", "--config", config).output


def test_keys_are_private_and_never_replaced(tmp_path):
    invoke("keys", tmp_path, "north")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.key")}
    assert invoke("keys", tmp_path, "north", "south").output == f"Made {tmp_path / 'south'}\n"
    assert all(path.read_bytes() == key for path, key in before.items())
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*.key")} == {0o600}
