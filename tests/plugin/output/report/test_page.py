"""The page, in a real browser."""

import json
import shutil
from dataclasses import replace

import pytest

from nids_plugin.output.notice_log import as_record
from nids_plugin.output.report.page import render
from nids_plugin.settings import load_settings
from nids_plugin.units import HOUR
from testkit.builders import START
from testkit.notices import HOSTILE, MARKUP, beacon_logs, report, told, write
from testkit.rig import Zeek, needs_zeek, until

webdriver = pytest.importorskip("selenium.webdriver")
CSS, KEYS = "css selector", webdriver.Keys
LONG = "2001:db8:aaaa:bbbb:cccc:dddd:eeee:ffff"
NOTICES = [
    told("Command_And_Control", "10.0.0.15", "198.51.100.9", 443, name="a", seconds=10 * HOUR,
         ended=False, priority="high", domain="cdn.evil.example", sub="nobody else uses it",
         confidence=0.99, technique="T1071", uids=("Cone", "Ctwo"), n=600),
    told("Scan", "10.0.0.15", None, 445, name="b", start=2 * HOUR, priority="medium", n=900,
         targets=("10.0.0.1", "10.0.7.7")),
    told("Brute_Force", None, "10.0.0.1", 22, name="c", start=6 * HOUR, priority="medium",
         sources=("192.0.2.1", LONG)),
    told("Scan", LONG, "10.0.0.22", name="d", start=9 * HOUR, priority="low", n=5),
]  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1400,1000"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")  # no network
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def visit(browser, tmp_path):
    def open_report(notices=NOTICES, *options, log=None):
        log = log or write(tmp_path / "notice.log", notices)
        report(log, "--html", tmp_path / "report.html", *options)
        browser.get((tmp_path / "report.html").as_uri())
        return browser

    yield open_report
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert browser.get_log("browser") == []  # no error, and nothing that the page's policy blocked
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
    return page.execute_script(script, selector)


def rows(page):
    """The first character of each row's ID."""
    return page.execute_script(
        "return [...document.querySelectorAll('.incident')].map(r => r.dataset.key[4]).join('')"
    )


def click(page, selector, text=""):
    page.find_elements(CSS, selector)[
        [text in t for t in texts(page, selector)].index(True)
    ].click()


def enter(page, name, value, event="input"):
    script = """const field = document.getElementById(arguments[0]);
        field.value = arguments[1]; field.dispatchEvent(new Event(arguments[2]))"""
    page.execute_script(script, name, value, event)


def press(page, *keys):
    webdriver.ActionChains(page).send_keys(*keys).perform()


def pasted(page, *buttons):
    """What a text field holds after each of these was copied and pasted into it."""
    field = page.execute_script("return document.body.appendChild(make('textarea', {}))")
    for button in buttons:
        button.click()
        field.send_keys(KEYS.CONTROL, "v")
    return field.get_property("value")


@pytest.fixture
def zeeks_log(tmp_path):
    """The same notices, as a real Zeek logs them with our package."""
    (tmp_path / "state/zeek").mkdir(parents=True)
    lines = [json.dumps(as_record(notice)) + "\n" for notice in NOTICES]
    (tmp_path / "state/zeek/next.json").write_text("".join(lines))
    with Zeek(
        tmp_path / "logs", tmp_path / "state", script="redef LogAscii::use_json = F;"
    ) as zeek:
        until((tmp_path / "state/zeek/done.json").exists)
        zeek.stop()
    return zeek.logs / "notice.log"


@pytest.mark.parametrize("writer", ["scan", pytest.param("zeek", marks=needs_zeek)])
def test_the_hosts_and_their_stories(visit, request, writer):
    page = visit(log=request.getfixturevalue("zeeks_log") if writer == "zeek" else None)
    assert rows(page) == "abcd"
    assert texts(page, ".group") == [
        "10.0.0.15, infected host: Command And Control, then Scan",
        "10.0.0.1, victim",
        f"{LONG}, attacker",
    ]
    assert texts(page, ".incident")[0].count("ongoing2026-01-01 00:002026-01-01 10:00") == 1
    assert texts(page, "#facts dt") == ["Period: ", "Sensors: ", "Judged: ", "Made: "]
    click(page, ".incident")
    facts = page.find_element(CSS, ".details dl").text
    assert all(fact in facts for fact in ("Controller", "nobody else", "99%", "T1071", "Cone Ctwo"))
    enter(page, "search", "10.0.7.7")
    assert rows(page) == "b"


def test_search(visit):
    page = visit()
    expected = {
        "10.0.0.1": "bc", "10.0.0.15": "ab", "10.0.7.0/24": "b", "10.0.7.": "b",
        "0.0.0.0/0": "abcd",
        "2001:DB8::/32": "cd", LONG.replace(":db8", ":0db8"): "cd", "198[.]51[.]100[.]9": "a",
        "10.0.0.1:22": "c", "22": "c", "port 445": "b", "445/udp": "", "400-500": "ab", "ssh": "c",
        "smb": "b", "evil.example": "a", "vil.example": "", "cdn.evil.ex": "", "c2": "a",
        "command and control": "a", "NIDS::Scan": "bd", "bruteforce": "c", "d" * 16: "d",
        "d" * 8: "d", "low": "d", "flows": "abcd", "ongoing": "a", "ctwo": "a", "scan low": "d",
        "(": "", "\\": "", "constructor": "",
    }  # fmt: skip
    found = {}
    for words in expected:
        enter(page, "search", words)
        found[words] = rows(page)
    assert found == expected


