import pandas as pd
from zat.log_to_dataframe import LogToDataFrame

from nids_plugin.api import detect, scan_logs
from testkit.builders import START, calm, mix, scan, write_conn_log
from testkit.other_logs import as_table, beside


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


def test_a_frame_for_each_log_gives_what_their_folder_gives(tmp_path):
    log = mix(calm(500), scan(start=START + 50))
    write_conn_log(tmp_path / "conn.log", log)
    for name, records in beside(log).items():
        (tmp_path / f"{name}.log").write_text(as_table(name, records))
    frames = {f.stem: LogToDataFrame().create_dataframe(str(f)) for f in tmp_path.iterdir()}

    from_files = scan_logs([tmp_path])
    for result in (detect(frames), detect(frames["conn"], dns=frames["dns"], ssl=frames["ssl"])):
        assert result.logs == from_files.logs == {"conn": 1500, "dns": 167, "ssl": 335}
        assert [n.msg for n in result.notices] == [n.msg for n in from_files.notices]
    assert detect(dns=frames["dns"]).logs == {"dns": 167}


def test_verdicts_line_up_with_a_frame_that_is_doubled_and_newest_first(tmp_path):
    path = write_conn_log(tmp_path / "conn.log", mix(calm(500), scan(start=START + 50)))
    frame = LogToDataFrame().create_dataframe(str(path))
    frame = pd.concat([frame, frame]).sort_index(ascending=False)

    result = detect(frame)

    assert [notice.n for notice in result.notices] == [1000]
    assert result.verdicts["incident"].notna().tolist() == list(frame["id.orig_h"] == "10.0.0.5")
