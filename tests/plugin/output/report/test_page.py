"""The page, in a real browser."""

import shutil
import sys
from dataclasses import replace

import pytest

from nids_plugin.detector.allowlist import AllowList
from testkit.notices import HOSTILE, MARKUP, NOTICES, SCAN, report, write

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

webdriver = pytest.importorskip("selenium.webdriver")
CSS = "css selector"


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
    def open_report(notices=NOTICES):
        report(write(tmp_path / "notice.log", notices), "--html", tmp_path / "report.html")
        browser.get((tmp_path / "report.html").as_uri())
        return browser

    yield open_report
    assert browser.get_log("browser") == []  # no error, and nothing that the page's policy blocked
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def classes(page):
    return [cell.text for cell in page.find_elements(CSS, ".incident .kind")]


def click(page, selector, text=""):
    matches = [found for found in page.find_elements(CSS, selector) if text in found.text]
    min(matches, key=lambda found: len(found.text)).click()


def test_filter_and_sort(visit):
    page = visit()
    assert classes(page) == ["Command And Control", "Brute Force", "Scan"]
    click(page, "th button", "Flows")
    assert classes(page) == ["Brute Force", "Scan", "Command And Control"]
    for selector, text, expected in [
        ("#kinds button", "Scan", ["Scan"]),
        ("#victims button", "10.0.0.1", ["Scan"]),  # and not 10.0.0.15's incident
        ("#attackers button", "2001:db8::7", ["Brute Force"]),
        ("#timeline button:last-child", "", ["Brute Force"]),
        ("#victims button", "10.0.0.15", ["Command And Control"]),
    ]:
        click(page, selector, text)
        assert classes(page) == expected
        click(page, "#clear")
    for words, expected in [("192.0.2.77", ["Brute Force"]), ("cmore PORTS", ["Scan"]), ("?", [])]:
        page.find_element(CSS, "#search").send_keys(words)
        assert classes(page) == expected
        click(page, "#clear")


def test_an_open_incident_says_why_and_offers_its_entry(visit):
    page = visit()
    click(page, ".incident", "Scan")
    facts = page.find_element(CSS, ".details dl").text
    assert all(fact in facts for fact in (SCAN.sub, "99%", "T1046", "Cscan Cmore"))
    entries = tomllib.loads(page.find_element(CSS, ".details pre").text)["allow"]
    assert len(AllowList.from_settings(entries)) == 1 and entries[0]["src"] == SCAN.src
    click(page, ".copy")
    assert page.find_element(CSS, ".copy").text == "Copied"
    click(page, ".incident", "Scan")
    assert not page.find_elements(CSS, ".details")


def test_markup_stays_text(visit):
    page = visit([HOSTILE])
    click(page, ".incident")
    assert MARKUP in page.find_element(CSS, "td.story").text
    assert page.title == "Network incidents" and not page.find_elements(CSS, "img, b, #rows i")


def test_a_long_list_comes_a_page_at_a_time(visit):
    page = visit([replace(SCAN, incident=f"{n:08x}") for n in range(150)])
    assert len(page.find_elements(CSS, ".incident")) == 100
    click(page, "#more")
    assert len(page.find_elements(CSS, ".incident")) == 150


def test_no_incidents(visit):
    assert visit([]).find_element(CSS, "#nothing").text == "No incidents."
