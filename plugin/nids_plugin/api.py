"""Stored traffic to notices: from a DataFrame, from log files or from flow tables."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nids_plugin.detector import Detector
from nids_plugin.detector.allowlist import AllowList
from nids_plugin.detector.lead import Lead
from nids_plugin.events import LOGS
from nids_plugin.flows import Flows
from nids_plugin.model.bundle import Bundle, load_bundle
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.engines.choice import open_engine
from nids_plugin.notices import Notice
from nids_plugin.output.coverage import Coverage
from nids_plugin.readers import Problems, merge, read_logs
from nids_plugin.readers.frames import read_frames

if TYPE_CHECKING:
    import pandas as pd

Model = Bundle | str | Path | None  # None: the shipped model for the kind of log

_MOST_EVENTS_BEFORE_A_FLOW = 200_000  # after which the log is taken to have none


@dataclass(frozen=True)
class ScanResult:
    notices: list[Notice]  # by time
    counts: dict[str, int]
    engine: str
    verdicts: pd.DataFrame | None = None  # a row for each flow, if they were asked for
    coverage: Coverage | None = None
    home_networks: Sequence[str] = ()  # those that were worked out from the traffic
    logs: dict[str, int] = field(default_factory=dict)  # the flows or events that each log gave
    leads: Sequence[Lead] = ()  # for `hunt`, if they were asked for


def detect(
    frame: pd.DataFrame | Mapping[str, pd.DataFrame] | None = None, **options: Any
) -> ScanResult:
    """Judge a conn.log or flow.log that zat or pandas has read, with any of the other logs.

    Give those by name, as in `detect(conn, dns=dns)`, or give all in one dict. Other options are
    as for `scan_flows`. The verdicts have the index of the frame of flows, and the columns label,
    confidence and incident. A row that is there twice counts once, and has its verdict twice.
    """
    frames = dict(frame) if isinstance(frame, Mapping) else {"": frame}
    frames.update({log: options.pop(log) for log in LOGS if log in options})
    stream = read_frames({log: frame for log, frame in frames.items() if frame is not None})
    result = scan_flows(stream.batches, verdicts=True, **options)
    assert result.verdicts is not None
    verdicts = result.verdicts.iloc[stream.places].set_axis(stream.index)
    return replace(result, verdicts=verdicts)


def scan_logs(
    paths: Sequence[str | Path],
    *,
    model: Model = None,
    problems: Problems | None = None,
    progress: Callable[[int], Any] | None = None,
    **options: Any,
) -> ScanResult:
    """Judge one sensor's files and folders. Other options are as for `scan_flows`."""
    bundle = load_bundle(model) if isinstance(model, str | Path) else model
    profile = bundle.manifest.profile if bundle else "conn"
    batches = read_logs(paths, problems, profile=profile, progress=progress)
    return scan_flows(_read_ahead(batches), model=bundle, **options)


def scan_flows(
    batches: Iterable[Flows],
    *,
    model: Model = None,
    engine: str | Engine = "auto",
    local_nets: Sequence[str] = (),
    allow: AllowList | None = None,
    sensor: str | None = None,
    verdicts: bool = False,
    thorough: bool = False,
    leads: bool = False,
) -> ScanResult:
    """Judge one sensor's flows, from the first to the last."""
    logs: Counter[str] = Counter()
    batches = _counting(batches, logs)
    first, profile = _up_to_a_flow(batches) if model is None else ([], "conn")
    model = model or profile
    bundle = model if isinstance(model, Bundle) else load_bundle(model)
    opened = open_engine(bundle, engine) if isinstance(engine, str) else engine
    detector = Detector(
        bundle, opened, local_nets=local_nets, allow=allow, sensor=sensor,
        hindsight=True, trace=verdicts, thorough=thorough,
    )  # fmt: skip
    notices: list[Notice] = []
    ends: list[Flows] = []  # the first batch and the latest
    for flows in filter(merge.items, itertools.chain(first, batches)):
        notices += detector.feed(flows)
        ends[1:] = [flows]
    notices = sorted(notices + detector.finish(), key=lambda n: (n.ts, n.incident, n.repeat))
    table = _verdict_table(detector, bundle) if verdicts else None
    home = (*local_nets, *detector.home_networks)
    coverage = Coverage(sensor, int(detector.counts["flows"]), home=home)
    if ends:
        began, ended = merge.clock(ends[0])[0], merge.clock(ends[-1])[-1]
        coverage = replace(coverage, first=round(float(began), 6), last=round(float(ended), 6))
    found = [replace(lead, sensor=sensor) for lead in detector.leads()] if leads else []
    return ScanResult(
        notices,
        detector.counts,
        opened.name,
        table,
        coverage,
        detector.home_networks,
        dict(logs),
        leads=found,
    )


def _counting(batches: Iterable[Flows], logs: Counter[str]) -> Iterator[Flows]:
    for batch in batches:
        logs += {batch.profile: int(np.count_nonzero(batch.rows["update"] == 0))}
        if batch.events:
            logs += dict(zip(LOGS, np.bincount(batch.events.rows["log"]).tolist(), strict=False))
        yield batch


def _up_to_a_flow(batches: Iterator[Flows]) -> tuple[list[Flows], str]:
    """The first batches, and the profile of their flows. Events may come before any flow."""
    first, events = [], 0
    for batch in batches:
        first.append(batch)
        events += len(batch.events or ())
        if len(batch) or events > _MOST_EVENTS_BEFORE_A_FLOW:
            break
    return first, first[-1].profile if first else "conn"


def _verdict_table(detector: Detector, bundle: Bundle) -> pd.DataFrame:
    import pandas as pd

    verdicts, ids = detector.verdicts()
    # Incidents that were joined have one id. Serial numbers start at 1.
    places, names = pd.factorize(np.array(list(ids.values()), object))
    codes = {"label": verdicts["label"], "incident": np.append(-1, places)[verdicts["incident"]]}
    return pd.DataFrame(
        {
            "label": pd.Categorical.from_codes(codes["label"], list(bundle.manifest.classes)),
            "confidence": np.where(codes["label"] > 0, verdicts["confidence"], np.nan),
            "incident": pd.Categorical.from_codes(codes["incident"], list(names)),
        }
    )


def _read_ahead(batches: Iterator[Flows]) -> Iterator[Flows]:
    """Decode the next batch on another core while this one is judged."""
    with ThreadPoolExecutor(1) as reader:
        coming = [reader.submit(next, batches, None) for _ in range(2)]
        while (flows := coming.pop(0).result()) is not None:
            coming.append(reader.submit(next, batches, None))
            yield flows
