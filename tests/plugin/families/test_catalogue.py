import re

from nids_plugin.families import BY_NOTE, BY_NUMBER, FAMILIES
from nids_plugin.features.maker import COLUMNS
from nids_plugin.output.notice_log import COLUMNS as LOGGED
from nids_plugin.shipped import ZEEK_SCRIPTS

SCRIPT = (ZEEK_SCRIPTS / "main.zeek").read_text()
ABOUT_THE_DETECTOR = {"Sensor_Fault", "Drift", "Log_Gap", "Plugin_Silent"}


def test_no_two_families_share_a_number_or_a_notice():
    assert len(BY_NUMBER) == len(BY_NOTE) == len(FAMILIES)
    assert min(BY_NUMBER) > 0


def test_a_family_names_columns_that_exist():
    assert all(set(family.training.shows_in) <= set(COLUMNS) for family in FAMILIES.values())


def test_zeek_declares_each_familys_notice_and_no_other():
    types = re.search(r"redef enum Notice::Type \+= \{(.*?)\};", SCRIPT, re.DOTALL)[1]
    declared = set(re.findall(r"^\s*(\w+),$", types, re.MULTILINE))
    assert {f"NIDS::{name}" for name in declared - ABOUT_THE_DETECTOR} == set(BY_NOTE)


def test_zeek_logs_each_column_that_scan_logs():
    details = re.search(r"type Details: record \{(.*?)\};", SCRIPT, re.DOTALL)[1]
    declared = dict(re.findall(r"(\w+): (.*?) &log", details))
    ours = dict(list(LOGGED.items())[10:])
    assert declared == {n: re.sub(r"\[(\w+)\]", r" of \1", kind) for n, kind in ours.items()}
