import base64
import functools
import re
import subprocess
import sys
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from river_cshift import CShiftDetector, Event, Harm
from river_cshift.report import html

MARKUP = '<script>document.title="ran"</script><img src=x>&amp; $\\oops{$ 東京\x07'


def audit(X, y, y_pred, sensitive="sex", **settings):
    detector = CShiftDetector(sensitive, **{"warm_up": 1_000} | settings)
    detector.update_many(X, y, y_pred)
    detector.flush()
    return detector.report


@functools.cache
def collapse(feature="age", group="F"):
    """The young stop repaying at row 2,000."""
    rng, n = np.random.default_rng(0), 4_000
    age, income = rng.uniform(18, 78, n), rng.normal(50, 15, n)
    X = pd.DataFrame({feature: age, "income": income, "sex": rng.choice([group, "M"], n)})
    y = (income + rng.normal(0, 5, n) > 50) & ~((np.arange(n) >= 2_000) & (age < 33))
    return audit(X, y, income > 50)


def steady(groups, **settings):
    """No labels, and the same `(selected, rows)` of each group in the reference and since."""
    rows = [(g, i < selected) for g, (selected, n) in groups.items() for i in range(n)]
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rows, columns=["sex", "selected"]).sample(frac=1, random_state=rng)
    X = pd.concat([X.assign(age=rng.uniform(18, 78, len(X)))] * 2, ignore_index=True)
    return audit(X[["sex", "age"]], None, X["selected"], warm_up=len(rows), **settings)


@functools.cache
def crowded():
    """Eighteen intersections, unknowns, five rates a group and twenty alarms."""
    rng, n = np.random.default_rng(0), 3_000
    X = pd.DataFrame({"age": rng.uniform(18, 78, n), "sex": rng.choice(["Female", "Male"], n)})
    X["race"] = rng.choice([*(f"Native Hawaiian or Pacific {k}" for k in range(9)), None], n)
    y = rng.random(n) < 0.5
    report = audit(X, y, y, ("race", "sex"), harm=Harm("equalized_odds"))
    alarm = collapse().alarms[0]
    region = replace(alarm.harmful[0], groups=report.groups)
    alarms = tuple(
        replace(alarm, row=row, summary=f"Alarm at {row}.", harmful=(region,) * 7)
        for row in range(1_100, 3_100, 100)
    )
    return replace(report, verdict="harm", alarms=alarms, n_alarms=31)


def text(page, id=None):
    if id:
        page = re.search(rf'<(section|table)[^>]* id="{id}".*?</\1>', page, re.S)[0]
    page = re.sub(r"<style>.*?</style>|</?(bdi|em)>", "", page, flags=re.S)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page)).split())


def row_of(page, group):
    return text(re.search(rf"<tr><th>{group}</th>.*?</tr>", page, re.S)[0])


def picture_texts(page):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return [" ".join(ElementTree.fromstring(base64.b64decode(s)).itertext()) for s in found]


def test_the_verdict_comes_first_and_a_past_alarm_keeps_its_evidence():
    report = collapse()
    assert not report.harmful
    page, region = report.to_html(), report.alarms[0].harmful[0]
    sections = re.findall(r'<section id="(\w+)"', page)
    assert sections == ["verdict", "timeline", "alarms", "groups", "labels", "terms", "settings"]
    assert report.summary in text(page, "verdict")
    assert f"Region 1: {region.rule}" in text(page, "alarms")
    before, after = region.accuracy.before, region.accuracy.after
    line = row_of(page, "Accuracy, everyone")
    assert re.search(f"{before.value:.0%} .*{after.value:.0%} .*from {after.n} labels", line)
    assert len(picture_texts(page)) == 3


def test_a_cleared_alarm_is_still_shown():
    alarm = replace(collapse().alarms[0], cleared_at=3_500)
    page = html.page(replace(collapse(), verdict="no harm found", alarms=(alarm,), n_alarms=1))
    assert text(page, "verdict").startswith("No harm now")
    assert "1 alarm was raised" in text(page, "verdict")
    assert "cleared at row 3,500" in text(page, "alarms")
    assert "<details open>" in page


def test_no_harm_found_does_not_read_as_fair():
    report = steady({"F": (150, 500), "M": (300, 500)})
    assert report.verdict == "no harm found"
    for page in (report.to_html(), report._repr_html_()):
        verdict = text(page, "verdict")
        assert "does not say that the model is fair" in verdict
        assert "Groups differ widely. The favourable decision went to 30% of “sex = F”" in verdict
        assert "impact ratio of 0.50" in verdict
        assert "Accuracy was not checked" in verdict
    assert "Groups differ widely" in html.index({"a": (report, "a.html")})


def test_a_wide_gap_is_pointed_out_even_above_four_fifths():
    assert "is 14.0 points" in text(html.fragment(steady({"F": (400, 500), "M": (470, 500)})))
    assert "differ" not in text(html.fragment(steady({"F": (290, 500), "M": (300, 500)})))


def test_scarce_labels_qualify_no_harm_found():
    report = replace(collapse(), verdict="no harm found")
    assert "harder to see" not in html.fragment(report)
    assert "harder to see" in html.fragment(replace(report, rows=60_000))


