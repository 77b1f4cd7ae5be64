import gzip
import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner
from zat.log_to_dataframe import LogToDataFrame

from nids_plugin.cli import main
from nids_plugin.model.bundle import bundle_path
from testkit.builders import START, calm, conn_header, flood, mix, scan, write_conn_log
from testkit.other_logs import as_table, zeek_record


def plugin(*args, **options):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False, **options)


def notices(*args, **options):
    return [
        json.loads(line) for line in plugin("scan", "--json", *args, **options).stdout.splitlines()
    ]


@pytest.fixture
def log(tmp_path):
    return write_conn_log(tmp_path / "conn.log", mix(calm(300), scan(start=START + 50)))


def test_zat_reads_the_notice_log(log, tmp_path):
    result = plugin("scan", log, "--out", tmp_path / "notice.log")
    frame = LogToDataFrame().create_dataframe(str(tmp_path / "notice.log"))
    assert frame[["note", "src", "n"]].values.tolist() == [["NIDS::Scan", "10.0.0.5", 1000]]
    assert "1 notice from 1,300 flows" in result.stderr and "Engine: " in result.stderr


@pytest.mark.skipif(not shutil.which("zeek-cut"), reason="zeek-cut is not on PATH")
def test_zeek_cut_reads_the_notice_log(log):
    text = plugin("scan", log).stdout
    cut = subprocess.check_output(["zeek-cut", "note", "dst"], input=text, text=True)
    assert cut == "NIDS::Scan\t10.0.0.9\n"


def test_compressed_stdin(log):
    assert notices("-", input=gzip.compress(log.read_bytes())) == notices(log)


def test_each_folder_is_a_sensor_and_a_bad_one_costs_the_others_nothing(tmp_path):
    for name, flows in (("east", scan()), ("west", flood()), ("north", None)):
        (tmp_path / name).mkdir()
        if flows:
            write_conn_log(tmp_path / name / "conn.log", flows)
    result = plugin("scan", "--json", *tmp_path.iterdir())
    found = {(n["sensor"], n["note"]) for n in map(json.loads, result.stdout.splitlines())}
    assert found == {("east", "NIDS::Scan"), ("west", "NIDS::Flood")}
    assert result.exit_code == 1 and "north" in result.stderr


def test_the_settings_file_mutes(log, tmp_path):
    (tmp_path / "nids.toml").write_text('[[allow]]\nsrc = "10.0.0.5"\nreason = "our scanner"\n')
    result = plugin("scan", "--json", log, "--config", tmp_path / "nids.toml")
    assert result.stdout == "" and "muted by the allow-list" in result.stderr


def test_imports_neither_tensorflow_nor_pandas(log):
    code = (
        "import sys; from nids_plugin.cli import main; main(sys.argv[1:], standalone_mode=False);"
        "assert not {'tensorflow', 'sklearn', 'pandas', 'nids_trainer'} & set(sys.modules)"
    )
    assert b"NIDS::Scan" in subprocess.check_output([sys.executable, "-c", code, "scan", log])


def refused(*args):
    result = plugin("scan", *args)
    assert result.exit_code == 1 and result.stdout == "" and result.stderr.count("\n") == 1
    return result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (
            b"#separator \\x09\n#path\tweird\n#fields\tts\tquery\n#types\ttime\tstring\n1.0\ta\n",
            "weird",
        ),
        (bytes.fromhex("d4c3b2a102000400") + bytes(100), "capture"),
        (conn_header().replace("id.resp_h", "other").encode(), "id.resp_h"),
    ],
)
def test_the_wrong_file_gets_one_line(tmp_path, content, cause):
    (tmp_path / "a.log").write_bytes(content)
    assert cause in refused(tmp_path / "a.log").replace(str(tmp_path), "")


def test_a_damaged_bundle_gets_one_line(log, tmp_path):
    model = shutil.copytree(bundle_path("conn"), tmp_path / "model")
    (model / "stage2.onnx").write_bytes(b"junk")
    assert "is damaged" in refused(log, "--model", model)


def test_a_bundle_of_the_wrong_profile_gets_one_line(log):
    assert "reads flow.log" in refused(log, "--model", "flow")


def test_never_overwrites_its_input(log):
    assert "overwrite" in refused(log, "--out", log)


def test_never_overwrites_a_log_in_a_folder_or_the_settings(log, tmp_path, monkeypatch):
    (tmp_path / "dns.log").write_text(as_table("dns", [zeek_record("dns")]))
    (tmp_path / "link").symlink_to(log)
    (tmp_path / "nids.toml").write_text("")
    for name in ("conn.log", "dns.log", "link"):
        assert "overwrite" in refused(tmp_path, "--out", tmp_path / name)
    toml = tmp_path / "nids.toml"
    assert "settings" in refused(log, "--config", toml, "--out", toml)
    monkeypatch.setenv("NIDS_CONFIG", str(toml))
    assert "settings" in refused(log, "--out", toml)


def test_dated_folders_are_one_sensor(tmp_path):
    probes = scan()
    for day, part in (("2026-01-01", probes[:500]), ("2026-01-02", probes[500:])):
        (tmp_path / "gateway" / day).mkdir(parents=True)
        write_conn_log(tmp_path / "gateway" / day / "conn.log", part)
    found = notices(*tmp_path.glob("gateway/2026-*"))
    assert [(notice["sensor"], notice["n"]) for notice in found] == [("gateway", 1000)]


def test_the_summary_says_which_logs_were_read(log, tmp_path):
    (tmp_path / "dns.log").write_text(as_table("dns", [zeek_record("dns")] * 2))
    assert "conn 1,300, dns 1. Left out 1 doubled row." in plugin("scan", tmp_path).stderr
    log.unlink()
    result = plugin("scan", tmp_path)
    assert result.exit_code == 0 and "No conn.log" in result.stderr and "dns 1" in result.stderr


def test_forms_as_people_save_them(public_data):
    forms = public_data / "cases" / "forms"
    for start in ("syslog", "ecs", "elastic", "splunk", "malcolm", "split", "json-", "logs."):
        for path in forms.glob(f"{start}*"):
            result = plugin("scan", "--json", path)
            found = [(n["src"], n["n"]) for n in map(json.loads, result.stdout.splitlines())]
            assert (result.exit_code, found) == (0, [("10.1.1.50", 61), ("10.1.1.60", 200)]), path
    for pair in (("beacon-log-*", "beacon-newest-*"), ("threaded-eve-*", "threaded-eve")):
        one, other = ({(n["note"], n["src"]) for n in notices(*forms.glob(p))} for p in pair)
        assert one and one == other


def test_a_failure_leaves_the_old_notice_log(tmp_path):
    (tmp_path / "notice.log").write_text("yesterday")
    refused(tmp_path / "absent.log", "--out", tmp_path / "notice.log")
    assert (tmp_path / "notice.log").read_text() == "yesterday"


@pytest.mark.parametrize(
    ("site", "note"),
    [
        ("nmap-2009", "NIDS::Scan"),
        ("ssh-dictionary", "NIDS::Brute_Force"),
        ("ddos-victims", "NIDS::Flood"),
        ("m57-office", None),
    ],
)
def test_public_logs(public_data, site, note):
    wrong = set()
    for file in (public_data / "conn" / site).iterdir():
        notes = [notice["note"] for notice in notices(file)]
        is_right = (note in notes and len(notes) <= 3) if note else not notes
        if not is_right:
            wrong.add(file.name)
    # The model's card lists this miss: most of that capture's rows are background.
    assert wrong <= {"stopddos-amp.dns.rrsig.fragmented.conn.log.gz"}
