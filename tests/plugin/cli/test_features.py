import io

import numpy as np
import pandas as pd

from nids_plugin.features.maker import COLUMNS, FeatureMaker
from testkit.builders import calm, write_conn_log
from tests.plugin.cli.test_scan import plugin


def test_prints_what_the_model_sees_and_no_formula(tmp_path):
    log = calm(50)
    path = write_conn_log(tmp_path / "conn.log", log)
    path.write_text(path.read_text().replace(log.uid[0].as_py(), "=1+1\x1b[2J"))
    table = pd.read_csv(io.StringIO(plugin("features", path).stdout))
    assert np.allclose(table[list(COLUMNS)], FeatureMaker()(log).features, atol=0.01)
    assert table["uid"][0] == "_1+1_[2J"