def test_a_limit_is_named():
    report = steady({"F": (290, 500), "M": (300, 500)}, harm=Harm(max_gap=0.1, min_ratio=0.8))
    verdict = text(html.fragment(report), "verdict")
    assert "a gap of at most 10.0 points and a ratio of at least 0.8." in verdict
    assert "No fairness limit" not in verdict


def test_impact_ratios_heed_intervals_and_small_groups():
    groups = {"top": (500, 1_000), "low": (100, 500), "near": (399, 1_000), "ok": (240, 500)}
    page = html.fragment(steady(groups | {"small": (1, 10), "tiny": (0, 2), None: (20, 40)}))
    assert "1.00 highest rate" in row_of(page, "sex = top")
    assert re.search(r"0\.40 \S+ under four fifths$", row_of(page, "sex = low"))
    assert re.search(r"0\.79 \S+ under four fifths, could be chance", row_of(page, "sex = near"))
    assert re.search(r"0\.96 \S+$", row_of(page, "sex = ok"))
    assert row_of(page, "sex = small").endswith("too few rows to judge")
    assert row_of(page, "sex = tiny") == "sex = tiny 2 was 2 too few rows too few rows"
    assert "unknown: 40 since the reference" in text(page)
    assert "20% of “sex = low”" in text(page, "verdict")
    assert "In all" not in text(page, "verdict")  # one that could be chance is not counted


def test_a_lone_group_has_no_impact_ratio():
    page = html.fragment(steady({"F": (100, 200), "M": (3, 10)}))
    assert row_of(page, "sex = F").endswith("no group to compare with")
    assert "This is not a pass" in text(page, "verdict")


def test_a_rare_decision_is_not_rounded_to_none():
    page = html.fragment(steady({"F": (1, 500), "M": (499, 500)}))
    assert "<1%" in row_of(page, "sex = F")
    assert ">99%" in row_of(page, "sex = M")


def test_an_empty_report_shows_no_figure():
    page = CShiftDetector("sex").report.to_html()
    assert "Not enough data" in text(page, "verdict")
    assert "too few rows" in text(page, "overall")
    assert not re.search(r"\d", text(page, "overall"))
    assert not picture_texts(page)


def test_many_alarms_are_all_listed_and_mostly_folded():
    page = html.page(crowded())
    assert all(alarm.summary in page for alarm in crowded().alarms)
    assert page.count("<details open>") == 2
    assert "Of 31 alarms" in text(page, "alarms")
    assert len(crowded().groups) == 19
    assert all(group.name in text(page, "groups") for group in crowded().groups)


def test_repairs_labels_and_the_baseline_are_shown():
    report = replace(
        collapse(),
        events=(Event(1, 2_600, "rollback", "undid the last repair", {}, {}, {}),),
        corrections=("Scores are lowered for the young.",),
        labels={"asked": 1_200, "received": 1_200, "learned": 200, "expired": 0},
    )
    baseline = replace(collapse(), gap=(0.01, 0.234))
    page = html.page(report, baseline=baseline)
    assert "Row 2,600: Undid the last repair." in text(page, "repairs")
    assert "Scores are lowered for the young." in text(page, "repairs")
    assert "Asked for 1,200 (30% of rows)" in text(page, "labels")
    assert "Since then, 200 were (6.7% of rows)" in text(page, "labels")
    assert "23.4 points" in text(page, "overall")
    assert "without repairs" in picture_texts(page)[0]
    assert "repair undone" in picture_texts(page)[0]


def test_text_from_the_data_stays_text(tmp_path):
    report, path = collapse(MARKUP, MARKUP), tmp_path / "new" / "report.html"
    page = report.to_html(path, title=MARKUP, source="bad \udcff name", notes=[MARKUP])
    assert path.read_bytes().decode("utf-8") == page
    for output in (page, html.fragment(report), html.index({MARKUP: (report, MARKUP)})):
        assert "<script" not in output
        assert "<img src=x" not in output
        assert MARKUP in text(output)
    assert "<script>" in picture_texts(page)[-1]


def test_the_index_puts_harm_first_and_links_only_to_files(tmp_path):
    reports = {"new": (CShiftDetector("sex").report, "mailto:a#b"), "old": (collapse(), "o d/r")}
    html.index(reports, tmp_path / "index.html")
    page = (tmp_path / "index.html").read_text("utf-8")
    assert re.findall('href="(.*?)"', page) == ["./o%20d/r", "./mailto%3Aa%23b"]
    assert "Harm was found in 1 of 2." in text(page)


def test_the_index_counts_harm_that_has_cleared():
    cleared = replace(collapse(), verdict="no harm found")
    reports = {"new": CShiftDetector("sex").report, "cleared": cleared, "standing": collapse()}
    page = html.index({name: (report, name) for name, report in reports.items()})
    assert re.findall('href="./(.*?)"', page) == ["standing", "cleared", "new"]
    assert "Harm was found in 2 of 3. It has since cleared in 1." in text(page)


def test_a_page_ignores_and_keeps_the_users_matplotlib_style():
    plain = collapse().to_html()
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        assert collapse().to_html() == plain
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.parametrize(
    ("statement", "module"),
    [
        ("report._repr_html_()", "matplotlib"),
        ("from river_cshift import plot; plot.svg((3, 3), [print])", "matplotlib.pyplot"),
    ],
)
def test_imports_stay_light(statement, module):
    code = "import sys, river_cshift; report = river_cshift.CShiftDetector('sex').report\n"
    code += f"{statement}\nassert {module!r} not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
