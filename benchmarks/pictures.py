"""Redraw the manual's pictures of the Lending stream: `python -m benchmarks.pictures`.

The screenshot needs chromium on PATH.
"""

from __future__ import annotations

import pathlib
import shutil

from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright
from river import compose, linear_model, preprocessing

from river_cshift import CShiftDetector, datasets, plot
from river_cshift.report import Report

FOLDER = pathlib.Path(__file__).parents[1] / "docs" / "img"
TRAINING_ROWS = 3_000


def lending_report() -> Report:
    """Monitor a model that was trained once, before the change, and then left as it was."""
    features = compose.Select("income", "tenure", "debt", "late_payments")
    model = features | preprocessing.StandardScaler() | linear_model.LogisticRegression()
    for x, y in datasets.Lending(seed=1).take(TRAINING_ROWS):
        model.learn_one(x, y)
    detector = CShiftDetector("sex", seed=0)
    for x, y in datasets.Lending():
        detector.update(x, y, model.predict_one(x))
    return detector.report


def screenshot(report: Report, path: pathlib.Path) -> None:
    """The top of the page, down to the end of the timeline."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        raise SystemExit("The screenshot needs chromium on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        tab = browser.new_page(offline=True, viewport={"width": 760, "height": 600})
        tab.set_content(report.to_html(source="Lending"))
        box = tab.locator("#timeline").bounding_box()
        assert box is not None
        tab.set_viewport_size({"width": 760, "height": round(box["y"] + box["height"]) + 16})
        tab.screenshot(path=path)


def main() -> None:
    report = lending_report()
    FOLDER.mkdir(parents=True, exist_ok=True)

    figure = Figure((5.5, 4.2), layout="constrained")
    plot.harm_map(report.alarms[0], figure.subplots())
    figure.savefig(FOLDER / "harm-map.png", dpi=120)

    figure = Figure((7.5, 4.4), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    plot.timeline(report, top, measure="accuracy").label_outer()
    plot.timeline(report, bottom, measure="gap", legend=False)
    figure.savefig(FOLDER / "timeline.png", dpi=120)

    screenshot(report, FOLDER / "report.png")


if __name__ == "__main__":
    main()
