"""Times a whole process. Keep heavy imports out of here: a child's peak counts its parent's."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str

    @property
    def answer(self):
        return json.loads(self.output.splitlines()[-1])


def run(*command):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            raise SystemExit(f"{' '.join(child.args)} failed:\n{errors.read()}")
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def job(*arguments):
    return run(sys.executable, "-m", "benchmarks.jobs", *arguments)


def installed(program, *arguments):
    """One of the project's commands, as a user starts it."""
    return run(Path(sys.executable).with_name(program), *arguments)
