"""The manual as a reader meets it: built, and opened from its files in a browser."""

import importlib
import pathlib
import re
import shutil
import subprocess
import sys

import pytest

import river_cshift

CHECKOUT = pathlib.Path(__file__).parents[1]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PHONE = 375
# The first words of each table that reaches past the screen, or has a cell that is cut off.
TOO_WIDE = """tables => tables.filter(table => [table, ...table.querySelectorAll("td")].some(
    part => part.getBoundingClientRect().right > innerWidth
        || part.scrollWidth > part.clientWidth + 1
)).map(table => table.textContent.trim().slice(0, 60))"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("material")
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", folder]
    subprocess.run(command, cwd=CHECKOUT, check=True)
    return folder


@pytest.fixture(scope="module")
def tab():
    sync_api = pytest.importorskip("playwright.sync_api")
    if CHROMIUM is None:
        pytest.skip("needs chromium on PATH")
    flags = ["--disable-gpu", "--disable-quic"]
    with (
        sync_api.sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=flags) as browser,
    ):
        screen = {"width": PHONE, "height": 740}
        context = browser.new_context(offline=True, viewport=screen, permissions=["clipboard-read"])
        yield context.new_page()


def copied(tab, page, text):
    """What the button copies from the first example on a page that shows some text."""
    tab.goto((page / "index.html").as_uri())
    block = tab.locator("div.highlight", has_text=text).first
    block.get_by_title("Copy to clipboard").click()
    return tab.evaluate("navigator.clipboard.readText()")


def test_a_copy_has_no_prompts_and_no_output(site, tab):
    assert copied(tab, site / "tutorial", "Harm found at row").splitlines() == [
        "for x, y in datasets.Lending():",
        "    y_pred = model.predict_one(x)",
        "    model.learn_one(x, y)",
        "    if model.drift_detected:",
        "        print(model.report)",
    ]


def test_a_copy_has_no_traceback(site, tab):
    call = 'fairness.AccuracyDifference().update_many(["yes", "no"], ["Y", "N"], group=["a", "b"])'
    assert copied(tab, site / "metrics", "Traceback") == call


def test_a_copy_from_a_docstring_has_no_prompts(site, tab):
    assert copied(tab, site / "api/audit", ">>>") == "import pandas as pd\nimport river_cshift"


def test_a_command_is_copied_whole(site, tab):
    assert copied(tab, site / "cli", "river-cshift demo").count("river-cshift ") == 3


def test_every_table_fits_a_phone(site, tab):
    pages = [page for page in site.rglob("index.html") if "<table>" in page.read_text("utf-8")]
    assert site / "results/papers/index.html" in pages
    for page in pages:
        tab.goto(page.as_uri())
        assert tab.locator("article table").evaluate_all(TOO_WIDE) == [], page
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE, page


def test_a_stacked_cell_shows_its_columns_name(site, tab):
    tab.goto((site / "choosing/index.html").as_uri())
    table = tab.locator("article table").first
    shown = "cells => cells.map(cell => getComputedStyle(cell, '::before').content)"
    names = [f'"{name}"' for name in table.locator("th").all_text_contents()]
    assert table.locator("tr").last.locator("td").evaluate_all(shown) == names


def test_every_public_name_is_on_an_api_page(site):
    text = "".join(page.read_text("utf-8") for page in site.glob("api/*/index.html"))
    names = set(river_cshift.__all__)
    for module in ("batch", "datasets", "metrics", "ops", "plot", "report"):
        exported = importlib.import_module(f"river_cshift.{module}").__all__
        names |= {f"{module}.{name}" for name in exported}
    assert names - set(re.findall(r'id="river_cshift\.([\w.]+)"', text)) == set()


@pytest.mark.parametrize("page", ["README.md", "docs/index.md"])
def test_the_fitted_models_path_ends_in_an_approved_repair(page, capsys):
    text = (CHECKOUT / page).read_text("utf-8").split("## I have a fitted model or a log")[1]
    names = {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    assert "the local correction where income <" in capsys.readouterr().out
    assert names["model"].version == 1
