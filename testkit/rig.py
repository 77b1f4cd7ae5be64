"""Real processes for the live tests and benchmarks: the plugin's commands, and Zeek."""

import json
import shutil
import subprocess
import sys
import threading
import time

import pytest

from nids_plugin.errors import NidsError
from nids_plugin.families import FAMILIES
from nids_plugin.live.status import read_status
from nids_plugin.shipped import ZEEK_SCRIPTS

PLUGIN = [sys.executable, "-c", "from nids_plugin.cli import main; main()"]
ATTACK_NOTES = {family.note for family in FAMILIES.values()}
needs_zeek = pytest.mark.skipif(not shutil.which("zeek"), reason="Zeek is not installed")


def until(condition, seconds=120.0, pause=0.05):
    """The condition's first true value. The limit allows for compiling kernels on a busy host."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def json_lines(*paths):
    """The whole lines that are there so far."""
    texts = [path.read_text() for path in paths if path.exists()]
    return [json.loads(line) for text in texts for line in text.split("\n")[:-1]]


def attackers(eve):
    """The source of each attack's first alert."""
    first = [alert for alert in json_lines(eve) if not alert["nids"]["repeat"]]
    return [alert["src_ip"] for alert in first if alert["alert"]["signature"] in ATTACK_NOTES]


def sensor_status(state_dir, half):
    """What a half last said about its one sensor."""
    try:
        return next(iter(read_status(state_dir)[half]["sensors"].values()), {})
    except (NidsError, KeyError):
        return {}


class Process:
    """Started at once, and killed on leaving a `with`. Its output collects in `said`."""

    def __init__(self, *command):
        self.command, self.said = [str(word) for word in command], ""
        self.start()

    def start(self, folder=None):
        self.child = subprocess.Popen(
            self.command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._listener = threading.Thread(target=self._listen, args=[self.child.stdout])
        self._listener.start()

    def wait(self):
        code = self.child.wait(600)
        self._listener.join()
        return code

    def stop(self):
        self.child.terminate()
        return self.wait()

    def kill(self):
        self.child.kill()
        self.wait()

    def __enter__(self):
        return self

    def __exit__(self, failed, *_):
        self.kill()
        if failed:
            print(self.said)

    def _listen(self, output):
        with output:
            for line in output:
                self.said += line


def plugin(*arguments):
    return Process(*PLUGIN, *arguments)


class Zeek(Process):
    """Zeek with our package. Each start logs to a new folder, to keep the old logs."""

    def __init__(self, folder, state_dir, *arguments, script=""):
        self.folder, self.starts = folder, 0
        settings = f'redef NIDS::state_dir = "{state_dir}"; redef exit_only_after_terminate = T;'
        folder.mkdir(exist_ok=True)
        (folder / "site.zeek").write_text(f"{settings} redef LogAscii::use_json = T; {script}")
        super().__init__("zeek", "-b", *arguments, ZEEK_SCRIPTS, folder / "site.zeek")

    def start(self, folder=None):
        self.starts += 1
        self.logs = self.folder / f"{self.starts:03}"
        self.logs.mkdir()
        super().start(self.logs)

    def notices(self):
        assert not self.child.poll(), "Zeek has failed"
        return json_lines(*sorted(self.folder.glob("*/notice.*log")))
