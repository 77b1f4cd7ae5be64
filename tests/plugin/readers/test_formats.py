"""However a log was saved, it gives the clean log's flows."""

import csv
import io
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from zat.log_to_dataframe import LogToDataFrame

from nids_plugin.errors import NidsError
from nids_plugin.events import LOGS
from nids_plugin.flows import ICMP, ICMP6, LOCAL, REMOTE, UNSTATED, Flows, address_text
from nids_plugin.readers import Problems, from_frame, read_logs
from nids_plugin.readers.header import Header
from testkit.other_logs import as_table, eve_record, zeek_record
from tests.plugin.readers.samples import (
    FLOWS,
    HEADER,
    NAMES,
    RECORDS,
    TABLE,
    TEXT,
    assert_same,
    changed,
    flow_log,
    json_lines,
    read,
    tsv,
)


def sheet(rows=TABLE, names=NAMES, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([names, *rows])
    return text.getvalue()


def dated(spelling, hours=0):
    zone = timezone(timedelta(hours=hours))
    return lambda ts: datetime.fromtimestamp(float(ts), zone).strftime(spelling)


def with_times(spell):
    return json_lines({**record, "ts": spell(record["ts"])} for record in RECORDS)


def with_keys(spell, records=RECORDS):
    return json_lines({spell(key): value for key, value in r.items()} for r in records)


def reversed_columns(rows):
    types = HEADER.splitlines()[-1].split("\t")[1:]
    header = tsv([["#fields", "extra", *NAMES[::-1]], ["#types", "string", *types[::-1]]], "")
    return tsv([['"#x', *row[::-1]] for row in rows], header)


def nested(record):
    inner = {key[3:]: value for key, value in record.items() if key.startswith("id.")}
    return {"id": inner} | {k: v for k, v in record.items() if not k.startswith("id.")}


SAVED = {
    **TEXT,
    "no last newline": TEXT["tsv"].rstrip(),
    "crlf and byte-order mark": "\ufeff" + TEXT["tsv"].replace("\n", "\r\n"),
    "json with crlf and byte-order mark": "\ufeff" + TEXT["json"].replace("\n", "\r\n"),
    "empty lines": TEXT["tsv"].replace("\n", "\n\n"),
    "comments": TEXT["tsv"].replace("\n", "\n# checked\n"),
    "json with empty lines": TEXT["json"].replace("\n", "\n\n"),
    "another separator": TEXT["tsv"].replace("\t", "|"),
    "a hash as the separator": TEXT["tsv"].replace("\t", "#"),
    "tabs turned into spaces": TEXT["tsv"].replace("\t", "    "),
    "no types": "".join(x for x in TEXT["tsv"].splitlines(True) if not x.startswith("#types")),
    "own unset mark": TEXT["tsv"].replace("\t-", "\tNONE").replace("\t0\t", "\tNONE\t"),
    "extra and reordered columns": reversed_columns(TABLE),
    "hash and quote in values": tsv(changed(3, service='"a#b', uid='C"#')),
    "joined": tsv(TABLE[:9]) + "#close\tx\n" + tsv([]) + reversed_columns(TABLE[9:]),
    "tsv then json": tsv(TABLE[:9]) + "#close\tx\n" + json_lines(RECORDS[9:]),
    "json then tsv": json_lines(RECORDS[:9]) + tsv(TABLE[9:]),
    "csv": sheet(),
    "csv from an old Mac": sheet(lineterminator="\r"),
    "quoted": sheet(changed(2, service="a,b"), quoting=csv.QUOTE_ALL),
    "title and empty rows": "Gateway, Monday\n\n" + sheet([*TABLE[:4], [""] * 22, *TABLE[4:]]),
    "repeated header": sheet(TABLE[:9]) + sheet(TABLE[9:]),
    "capitals": sheet().upper(),
    "decimal commas": sheet(
        [[v.replace(".", ",") if v.count(".") == 1 else v for v in row] for row in TABLE],
        delimiter=";",
    ),
    "dates with slashes": sheet([[dated("%Y/%m/%d %H:%M:%S.%f")(r[0]), *r[1:]] for r in TABLE]),
    "underscore keys": with_keys(lambda key: key.replace(".", "_")),
    "keys that change": json_lines(RECORDS[:9])
    + with_keys(lambda key: key.replace(".", "_"), RECORDS[9:]),
    "capital keys": with_keys(str.upper),
    "nested id": json_lines(map(nested, RECORDS)),
    "all values as text": json_lines({k: str(v) for k, v in r.items()} for r in RECORDS),
    "unset left out": json_lines(
        {k: v for k, v in r.items() if v or "_ip_" in k or "pkts" in k} for r in RECORDS
    ),
    "milliseconds": with_times(lambda ts: ts * 1000),
    "iso": with_times(dated("%Y-%m-%dT%H:%M:%S.%fZ")),
    "iso with a zone": with_times(dated("%Y-%m-%dT%H:%M:%S.%f%z", -5.5)),
    "among other logs": json_lines(
        row for r in RECORDS for row in ({"_path": "files", "ts": 1}, {"_path": "conn", **r})
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_gives_the_clean_flows(tmp_path, way):
    flows, problems = read(tmp_path, SAVED[way])
    assert problems.examples == []
    assert_same(flows)


def test_equals_zats_frame(tmp_path):
    flows, _ = read(tmp_path, TEXT["tsv"])
    frame = LogToDataFrame().create_dataframe(str(tmp_path / "conn.log"))
    assert flows.uid.to_pylist() == list(frame["uid"]) == FLOWS.uid.to_pylist()
    assert [address_text(r["src_hi"], r["src_lo"]) for r in flows.rows] == list(frame["id.orig_h"])
    assert list(flows.rows["dst_bytes"]) == list(frame["resp_ip_bytes"])
    assert_same(from_frame(frame), flows)
    assert list(from_frame(frame).rows["src_local"]) == list(flows.rows["src_local"])
    assert_same(read(tmp_path, frame.to_csv())[0])


def test_frames_from_pandas(tmp_path):
    import pandas as pd

    frame = pd.DataFrame(RECORDS)
    assert_same(from_frame(frame))
    assert_same(from_frame(frame.astype(str)))
    assert_same(from_frame(frame.convert_dtypes()))
    assert_same(from_frame(frame.assign(ts=pd.to_datetime(frame["ts"], unit="s", utc=True))))
    assert_same(from_frame(pd.concat([frame[:5], frame[5:]])[3:]), FLOWS[3:])
    assert len(from_frame(frame[:0])) == 0
    with pytest.raises(NidsError, match="missing column: conn_state"):
        from_frame(frame.drop(columns="conn_state"))
    frame.loc[7, "id.resp_h"] = "10.0"
    with pytest.raises(NidsError, match=r"row 7 .*not an address"):
        from_frame(frame)


def test_unusual_values_are_kept(tmp_path):
    unset = dict.fromkeys(("duration", "orig_ip_bytes", "resp_pkts", "uid", "local_orig"), "-")
    rows = [
        changed(0, **unset)[0],
        changed(0, ts="0.000000", id_orig_h="0.0.0.0", local_orig="T", local_resp="F")[0],
        changed(0, id_orig_h="::", id_resp_h="ff02::1", proto="icmp", history="^c")[0],
        changed(0, proto="icmp", id_orig_p="-", id_resp_p="-", duration="-0.5")[0],
        changed(0, proto="unknown_transport", ip_proto="47")[0],
    ]
    flows, problems = read(tmp_path, tsv(rows))
    blank, early, v6, icmp, gre = flows.rows
    assert problems.count == 0 and flows.uid[0].as_py() == ""
    assert (blank["duration"], blank["src_bytes"], blank["src_local"]) == (0, 0, UNSTATED)
    assert (early["ts"], early["src_local"], early["dst_local"]) == (0, LOCAL, REMOTE)
    assert [address_text(r["src_hi"], r["src_lo"]) for r in (early, v6)] == ["0.0.0.0", "::"]
    assert (v6["proto"], icmp["proto"], gre["proto"]) == (ICMP6, ICMP, 47)
    assert (icmp["dst_port"], icmp["duration"]) == (0, 0)
    assert list(flows.rows["bad_checksum"]) == [0, 0, 1, 0, 0]


@pytest.mark.parametrize("as_json", [False, True])
def test_a_flow_log_has_measures(tmp_path, as_json):
    flows, _ = read(tmp_path, flow_log(as_json))
    assert flows.profile == "flow" and flows.uid == FLOWS.uid
    assert set(flows.measures["Total Fwd Packet"]) == {3} and set(flows.rows["duration"]) == {0.5}
    with pytest.raises(NidsError, match=r"missing column: bwd\.bytes"):
        read(tmp_path, flow_log(as_json).replace("bwd.bytes", "other"))


def test_labels_after_three_spaces(tmp_path):
    header = HEADER.replace("ip_proto\n", "ip_proto   label   detailed-label\n")
    labels = ["Benign   -", "Malicious   C&C", "-   -"]
    rows = [[*row[:-1], f"6   {label}"] for row, label in zip(TABLE, labels, strict=False)]
    flows, _ = read(tmp_path, tsv(rows, header), labels=True)
    assert flows.label.to_pylist() == ["benign", "malicious c&c", "unknown"]
    with pytest.raises(NidsError, match="missing column: label"):
        read(tmp_path, TEXT["tsv"], labels=True)


def test_reading_does_not_import_pandas(tmp_path):
    for way in ("tsv", "iso", "eve", "empty lines"):
        (tmp_path / f"{way}.conn.log").write_text(SAVED[way] + "broken\n")
    for log in LOGS:
        (tmp_path / f"{log}.log").write_text(as_table(log, [zeek_record(log)]))
    (tmp_path / "all.conn.log").write_text(json_lines(filter(None, map(eve_record, LOGS))))
    script = (
        "import sys; from nids_plugin.readers import read_logs;"
        "print(sum(map(len, read_logs(sys.argv[1]))), 'pandas' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert output.split() == [str(2 * len(FLOWS)), "False"]


AS_FOUND = {
    "suricata/mixed-events.eve.json.gz": (3512, 0),
    "suricata/one-broken-line.eve.json.gz": (49, 1),
    "suricata/windows-domain.eve.json.gz": (179, 0),
    "zeek/bad-checksums.conn.json.gz": (3462, 0),
    "zeek/bro2.conn.log.gz": (360, 0),
    "zeek/clock-from-1970.conn.json.gz": (576, 0),
    "zeek/ctu-labelled.conn.log.labeled.gz": (766, 0),
    "zeek/extra-fields.conn.json.gz": (28, 0),  # one row is there twice
    "zeek/iot23-pipe-separated.csv.gz": (237, 0),
    "zeek/iot23-three-spaces.conn.log.labeled.gz": (23145, 0),
    "zeek/underscore-keys.conn.json.gz": (479, 0),
    "zeek/zeek3.conn.json.gz": (50, 0),
}


@pytest.mark.parametrize("name", AS_FOUND)
def test_logs_as_people_published_them(public_data, name):
    problems = Problems()
    rows = Flows.concat(list(read_logs(public_data / "as-found" / name, problems))).rows
    assert (len(rows), problems.count) == AS_FOUND[name]
    assert np.all(rows["src_bytes"] >= 20 * rows["src_packets"])


def test_the_innermost_vlan(tmp_path):
    tags = [{"vlan": 7}, {"vlan": 7, "inner_vlan": 8}, {}]
    flows, _ = read(tmp_path, json_lines(r | tag for r, tag in zip(RECORDS, tags, strict=False)))
    assert flows.rows["vlan"].tolist() == [7, 8, 0]


def test_zats_types_decide_which_columns_are_numbers():
    header = Header(
        {"fields": "#fields\ta\tb\tc\td\te", "types": "#types\ttime\tport\tbool\taddr\tset[count]"}
    )
    assert (header.names, header.numeric) == (list("abcde"), [True, True, False, False, False])
