import pandas as pd
from zat.log_to_dataframe import LogToDataFrame

from nids_plugin.api import detect, scan_logs
from testkit.builders import START, calm, mix, scan, write_conn_log


def test_a_zat_frame_gives_the_notices_of_its_file_and_a_verdict_a_row(tmp_path):
    log = mix(calm(500), scan(start=START + 50))
    path = write_conn_log(tmp_path / "conn.log", log)
    frame = LogToDataFrame().create_dataframe(str(path))

    result = detect(frame)

    (notice,) = result.notices
    assert [(n.msg, n.uids) for n in scan_logs([path]).notices] == [(notice.msg, notice.uids)]
    pd.testing.assert_index_equal(result.verdicts.index, frame.index)
    counted = (result.verdicts["incident"] == notice.incident).tolist()
    assert counted == [label == "scan" for label in log.label.to_pylist()]
    assert (result.verdicts["label"] == "scan").sum() > 950
