import re
import shutil
import subprocess

import pytest

from river_cshift.report import html
from tests.test_html import MARKUP, collapse, crowded, monthly, repaired

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
SPILLS = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth + 1).length"
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        with playwright.chromium.launch(executable_path=CHROMIUM, args=flags) as browser:
            yield browser


@pytest.fixture
def tab(browser):
    """An offline tab, which must ask for nothing but local files and log no complaint."""
    with browser.new_context(offline=True) as context:
        tab, urls, complaints = context.new_page(), [], []
        tab.on("request", lambda request: urls.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        yield tab
    assert not [url for url in urls if not re.match(r"data:|file:.*\.html$", url)]
    assert not complaints


def visit(tab, report, tmp_path, **options):
    report.to_html(tmp_path / "report.html", **options)
    tab.goto((tmp_path / "report.html").as_uri())


def test_a_crowded_report_fits_a_phone_and_a_desktop(tab, tmp_path):
    visit(tab, crowded(), tmp_path, baseline=crowded(), source="long_" * 40)
    for width, picture in ((360, "narrow"), (1_280, "wide")):
        tab.set_viewport_size({"width": width, "height": 740})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.locator("td, th").evaluate_all(SPILLS) == 0
        assert tab.locator("#verdict h2").bounding_box()["y"] < 400
        assert tab.locator("#timeline img:visible").get_attribute("class") == picture
    assert tab.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4


@pytest.mark.parametrize("make", [monthly, lambda: repaired()[0]], ids=["monthly", "repaired"])
def test_the_seven_answers_are_on_the_first_screen(tab, tmp_path, make):
    visit(tab, make(), tmp_path, source="decisions.csv")
    for width, height in ((390, 844), (1_280, 720)):
        tab.set_viewport_size({"width": width, "height": height})
        assert tab.locator(".answers dd:visible").count() == 7
        box = tab.locator(".answers").bounding_box()
        assert box["y"] + box["height"] <= height
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.locator("td, th").evaluate_all(SPILLS) == 0


@pytest.mark.skipif(shutil.which("pdftotext") is None, reason="needs pdftotext on PATH")
def test_folded_parts_are_printed(tab, tmp_path):
    visit(tab, crowded(), tmp_path)
    tab.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True)
    assert printed.count("The region held") == 20 * 7
    assert "max_waiting" in printed


def test_a_folded_alarm_opens_with_a_click(tab, tmp_path):
    visit(tab, crowded(), tmp_path)
    oldest = tab.locator("#alarms > .fold").last
    assert not oldest.locator("table").first.is_visible()
    oldest.locator("summary").first.click()
    assert oldest.locator("table").first.is_visible()


def test_markup_in_the_data_is_shown_and_not_run(tab, tmp_path):
    visit(tab, collapse(MARKUP, MARKUP), tmp_path, title="Audit")
    assert tab.title() == "Audit"
    assert MARKUP in tab.locator("#groups").inner_text()
    assert tab.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4


def test_a_phone_prints_the_wide_layout_on_a_few_pages(tab, tmp_path):
    tab.set_viewport_size({"width": 360, "height": 740})
    visit(tab, collapse(), tmp_path)
    tab.emulate_media(media="print")
    assert tab.locator("#timeline img:visible").get_attribute("class") == "wide"
    assert 2 <= len(re.findall(rb"/Type /Page\b", tab.pdf(format="A4"))) <= 5


def test_a_fragment_leaves_the_notebook_around_it_alone(tab):
    host = "<div id=host><h2>a</h2><p class='box bad'>b</p><table><tr><th>c<td>d</table></div>"
    styles = """nodes => nodes.map(node => {
        const s = getComputedStyle(node);
        return [s.font, s.color, s.background, s.margin, s.padding, s.border].join();
    })"""
    tab.set_content("<!DOCTYPE html>" + host)
    alone = tab.locator("body, #host *").evaluate_all(styles)
    tab.set_content("<!DOCTYPE html>" + host + html.fragment(collapse()))
    assert tab.locator("body, #host *").evaluate_all(styles) == alone
    assert tab.locator(".cshift .box").first.evaluate_all(styles)[0] not in alone


def test_the_index_leads_to_a_report(tab, tmp_path):
    link = "north #1 50%/report.html"
    collapse().to_html(tmp_path / link, title="North")
    html.index({"north": (collapse(), link)}, tmp_path / "index.html")
    tab.goto((tmp_path / "index.html").as_uri())
    tab.get_by_role("link", name="north").click()
    sync_api.expect(tab).to_have_title("North")
