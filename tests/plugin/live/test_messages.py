import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nids_plugin.arrays import strings
from nids_plugin.errors import NidsError
from nids_plugin.events import EVENT, Events
from nids_plugin.flows import Flows
from nids_plugin.live.messages import (
    MAX_BYTES,
    VERSION,
    Ack,
    Batch,
    Ping,
    Restart,
    Tick,
    decode,
    encode,
)
from nids_plugin.notices import Notice
from testkit.builders import calm

NOTICE = Notice(1.5, "NIDS::Scan", "probed", src="10.0.0.5", p=22, uids=("C1", "C2"), incident="a")


def batch(flows):
    return encode(Batch(1, 0, "{}"), flows)


def ack(*notices):
    return encode(Ack(1, "", "", "onnx", list(notices)))


def test_part_of_a_batch_arrives_unchanged():
    flows = replace(calm(50), measures={"Flow IAT Mean": np.arange(50.0)})[7:31]
    _, arrived = decode(batch(flows))
    assert (arrived.rows == flows.rows).all()
    assert arrived.uid == flows.uid
    assert arrived.measures["Flow IAT Mean"].tolist() == list(range(7, 31))


def with_events(flows):
    rows = np.zeros(3, EVENT)
    rows["ts"] = flows.rows["ts"][:3]
    return flows.with_events(Events.of(rows, name=strings(["a.example", "", "é" * 100])))


@pytest.mark.parametrize(
    "flows", [with_events(calm(6)), Flows.of_events(with_events(calm(6)).events)]
)
def test_events_arrive_unchanged(flows):
    _, arrived = decode(batch(flows))
    assert len(arrived) == len(flows) and (arrived.events.rows == flows.events.rows).all()
    assert arrived.events.texts == flows.events.texts


@pytest.mark.parametrize(
    ("column", "value"), [("log", 99), ("outcome", 3), ("ts", np.nan), ("position", 7)]
)
def test_events_that_no_reader_gives_are_refused(column, value):
    flows = with_events(calm(6))
    flows.events.rows[column][2] = value
    with pytest.raises(NidsError, match=f"{column} is out of range"):
        decode(batch(flows))


def test_an_overlong_text_is_refused():
    events = Events.of(np.zeros(1, EVENT), name=strings(["x" * 256]))
    with pytest.raises(NidsError, match="too long"):
        decode(batch(Flows.of_events(events)))


def test_a_notice_arrives_unchanged():
    assert decode(ack(NOTICE))[0].notices == [NOTICE]


@pytest.mark.parametrize(("column", "value"), [("state", 200), ("src_local", 9), ("ts", np.nan)])
def test_values_that_no_reader_gives_are_refused(column, value):
    flows = calm(6)
    flows.rows[column][3] = value
    with pytest.raises(NidsError, match=f"{column} is out of range"):
        decode(batch(flows))


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (b"", "not a message"),
        (b"GET / HTTP/1.1\r\n\r\n", "not a message"),
        (struct.pack("<4sII", b"NIDS", 1, 2) + b"{}", "version 1"),
        (struct.pack("<4sII", b"NIDS", VERSION, 10**5) + b'{"x":' + b"[" * 10**5, "damaged"),
        (encode(Tick(1, 0, "", -1.0)), "idle"),
        (encode(Ping(True, 0)), "number"),
        (ack(replace(NOTICE, p=70000)), r"\.p`"),
        (ack(replace(NOTICE, ts=1e300)), r"\.ts`"),
        (ack(NOTICE).replace(b"probed", rb"\ud800"), "damaged"),
        (encode(Batch(1, 0, "{}")), "without flows"),
        (batch(calm(6))[:-1], "size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_junk_is_refused_with_its_cause(frame, cause):
    with pytest.raises(NidsError, match=cause):
        decode(frame)


def test_a_garbled_amount_does_not_stop_its_batch():
    flows = calm(6)
    flows.rows["dst_bytes"][3] = -1
    assert decode(batch(flows))[1].rows["dst_bytes"][3] == 0


def test_an_oversized_frame_is_refused():
    with pytest.raises(NidsError):
        decode(encode(Restart()) + bytes(MAX_BYTES))


FRAMES = (batch(with_events(calm(3))), ack(NOTICE))


@settings(max_examples=300)
@given(st.sampled_from(FRAMES), st.integers(0, 900), st.binary(min_size=1, max_size=4))
def test_a_damaged_frame_is_refused_or_usable(frame, at, damage):
    try:
        _, flows = decode(frame[:at] + damage + frame[at + len(damage) :])
    except NidsError:
        return
    assert flows is None or len(flows.uid.to_pylist()) == len(flows)
