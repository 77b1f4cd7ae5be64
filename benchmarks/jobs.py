"""The pieces that `benchmarks.speed` runs, each in its own process. The last line printed is JSON.

Imports are inside the jobs, so that none is charged for another's.
"""

import json
import statistics
import sys
import time
from pathlib import Path

BATCH_SIZES = (1, 32, 256, 4096)


def write(folder, kind, form, rows):
    from testkit.logs import write_log

    return str(write_log(Path(folder), kind, form, int(rows)))


def write_real(folder, data, name, rows):
    from benchmarks.real_logs import write_log

    return str(write_log(Path(folder), Path(data), name, int(rows)))


def write_notices(path, count):
    """Every notice is an incident of its own, which is the most work for the report."""
    from dataclasses import replace

    from testkit import notices as samples

    notices = [
        replace(samples.SCAN, ts=1e9 + 60 * n, src=f"10.0.{n >> 8}.{n & 255}", incident=f"{n:08x}")
        for n in range(int(count))
    ]
    return str(samples.write(Path(path), notices))


def zat(log):
    from zat.zeek_log_reader import ZeekLogReader

    return sum(1 for _ in ZeekLogReader(log).readrows())


def read(log):
    from nids_plugin.readers import read_logs

    return sum(map(len, read_logs(log)))


def plain(log, model):
    from benchmarks.plain_stack import flows_per_second

    return flows_per_second(log, model)


def api(log, model):
    """Seconds for `detect` on a frame that zat has already read."""
    from zat.log_to_dataframe import LogToDataFrame

    from nids_plugin.api import detect

    frame = LogToDataFrame().create_dataframe(log)
    detect(frame[:1000], model=model)
    return _median_seconds(lambda: detect(frame, model=model))


def engines(model):
    """For each engine that runs here and each batch size: seconds for stage 1 and for stage 2."""
    import numpy as np

    from nids_plugin.model.bundle import load_bundle
    from nids_plugin.model.engines.choice import open_engine

    bundle = load_bundle(model)
    onnx, best = open_engine(bundle, "onnx"), open_engine(bundle)
    found = []
    for engine in [onnx, best] if best.name.startswith("TensorRT") else [onnx]:
        for size in BATCH_SIZES:
            found.append([engine.name, size])
            for stage in ("stage1", "stage2"):
                probes = bundle.probe_inputs(stage)
                inputs = {k: np.resize(v, (size, *v.shape[1:])) for k, v in probes.items()}
                run = getattr(engine, stage)
                run(**inputs)
                found[-1].append(_median_seconds(lambda: run(**inputs)))  # noqa: B023
    return found


def _median_seconds(work, at_least=0.5):
    times, began = [], time.perf_counter()
    while not times or time.perf_counter() - began < at_least:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
