"""Scans many sensors on a Dask cluster. A sensor is one task; Dask schedules and retries."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from nids_plugin.errors import NidsError

try:
    from distributed import Client, KilledWorker, LocalCluster, as_completed
except ImportError as error:
    raise NidsError("--workers and --scheduler need Dask: pip install 'nids[cluster]'") from error

CONNECT_SECONDS, WORKER_SECONDS = 10, 120

Result = TypeVar("Result")


def scan_sensors(
    sensors: Mapping[str | None, Sequence[str]],
    scan: Callable[[str | None, Sequence[str]], Result],
    workers: int | None = None,
    scheduler: str | None = None,
) -> list[Result]:
    """`scan(name, paths)` for each sensor, in order. The workers must see the same paths."""
    if workers and scheduler:
        raise NidsError("give --workers for a local cluster or --scheduler for your own, not both")
    if any(path == "-" for paths in sensors.values() for path in paths):
        raise NidsError("workers cannot read stdin: name the files, or scan without a cluster")
    opening = _remote(scheduler) if scheduler else _local(min(workers or 1, len(sensors)))
    with opening as client:
        # Not pure: a cluster must not answer with what it found before the logs grew.
        tasks = {
            client.submit(scan, name, list(map(os.path.abspath, paths)), pure=False): name
            for name, paths in sensors.items()
        }
        results, finished = {}, as_completed(tasks, loop=client.loop)
        for task in tqdm(finished, "Sensors", len(tasks), leave=False, disable=None):
            try:
                results[tasks[task]] = task.result()
            except KilledWorker:
                name = tasks[task] or "the files named"
                raise NidsError(f"every worker that scanned {name} died; out of memory?") from None
            except CancelledError:
                raise NidsError("the Dask scheduler went away, or cancelled the scan") from None
            except ImportError as error:
                raise NidsError(f"the workers need this release of nids too: {error}") from None
    return [results[name] for name in sensors]


@contextmanager
def _local(workers: int) -> Iterator[Client]:
    # A scheduler runs any code that it is sent, so even on loopback it gets one-off TLS keys.
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        security=True,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@contextmanager
def _remote(address: str) -> Iterator[Client]:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise NidsError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except (TimeoutError, asyncio.TimeoutError):  # two classes before Python 3.11
            raise NidsError(f"the Dask scheduler at {address} has no workers") from None
        yield client
