"""Both halves in this thread, a step at a time, over real sockets."""

import contextlib
import itertools
import shutil
import socket
from dataclasses import replace

import pytest
import zmq

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.errors import NidsError
from nids_plugin.live import follower, shipper, transport
from nids_plugin.live.keys import make_keys
from nids_plugin.live.messages import MAX_BYTES, Hello, Refused, decode, encode
from nids_plugin.live.server import Server
from nids_plugin.live.shipper import Shipper
from nids_plugin.notices import SENSOR_FAULT
from nids_plugin.settings import load_settings
from testkit import builders, other_logs
from testkit.rig import attackers, json_lines, until


class Bench:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.halves = folder, stack, []
        self.context = zmq.Context()
        stack.callback(self.context.destroy, linger=0)
        stack.callback(lambda: [half.close() for half in self.halves])
        make_keys(folder / "keys", ["north", "south"])
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.endpoint = f"tcp://127.0.0.1:{free.getsockname()[1]}"

    def settings(self, name, **more):
        own = {"state_dir": self.folder / name, "keys": self.folder / "keys" / name}
        return load_settings(**{"endpoint": self.endpoint, **own, **more})

    def serve(self):
        self.halves.append(Server(self.context, self.settings("detector")))
        return self.halves[-1]

    def ship(self, name, **more):
        files = {"follow": [self.folder / f"{name}.log"], "eve": self.folder / f"{name}.json"}
        self.halves.append(Shipper(self.context, self.settings(name, **files, **more)))
        return self.halves[-1]

    def stop(self, half):
        self.halves.remove(half)
        half.close()

    def write(self, name, flows):
        with (self.folder / f"{name}.log").open("a") as log:
            log.writelines([builders.conn_header(), *builders.conn_lines(flows)])

    def attackers(self, name):
        return attackers(self.folder / f"{name}.json")

    def faults(self, name):
        alerts = json_lines(self.folder / f"{name}.json")
        return [a["nids"]["msg"] for a in alerts if a["alert"]["signature"] == SENSOR_FAULT]

    def until(self, condition):
        def step():
            for half in self.halves:
                half.step()
            return condition()

        return until(step, pause=0)

    def drain(self, *shippers):
        for half in shippers:
            half.drain()
        self.until(lambda: all(half.drained for half in shippers))
        for half in shippers:
            self.stop(half)

    def peer(self, name):
        link = transport.connect(self.context, self.settings(name))
        return self.stack.enter_context(link)


