"""A zat or pandas DataFrame of conn.log rows as flows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.readers import zeek
from nids_plugin.readers.columns import Columns, plain_name

if TYPE_CHECKING:
    import pandas as pd


def from_frame(frame: pd.DataFrame, *, labels: bool = False) -> Flows:
    """One flow for each row, in order. A bad row is an error, so that results line up."""
    series = {plain_name(str(name)): column for name, column in frame.items()}
    for name in filter(None, frame.index.names):  # zat makes ts the index
        series.setdefault(plain_name(str(name)), frame.index.get_level_values(name).to_series())
    # A frame made from JSON has no duration if no row had one.
    needed = [name for name in zeek.required(series, labels) if name != "duration"]
    zeek.require(series, needed)
    wanted = zeek.NUMBERS + zeek.TEXTS + zeek.FLAGS + zeek.LABELS + zeek.measure_fields(series)
    found = {name: _array(series[name], name in zeek.FLAGS) for name in wanted if name in series}
    columns = Columns(found, np.arange(len(frame)))
    flows = zeek.to_flows(columns, labels)
    if fault := min(columns.faults(), default=None):
        raise NidsError(f"row {fault[0]} of the frame: {fault[1]}")
    return flows


def _array(series: pd.Series, flag: bool) -> pa.Array:
    """Numbers, times and intervals as float64; all else as text."""
    kind = series.dtype.kind
    if kind in "mM":
        ticks = series.to_numpy(f"{kind}8[ns]")
        whole, rest = np.divmod(ticks.view(np.int64), 10**9)  # nanoseconds do not fit a float
        return pa.array(np.where(np.isnat(ticks), np.nan, whole + rest / 1e9), from_pandas=True)
    if kind in "iuf" and not flag:
        return pa.array(series.to_numpy(np.float64, na_value=np.nan), from_pandas=True)
    try:
        array = pa.array(series, from_pandas=True).cast(pa.string())
    except pa.ArrowException:  # mixed types, or objects such as ipaddress's
        array = pa.array(series.astype("string"), from_pandas=True).cast(pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
