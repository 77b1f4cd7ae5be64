"""zat or pandas DataFrames of a sensor's logs as flows and events."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nids_plugin import arrays
from nids_plugin.errors import NidsError
from nids_plugin.events import LOGS
from nids_plugin.flows import Flows
from nids_plugin.readers import routing, zeek
from nids_plugin.readers.columns import Columns, plain_name
from nids_plugin.readers.doubles import flow_digests
from nids_plugin.readers.event_logs import to_events
from nids_plugin.readers.merge import Merge
from nids_plugin.readers.newest_first import oldest_first

if TYPE_CHECKING:
    import pandas as pd

_UNSET = ("-", "(empty)")


def from_frame(frame: pd.DataFrame, log: str = "", *, labels: bool = False) -> Flows:
    """One flow or event for each row, in order. A bad row is an error, so that results line up.

    Without the name of its `log`, the frame's columns tell which it is.
    """
    series = {plain_name(str(name)): column for name, column in frame.items()}
    for name in filter(None, frame.index.names):  # zat makes ts the index
        series.setdefault(plain_name(str(name)), frame.index.get_level_values(name).to_series())
    source = routing.source_of(routing.zeek_sources(labels), series, log)
    if source is None:
        raise routing.not_read(log)
    # A frame made from JSON has no duration if no row had one.
    source.refuse_without([name for name in source.lacking(series) if name != "duration"])
    fields = [f for choices in source.fields.values() for f in choices if f.name in series]
    found = {field.name: _array(series[field.name], field.type) for field in fields}
    columns = Columns(found, np.arange(len(frame))).renamed(source.columns)
    if source.log in LOGS:
        flows = Flows.of_events(to_events(source.log, columns))
    else:
        flows = zeek.to_flows(columns, labels)
    if fault := min(columns.faults(), default=None):
        raise NidsError(f"row {fault[0]} of the {source.log} frame: {fault[1]}")
    return flows


class FrameStream(NamedTuple):
    batches: list[Flows]
    index: pd.Index  # of the frame of flows
    places: np.ndarray  # of each of its rows among the batches' flows


def read_frames(frames: Mapping[str, pd.DataFrame]) -> FrameStream:
    """One sensor's frames, by the names of their logs, as the stream that their files give."""
    import pandas as pd

    merged, index, flows = Merge(), pd.RangeIndex(0), None
    for log, frame in frames.items():
        batch = from_frame(frame, log)
        if batch.events is not None:
            for part in oldest_first(iter([batch])):
                merged.add((False, log), part)
        elif flows is None:
            index, flows = frame.index, batch
        else:
            raise NidsError("give one frame of flows: join several with pandas.concat")
    if flows is None:
        return FrameStream(merged.take(), index, np.zeros(0, int))

    for part in oldest_first(iter([flows])):
        merged.add((True, ""), part)
    batches = merged.take()
    # Rows may have been turned round or dropped, so each is found again by what makes it unique.
    kept = np.concatenate([np.zeros(0, np.uint64), *map(flow_digests, batches)])
    order = np.argsort(kept)
    return FrameStream(batches, index, order[np.searchsorted(kept[order], flow_digests(flows))])


def _array(series: pd.Series, expected: pa.DataType) -> pa.Array:
    """Numbers, times and intervals as float64; all else as text."""
    kind = series.dtype.kind
    if kind in "mM":
        ticks = series.to_numpy(f"{kind}8[ns]")
        whole, rest = np.divmod(ticks.view(np.int64), 10**9)  # nanoseconds do not fit a float
        return pa.array(np.where(np.isnat(ticks), np.nan, whole + rest / 1e9), from_pandas=True)
    if kind in "iuf" and expected == pa.float64():
        return pa.array(series.to_numpy(np.float64, na_value=np.nan), from_pandas=True)
    try:
        array = pa.array(series, from_pandas=True)
    except pa.ArrowException:  # mixed types, or objects such as ipaddress's
        array = pa.array(series.astype("string"), from_pandas=True)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    array = arrays.joined(array) if pa.types.is_list(array.type) else array.cast(pa.string())
    return pc.if_else(pc.is_in(array, pa.array(_UNSET)), None, array)