@pytest.fixture
def bench(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Bench(tmp_path, stack)


def told(half):
    return next(iter(half.status()["sensors"].values()), {})


def test_each_sensor_gets_its_own_notices_when_traffic_stops(bench):
    server = bench.serve()
    for name, attacker in (("north", "10.0.0.5"), ("south", "10.0.0.6")):
        bench.write(name, builders.scan(src=attacker))
        bench.ship(name, sensor="whatever")  # the key decides the name
    bench.until(lambda: bench.attackers("north") and bench.attackers("south"))
    assert (bench.attackers("north"), bench.attackers("south")) == (["10.0.0.5"], ["10.0.0.6"])
    assert sorted(server.watches) == ["north", "south"]


def test_strangers_junk_and_oversized_messages_are_refused_while_a_sensor_carries_on(bench):
    server, north = bench.serve(), bench.ship("north")
    make_keys(bench.folder / "keys", ["stranger"])  # made after the server read its list
    hello = encode(Hello("south", "x", ()))
    stranger, junk, large = bench.peer("stranger"), bench.peer("south"), bench.peer("south")
    keyless = bench.stack.enter_context(bench.context.socket(zmq.DEALER))
    keyless.linger = 0
    keyless.connect(bench.endpoint)
    hung_up = bench.stack.enter_context(large.get_monitor_socket(zmq.EVENT_DISCONNECTED))
    for peer, frame in ((stranger, hello), (keyless, hello), (junk, b"junk")):
        peer.send(frame)
    large.send(hello + bytes(MAX_BYTES))
    bench.until(lambda: junk.poll(0) and hung_up.poll(0) and server.status()["refused"] >= 2)
    assert isinstance(decode(junk.recv())[0], Refused)
    bench.write("north", builders.scan())
    bench.drain(north)
    assert bench.attackers("north") == ["10.0.0.5"]
    assert list(server.watches) == ["north"]
    assert not (stranger.poll(0) or keyless.poll(0) or large.poll(0))


def test_a_key_that_is_struck_off_stops_working_at_a_reload(bench):
    server, north = bench.serve(), bench.ship("north")
    bench.until(lambda: server.watches)
    (bench.folder / "keys/detector/sensors/north.key").unlink()
    server.reload(server.model.settings)
    bench.until(lambda: "no longer listed" in north.fault)


def test_two_machines_cannot_share_a_name(bench):
    server, north = bench.serve(), bench.ship("north")
    bench.until(lambda: server.watches)
    twin = bench.ship("twin", keys=bench.folder / "keys/north")
    bench.until(lambda: "another sensor is connected as north" in twin.fault)
    assert not north.fault


def test_a_stalled_detector_leaves_the_flows_in_the_log(bench, monkeypatch):
    monkeypatch.setattr(follower, "CHUNK", 4096)
    server, north = bench.serve(), bench.ship("north")
    bench.write("north", builders.calm(3))
    bench.until(lambda: told(north)["flows"] == 3)
    bench.write("north", builders.calm(2000, seed=1))
    for _ in range(20):
        north.step()
    size = (bench.folder / "north.log").stat().st_size
    assert told(north)["lag_bytes"] > size - (shipper.WINDOW + 1) * 4096
    bench.until(lambda: told(north)["flows"] == 2003)
    assert told(server)["flows"] == 2003


def test_a_reload_applies_the_allow_list_and_keeps_open_incidents(bench):
    server, north = bench.serve(), bench.ship("north")
    bench.write("north", builders.scan(src="10.0.0.5"))
    bench.until(lambda: bench.attackers("north"))
    allow = AllowList.from_settings([{"src": "10.0.0.6", "reason": "our scanner"}])
    server.reload(replace(server.model.settings, allow=allow, local_nets=("10.0.0.0/8",)))
    north.reload(north.settings)
    again = [builders.scan(src=f"10.0.0.{n}", start=builders.START + 10 * n) for n in (5, 6, 7)]
    bench.write("north", builders.mix(*again))
    bench.drain(north)
    assert bench.attackers("north") == ["10.0.0.5", "10.0.0.7"]
    assert told(server)["muted"] > 500 and told(server)["flows"] == 4000


def test_a_model_that_does_not_load_leaves_the_old_one(bench):
    server = bench.serve()
    model = server.model
    with pytest.raises(NidsError):
        server.reload(replace(model.settings, model=str(bench.folder / "absent")))
    assert server.model is model


def test_a_reload_forgets_a_retired_sensor_but_not_its_state(bench):
    server = bench.serve()
    bench.write("north", builders.calm(30))
    bench.drain(bench.ship("north"))
    server.watches["north"].heard_at -= 3600
    server.reload(server.model.settings)
    assert not server.watches
    bench.drain(bench.ship("north"))
    assert told(server)["flows"] == 30


@pytest.mark.parametrize("loss", ["nothing", "damaged", "deleted"])
def test_a_new_server_goes_on_where_the_old_one_stopped(bench, loss):
    server = bench.serve()
    bench.write("north", builders.scan())
    bench.drain(bench.ship("north"))
    server.watches["north"].save()
    bench.drain(bench.ship("north"))
    bench.stop(server)
    if loss == "damaged":
        (bench.folder / "detector/private/north.npz").write_bytes(b"PK\x03\x04 cut short")
    elif loss == "deleted":
        shutil.rmtree(bench.folder / "detector")
    bench.write("north", builders.scan(src="10.0.0.6", start=builders.START + 60))
    bench.serve()
    bench.drain(bench.ship("north"))
    assert bench.attackers("north") == ["10.0.0.5", "10.0.0.6"]
    assert sum("host history" in text for text in bench.faults("north")) == (loss != "nothing")


def test_a_log_that_is_absent_or_has_stopped_growing_is_a_fault(bench, monkeypatch):
    bench.serve()
    north = bench.ship("north")
    bench.until(lambda: "there is no" in told(north)["fault"])
    bench.write("north", builders.calm(300, seconds=10))
    bench.until(lambda: told(north)["flows"] == 300)
    assert not told(north)["fault"]
    for limit in ("silence.FAULT_AFTER", "silence.NOTICE_AFTER", "gaps.SHORTEST_HOLE"):
        monkeypatch.setattr(f"nids_plugin.live.{limit}", 0.2)
    bench.until(lambda: "has given no flow" in told(north)["fault"])
    bench.drain(north)
    assert ["No flow has come" in text for text in bench.faults("north")] == [True]


def test_a_connection_that_is_logged_twice_counts_once_across_a_restart(bench):
    server = bench.serve()
    for _ in range(2):
        bench.write("north", builders.calm(30))
        bench.drain(bench.ship("north"))
        bench.stop(server)
        server = bench.serve()
    bench.drain(bench.ship("north"))
    assert (told(server)["flows"], told(server)["doubled"]) == (30, 30)


def test_an_outbox_that_was_emptied_while_the_shipper_was_stopped_is_reported(bench):
    bench.serve()
    bench.write("north", builders.calm(30))
    bench.drain(bench.ship("north"))
    (bench.folder / "north/private/outbox.sqlite").write_bytes(b"")
    bench.halves[0].watches["north"].heard_at -= 3600  # to it, this is another machine
    bench.drain(bench.ship("north"))
    assert ["outbox" in text for text in bench.faults("north")] == [True]


def test_events_that_keep_coming_do_not_hold_back_the_flows_verdicts(bench):
    bench.serve()
    north, lookups = bench.ship("north"), itertools.count()
    bench.write("north", builders.scan(100, seconds=0.01))

    def look_up():
        lookup = other_logs.zeek_record("dns", builders.START + next(lookups) / 1e4)
        with (bench.folder / "dns.log").open("a") as log:
            log.write(other_logs.as_json([lookup]))
        north.step()
        bench.until(lambda: north.follower.caught_up)

    bench.until(lambda: look_up() or bench.attackers("north"))
    assert told(north)["events"] > 0 and told(north)["logs"] == ["north.log", "dns.log"]
