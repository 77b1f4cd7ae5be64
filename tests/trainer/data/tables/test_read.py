import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nids_plugin.errors import NidsError
from nids_trainer.data.tables import cic
from nids_trainer.data.tables.read import find_tables, read_tables
from nids_trainer.data.tables.rows import chunks
from nids_trainer.data.tables.table import Cleaning
from tests.trainer.made_up import HEADER, cic_rows, csv_text, nsl_rows

ROWS = cic_rows(120)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(*contents):
        folder = tmp_path_factory.mktemp("tables")
        files = [folder / f"{number}.csv" for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_tables(files)

    return read


def assert_same(table, clean):
    assert (table.columns, table.classes) == (clean.columns, clean.classes)
    np.testing.assert_array_equal(table.features, clean.features)
    np.testing.assert_array_equal(table.labels, clean.labels)


def test_a_clean_file(read):
    table = read(csv_text(ROWS))
    assert table.classes == ("benign", "dos hulk", "portscan")
    assert table.source_kind == "cic-corrected"
    assert "Src IP" not in table.columns
    assert table.select(["Flow Duration"]).features[:, 0].tolist() == [int(r[2]) for r in ROWS]
    assert len(set(table.originators)) == 4
    assert table.cleaning.summary() == []


@given(
    separator=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    case=st.sampled_from([str, str.upper, str.lower, " {} ".format]),
    mark=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from(["", "Flows by duration, Tuesday"]),
    quote=st.sampled_from(["{}", '"{}"']),
    extra=st.lists(st.tuples(st.integers(0, 120), st.sampled_from([[""], [""] * 8, HEADER]))),
)
def test_a_spreadsheet_gives_the_clean_table(read, separator, end, case, mark, title, quote, extra):
    point = "," if separator == ";" else "."
    rows = [[row[0], *(c.replace(".", point) for c in row[1:-1]), case(row[-1])] for row in ROWS]
    for place, row in extra:
        rows.insert(place, row)
    rows = [[quote.format(cell) for cell in row] for row in [list(map(case, HEADER)), *rows]]
    table = read(mark + title + end * bool(title) + csv_text(rows, None, separator, end))
    assert_same(table, read(csv_text(ROWS)))
    assert not table.cleaning.dropped


def test_joined_files_may_order_their_columns_differently(read):
    turned = csv_text([row[::-1] for row in ROWS[60:]], HEADER[::-1])
    assert_same(read(csv_text(ROWS[:60]) + turned), read(csv_text(ROWS)))


def test_cleaning_says_what_it_did_and_where(read):
    rows = [list(row) for row in ROWS]
    rows[0][-1] = ""
    rows[1] = rows[1][:3]
    rows[2][3] = "many"
    rows[3][2] = "-1"
    rows[4][4] = "Infinity"
    rows[5][2:5] = "0", "1", "Infinity"
    rows[31][-1] = "DoS Hulk - Attempted"
    table = read(csv_text(rows))
    assert len(table) == len(ROWS) - 5
    assert np.isfinite(table.features).all()
    assert table.classes == ("benign", "dos hulk", "portscan")
    assert {cause: place[-7:] for cause, place in table.cleaning.first.items()} == {
        "no label that is known": "0.csv:2",
        "not as many cells as the header has": "0.csv:3",
        "Total Fwd Packet is not a number": "0.csv:4",
        "Flow Duration is negative": "0.csv:5",
        "Flow Bytes/s is not a number": "0.csv:6",
    }
    assert sum(line.startswith("Changed 1 row") for line in table.cleaning.summary()) == 2


@pytest.mark.parametrize("dash", [b"\x96", b"\xc2\x96", b"\xe2\x80\x93", b"\xef\xbf\xbd", b"-"])
def test_every_garbled_dash_is_one_class(read, dash):
    text = csv_text(ROWS).encode().replace(b"PortScan", b"Web Attack " + dash + b" XSS")
    assert read(text).classes[-1] == "web attack - xss"


def test_a_gzip_file_cut_short_gives_its_whole_rows(read):
    rows = cic_rows(9000)
    table = read(gzip.compress(csv_text(rows).encode())[:-3000])
    assert 5000 < len(table) < len(rows)
    assert_same(table, read(csv_text(rows[: len(table)])))
    assert "cut short" in table.cleaning.summary()[0]


def test_times_in_seconds_become_microseconds(read):
    header = ["flow_duration", "tot_fwd_pkts", "fwd_pkts_s", "flow_iat_max", "dst_port", "label"]
    table = read(csv_text([["2", "10", "5", "0.5", "80", "benign"]], header))
    assert table.select(["Flow Duration", "Flow IAT Max"]).features.tolist() == [[2e6, 5e5]]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ([""], "neither"),
        (["name,age\nAda,36\n"], "neither"),
        ([csv_text([])], "no rows"),
        ([csv_text([row[:-1] for row in ROWS], HEADER[:-1])], "no Label column"),
        ([csv_text([[*row[:-1], "No Label"] for row in ROWS])], "no row has a label"),
        ([csv_text([row[:4] for row in ROWS])], "most rows are broken"),
        ([csv_text([[*ROWS[0][:-1], f"x{n}"] for n in range(300)])], "over 256 classes"),
        ([csv_text(ROWS), csv_text(ROWS).replace("Fwd RST", "Fwd PSH")], "differ in meaning"),
        ([csv_text(ROWS) + "x" * (70 << 20)], "longer than"),
    ],
)
def test_what_cannot_be_used_is_refused_with_its_cause(read, contents, cause):
    with pytest.raises(NidsError, match=cause):
        read(*contents)


def test_nsl_kdd_is_one_hot_with_its_attacks_in_classes(read):
    table = read(csv_text(nsl_rows(6), None))
    assert (table.classes, len(table.columns)) == (("benign", "dos", "probe"), 122)
    assert table.select(["service=x11"]).features[:, 0].tolist() == [0, 0, 1, 0, 0, 1]
    header = ["duration", *(f"column{n}" for n in range(42))]
    assert_same(read(csv_text(nsl_rows(6), header, ";", "\r\n")), table)


def test_nsl_kdds_folder_never_gives_its_test_set_for_training(tmp_path):
    for name in ("KDDTrain+.txt", "KDDTest+.txt", "KDDTrain+_20Percent.txt"):
        (tmp_path / name).write_text(csv_text(nsl_rows(3), None))
    assert find_tables([tmp_path]) == [tmp_path / "KDDTrain+.txt"]


def test_every_published_header_is_understood(public_data):
    files = sorted(public_data.glob("cic*/*.csv.xz"))
    assert files
    for file in files:
        names = next(chunks(file, Cleaning())).names
        assert len(set(names) & set(cic.FEATURES)) >= 77, file