def test_a_view_survives_reload_and_back(visit):
    page = visit()
    page.find_element(CSS, "#search").send_keys("10.0.0.0/8")
    click(page, "#kinds button", "Scan")
    click(page, "th button", "Last seen")
    click(page, ".incident")
    page.refresh()
    assert rows(page) == "db" and len(texts(page, ".details")) == 1
    for expected in ("db", "bd", "abcd"):
        page.back()
        assert rows(page) == expected and not texts(page, ".details")
    page.back()
    assert page.find_element(CSS, "#search").get_property("value") == ""


def test_any_period_can_be_chosen_and_every_count_follows(visit):
    page = visit()
    lanes = page.find_element(CSS, "#lanes")
    drag = webdriver.ActionChains(page, duration=0).move_to_element(lanes).click_and_hold()
    drag.move_by_offset(lanes.size["width"] // 4, 0).release().perform()
    assert rows(page) == "ac" and texts(page, "#matches") == ["2 of 4 incidents"]
    assert texts(page, "#kinds button") == [
        "Command And Control 1", "Scan 0", "Brute Force 1", "Ongoing 1",
    ]  # fmt: skip
    assert texts(page, "#hosts small") == texts(page, "#targets small") == ["1", "1"]
    enter(page, "from", "2026-01-01T02:00:00", "change")
    enter(page, "to", "2026-01-01T02:02:00", "change")
    assert rows(page) == "ab" and texts(page, "#axis span")[0] == "2026-01-01 02:00:00"
    widths = [span.size["width"] / lanes.size["width"] for span in page.find_elements(CSS, ".span")]
    assert widths == pytest.approx([1, 0.5], abs=0.01)
    click(page, "#clear")
    click(page, "#targets button", "10.0.0.1")
    assert rows(page) == "bc"


def test_what_is_copied_can_be_pasted(visit, tmp_path):
    page = visit()
    click(page, ".incident", "Brute Force")
    click(page, ".incident", "Command")
    assert "settings file" in texts(page, ".allow")[0]
    (tmp_path / "nids.toml").write_text(pasted(page, *page.find_elements(CSS, ".allow .copy")))
    assert len(load_settings(tmp_path / "nids.toml").allow) == 2
    assert pasted(page, page.find_element(CSS, "[aria-label='Copy uids']")) == "Cone\nCtwo"
    sources = page.find_elements(CSS, "[aria-label='Copy sources']")[1]
    assert pasted(page, sources) == f"192.0.2.1\n{LONG}"


def test_by_keyboard_alone_the_focus_is_kept(visit):
    def focused():
        return page.execute_script("const e = document.activeElement; return e.dataset.key ?? e.id")

    page = visit()
    for key, expected in [("class Scan", "bd"), ("sort last", "db"), ("row bbbbbbbb", "db")]:
        for _ in range(40):
            if focused() == key:
                break
            press(page, KEYS.TAB)
        press(page, KEYS.ENTER)
        assert (focused(), rows(page)) == (key, expected)
    assert len(texts(page, ".details")) == 1
    page.find_element(CSS, "#clear").send_keys(KEYS.ENTER)
    assert focused() == "search"


def test_a_phone_needs_no_sideways_scrolling_even_with_evidence(visit, tmp_path):
    beacon = beacon_logs(tmp_path / "logs", MARKUP)
    page = visit([*NOTICES, beacon], "--logs", tmp_path / "logs")
    phone = {"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    page.execute_script("go({open: report.rows.map(row => row.id)})")
    assert len(texts(page, ".plot")) == 2 and MARKUP in "".join(texts(page, ".sample td"))
    beyond = """return [...document.querySelectorAll('body *')]
        .filter(e => e.getBoundingClientRect().right > 390).map(e => e.outerHTML.slice(0, 80))"""
    assert page.execute_script(beyond) == []
    assert page.execute_script("return document.documentElement.scrollWidth") <= 390
    assert not page.find_elements(CSS, "img")


def test_markup_stays_text(visit):
    page = visit([HOSTILE])
    click(page, ".incident")
    assert MARKUP in texts(page, "td.story")[0] and MARKUP in texts(page, ".group")[0]
    assert "<img src=x>.test" in texts(page, ".details dl")[0]
    assert page.title == "Network incidents" and not page.find_elements(CSS, "img, #rows i")


def test_a_long_list_is_drawn_a_page_at_a_time(visit):
    many = [
        replace(NOTICES[1], incident=f"{n:08x}", src=f"10.1.{n // 250}.{n % 250}")
        for n in range(1050)
    ]
    page = visit(many)
    assert len(rows(page)) == 100 and len(texts(page, ".span")) < 20
    page.execute_script("go({page: 10})")
    click(page, "#next")
    assert len(rows(page)) == 50 and texts(page, "#place") == ["Page 11 of 11"]


def test_no_incidents(visit):
    page = visit([])
    assert texts(page, "#nothing") == ["No incidents."] and "not known" in texts(page, "#facts")[0]


def test_rows_that_are_no_incidents(browser, tmp_path):
    lead = {"id": "1", "kind": "beacon", "msg": "it calls", "src": "10.0.0.5", "score": 0.7,
            "first_seen": START, "last_seen": START + HOUR}  # fmt: skip
    (tmp_path / "leads.html").write_text(
        render([lead], title="Leads", noun="lead", summary="", facts={}), "utf-8"
    )
    browser.get((tmp_path / "leads.html").as_uri() + "#q=10.0.0.5&open=1")
    assert (
        texts(browser, "#matches") == ["1 of 1 lead"] and "0.70" in texts(browser, ".incident")[0]
    )
    assert browser.get_log("browser") == []
