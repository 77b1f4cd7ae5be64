"""docs/extending.md is true: its code, put into a copy of the package, is all that it takes."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]

# A model that calls a flow the new class exactly when the new column is set.
SCAN = """
import numpy as np
from nids_plugin.api import scan_flows
from nids_plugin.cli import main
from nids_plugin.model.bundle import Bundle, Manifest
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.trees import NODE, Trees
from nids_plugin.output.notice_log import NoticeWriter
from testkit.builders import START, calm, flows, mix

class Graph:
    max_batch = 256
    def __init__(self, *output): self.output = output
    def __call__(self, inputs): return np.tile(self.output, (len(inputs["window"]), 1))

stump = np.array([(0, 0.5, 1, 0.5), (0, np.inf, 1, 0), (0, np.inf, 2, 1)], NODE)
manifest = Manifest("conn", ["leet_port"], [0], [1], ["benign", "Port-Knocking"], screen_cutoff=0.5)
forest = Trees(stump, np.zeros(1, np.uint32), 1)
bundle = Bundle(None, manifest, {}, forest, Trees.empty(1), {}, "toy")
engine = Engine("toy", {"stage1": Graph(1.0), "stage2": Graph(0.0, 1.0)})
knocks = flows(START + np.arange(20), "10.0.0.5", "10.0.0.9", dst_port=31337, src_packets=1)
result = scan_flows([mix(calm(200), knocks)], model=bundle, engine=engine)
with open("notice.log", "w") as out:
    NoticeWriter(out).write(result.notices)
main(["report", "notice.log"])
"""


def with_item(source, example):
    """An example is the line that opens a tuple, the new item, and `...` for the old ones."""
    return source.replace(example.partition("\n")[0], example.partition("...")[0])


def test_a_new_family_and_a_new_column_reach_a_notice_and_the_report(tmp_path):
    page = (ROOT / "docs/extending.md").read_text()
    family, column, arithmetic = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    package = tmp_path / "nids_plugin"
    shutil.copytree(ROOT / "plugin/nids_plugin", package, ignore=shutil.ignore_patterns("__pyc*"))

    catalogue, own = package / "families/catalogue.py", package / "features/own.py"
    catalogue.write_text(with_item(catalogue.read_text(), family))
    own.write_text(with_item(own.read_text(), column) + textwrap.indent(arithmetic, " " * 8))

    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    report = subprocess.check_output([sys.executable, "-c", SCAN], cwd=tmp_path, env=env, text=True)

    sentence = "10.0.0.5 knocked at 10.0.0.9 port 31337/tcp with 20 connections in 19 s"
    (row,) = [line for line in (tmp_path / "notice.log").open() if not line.startswith("#")]
    assert f"NIDS::Leet_Knock\t{sentence}" in row
    assert "sent to port 31337" in row and "T1205.001" in row
    assert re.search(f"high .* Leet Knock .*{sentence}", report)
