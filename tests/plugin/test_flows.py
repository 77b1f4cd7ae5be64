import numpy as np
import pytest

from nids_plugin import arrays
from nids_plugin.events import EVENT, Events
from nids_plugin.flows import ROW, Flows


def stream(flow_times, event_times):
    flows, events = np.zeros(len(flow_times), ROW), np.zeros(len(event_times), EVENT)
    flows["ts"], events["ts"] = flow_times, event_times
    names = arrays.strings([str(ts) for ts in event_times])
    return Flows(flows, arrays.blanks(len(flows))).with_events(Events.of(events, name=names))


def test_a_row_keeps_its_size():
    assert ROW.itemsize == 80


@pytest.mark.parametrize("cut", range(5))
@pytest.mark.parametrize("flow_times", [[], [10, 20, 30]])
def test_cutting_and_joining_keeps_each_event_in_its_place(flow_times, cut):
    whole = stream(flow_times, [35, 5, 20, 25])
    again = Flows.concat([whole[:cut], whole[cut:]])
    assert again.events.name.to_pylist() == ["5", "20", "25", "35"]
    assert again.events.rows["position"].tolist() == ([0, 1, 2, 3] if flow_times else [0] * 4)


def test_a_batch_of_events_alone_joins_one_with_measures():
    flows = Flows(np.zeros(2, ROW), arrays.blanks(2), {"Flow Duration": np.ones(2)})
    joined = Flows.concat([stream([], [1]), flows, stream([], [2])])
    assert joined.profile == "flow"
    assert joined.events.rows["position"].tolist() == [0, 2]
