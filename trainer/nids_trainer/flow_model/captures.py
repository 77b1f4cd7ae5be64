"""A packet capture through Zeek and flow-log.zeek."""

from __future__ import annotations

import lzma
import shutil
import subprocess
import tempfile
from pathlib import Path

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.readers import read_logs
from nids_plugin.shipped import ZEEK_SCRIPTS

SCRIPT = ZEEK_SCRIPTS / "flow-log.zeek"


def write_flow_log(capture: Path, folder: Path, *options: str) -> Path:
    """Run Zeek in `folder` on a capture, which may be .xz. Checksums are ignored."""
    if not shutil.which("zeek"):
        raise NidsError("reading a capture needs Zeek, and `zeek` is not on the PATH")
    with tempfile.NamedTemporaryFile() as plain:
        with (lzma.open if capture.suffix == ".xz" else open)(capture, "rb") as packed:
            shutil.copyfileobj(packed, plain)
        plain.flush()
        command = ["zeek", "-C", "-D", "-r", plain.name, str(SCRIPT), *options]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode or "error" in done.stderr:
        raise NidsError(f"Zeek failed on {capture}: {done.stderr.strip()}")
    return folder / "flow.log"


def capture_flows(capture: Path, *options: str) -> Flows:
    """All the flows of a capture, as the plugin reads them from flow.log."""
    with tempfile.TemporaryDirectory() as folder:
        return Flows.concat(list(read_logs([write_flow_log(capture, Path(folder), *options)])))
