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
from sklearn.linear_model import LogisticRegression

from river_cshift import CShiftClassifier, CShiftDetector, Event, Harm
from river_cshift.report import Change, ClusterStep, Estimate, Shift, html, trail

MARKUP = '<script>document.title="ran"</script><img src=x>&amp; $\\oops{$ 東京\x07'


def audit(X, y, y_pred, sensitive="sex", **settings):
    detector = CShiftDetector(sensitive, **{"warm_up": 1_000} | settings)
    detector.update_many(X, y, y_pred)
    detector.flush()
    return detector.report


def loans(feature="age", group="F"):
    """The young stop repaying at row 2,000."""
    rng, n = np.random.default_rng(0), 4_000
    age, income = rng.uniform(18, 78, n), rng.normal(50, 15, n)
    X = pd.DataFrame({feature: age, "income": income, "sex": rng.choice([group, "M"], n)})
    y = (income + rng.normal(0, 5, n) > 50) & ~((np.arange(n) >= 2_000) & (age < 33))
    return X, y, income


@functools.cache
def collapse(feature="age", group="F"):
    X, y, income = loans(feature, group)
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
        replace(alarm, row=row, rows=50, cleared_at=None, harmful=(region,) * 7)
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


@functools.cache
def monthly():
    """As `collapse`, at 40 rows a day from 1 January, with no labels yet for the last month."""
    X, y, income = loans()
    time = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(len(X)) // 40, "D")
    y = pd.Series(np.where(y, "repaid", "lost")).where(time.month < 4)
    detector = CShiftDetector("sex", warm_up=1_000, period="month", pos_val="repaid")
    detector.update_many(X, y, np.where(income > 50, "repaid", "lost"), score=income, time=time)
    detector.flush()
    return detector.report


@functools.cache
def repaired():
    """A fitted model that is corrected after the collapse, and its own decisions' accuracy."""
    X, y, _ = loans()
    fitted = LogisticRegression().fit(X[["age", "income"]][:1_000], y[:1_000])
    model = CShiftClassifier(fitted, "sex", warm_up=1_000)
    for x, label in zip(X.to_dict("records"), y.tolist(), strict=True):
        model.learn_one(x, label)
    model.flush()
    return model.report, fitted.predict(X[["age", "income"]]) == y


def answers(page):
    pairs = re.findall(r"<dt>([^<]*\?)</dt> <dd>(.*?)</dd>", page, re.S)
    return {question: text(answer) for question, answer in pairs}


def in_words(row):
    date = pd.Timestamp("2026-01-01") + pd.Timedelta(days=(row - 1) // 40)
    return f"{date.day} {date:%B %Y}"


def test_the_page_begins_with_seven_answers_in_dates():
    report = monthly()
    page, alarm = report.to_html(), report.alarms[0]
    assert re.findall(r'<section id="(\w+)"', page) == [
        *("verdict", "periods", "timeline", "alarms", "changes"),
        *("groups", "labels", "terms", "settings"),
    ]
    problem, whom, size, since, done, helped, step = answers(page).values()
    assert f"raised on {in_words(alarm.row)} is still open on 10 April 2026" in problem
    assert "age <" in whom
    assert re.search(r"fell from \d+% to \d+%", size)
    assert "2026-04 has too few labels so far. In 2026-03, overall accuracy is" in size
    assert str(report.periods[-2].accuracy) in size
    assert since == f"Since about {in_words(alarm.start)}."
    assert done.startswith("Nothing")
    assert helped == "There is no repair to judge."
    assert step.startswith("Find the cause")

    table = text(page, "periods")
    assert table.index("2026-04") < table.index("2026-03") < table.index("2026-01")
    assert "is treated in 2026-04" in text(page, "groups")
    assert "favourable outcome is “repaid”" in text(page, "settings")
    assert "within 20,000 rows is set to be at most 5%" in text(page, "settings")
    assert len(picture_texts(page)) == 6


def test_without_periods_the_latest_rows_lead():
    report, (_, y, income) = collapse(), loans()
    assert report.latest.accuracy.after.value == pytest.approx((y == (income > 50))[-2_000:].mean())
    size = answers(html.fragment(report))["How large?"]
    assert f"latest 2,000 rows, overall accuracy is {report.latest.accuracy.after}" in size


def test_an_alarms_table_holds_the_figures_of_its_sentence():
    rng, n = np.random.default_rng(0), 4_000
    X = pd.DataFrame({"age": rng.uniform(18, 78, n), "sex": rng.choice(["F", "M", "X"], n)})
    selected = rng.random(n) < np.where((np.arange(n) >= 2_000) & (X.sex == "F"), 0.2, 0.6)
    report = audit(X, None, selected)
    region = next(r for r in report.alarms[0].harmful if r.harm == "fairness")
    own, others = region.evidence.values()
    told = float(re.search(r"to ([\d.]+) points", region.finding)[1])
    assert 100 * abs(others.after.value - own.after.value) == pytest.approx(told, abs=0.5)
    page = html.fragment(report)
    assert f"{others.after.value:.0%}" in row_of(page, "Selection rate, the other groups")
    assert "Accuracy," not in text(page).split("Rates by group")[0].split("Alarm at")[1]

    region = collapse().alarms[0].harmful[0]
    figures = re.search(r"from (\d+%) to (\d+%)", region.finding).groups()
    line = row_of(html.fragment(collapse()), next(iter(region.evidence)).capitalize())
    assert re.search("{} .* {} ".format(*figures), line)


def test_only_shifts_that_matter_are_listed_by_size():
    (measured,) = (s for s in collapse().alarms[0].shifts if s.kind == "concept")
    assert 0.05 < measured.size < 0.25  # an eighth of the outcomes changed
    sizes = dict(covariate=0.2, label=0.3, concept=0.04, demographic=0.1, correlation=0.01)
    shifts = tuple(Shift(kind, "so.", size) for kind, size in sizes.items())
    report = replace(collapse(), alarms=(replace(collapse().alarms[0], shifts=shifts),))
    listed = re.findall(r"\((\w+) shift, about (\d+)%", html.fragment(report))
    assert listed == [("label", "30"), ("covariate", "20"), ("concept", "4")]


def test_a_classifier_is_shown_beside_its_own_uncorrected_decisions():
    report, right = repaired()
    bare, served = report.bare.latest.accuracy.after, report.latest.accuracy.after
    assert bare.value == pytest.approx(right[report.latest.start - 1 :].mean())
    page = report.to_html()
    helped = answers(page)["Did it help?"]
    assert helped.startswith("Yes")
    assert f"{served.value:.1%} as served and {bare.value:.1%} for the bare model" in helped
    assert "in force" in answers(page)["What was done?"]
    assert "bare model" in picture_texts(page)[0]
    first = next(event.row for event in report.events if "version" in event.evidence)
    assert "too early" in answers(html.fragment(replace(report, rows=first)))["Did it help?"]


def test_repairs_that_do_worse_lately_are_not_hidden_by_the_whole():
    report, better = repaired()[0], Estimate(0.999, 0.998, 1.0, 2_000)
    latest = replace(report.latest, accuracy=Change(better, better))
    report = replace(report, verdict="no harm found", bare=replace(report.bare, latest=latest))
    assert report.accuracy.after.value > report.bare.accuracy.after.value
    page = html.fragment(report)
    assert "but the repairs do worse" in text(page, "verdict")
    assert answers(page)["Did it help?"].startswith("No")
    assert "roll back" in answers(page)["What next?"]


def test_a_cleared_alarm_is_still_shown():
    alarm = replace(collapse().alarms[0], cleared_at=3_500)
    page = html.fragment(replace(collapse(), verdict="no harm found", alarms=(alarm,), n_alarms=1))
    assert text(page, "verdict").startswith("No harm now")
    assert answers(page)["Since when?"].endswith(f"from about row {alarm.start:,} to row 3,500.")
    assert "The last harm was to everyone in the region “age <" in answers(page)["For whom?"]
    assert "closed at row 3,500" in text(page)
    assert "<details open>" in page
    accept = Event(2, 3_500, "accept", "accepted", {"alarm_rows": [alarm.row]}, {}, {})
    report = replace(collapse(), verdict="no harm found", alarms=(alarm,), events=(accept,))
    assert "not shown to have gone" in answers(html.fragment(report))["Since when?"]


def test_no_harm_found_does_not_read_as_fair():
    report = steady({"F": (150, 500), "M": (300, 500)})
    assert report.verdict == "no harm found"
    for page in (report.to_html(), report._repr_html_()):
        verdict = text(page, "verdict")
        assert "does not say that the model is fair" in verdict
        assert "the favourable decision went to 30% of “sex = F”" in verdict
        assert "“sex = F” gets the favourable decision at 0.50" in answers(page)["For whom?"]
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
    assert "unknown: 40 of these" in text(page)
    assert "% of “sex = low” and" in text(page, "verdict")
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
    assert all(f"Alarm at row {alarm.row:,}" in page for alarm in crowded().alarms)
    assert page.count("<details open>") == 2
    assert "Of 31 alarms" in text(page, "alarms")
    assert len(crowded().groups) == 19
    assert all(group.name in text(page, "groups") for group in crowded().groups)


def test_versions_labels_and_the_baseline_are_shown():
    messages = ["the overall correction is in use", *["the overall correction is refitted"] * 40]
    messages += ["what version 40 served is served again"]
    events = tuple(
        Event(k, 2_000 + 10 * k, "repair", f"version {k}: {message}", {"version": k}, {}, {})
        for k, message in enumerate(messages, 1)
    )
    report = replace(
        collapse(),
        events=events,
        corrections=("Scores are lowered for the young.",),
        labels={"asked": 1_200, "received": 1_200, "learned": 200, "expired": 0},
    )
    page = html.page(report, baseline=replace(collapse(), gap=(0.01, 0.234)))
    assert text(page, "repairs").endswith(
        "Row 2,420 version 42 What version 40 served is served again. "
        "Row 2,020 to row 2,410 versions 2 to 41 The corrections in force were refitted 40 times. "
        "Row 2,010 version 1 The overall correction is in use."
    )
    assert "changed 42 times, last at row 2,420" in answers(page)["What was done?"]
    assert "Scores are lowered for the young." in text(page, "repairs")
    assert "Asked for 1,200 (30% of rows)" in text(page, "labels")
    assert "Since then, 200 were (6.7% of rows)" in text(page, "labels")
    assert "23.4 points" in text(page, "overall")
    assert "bare model" in picture_texts(page)[0]


def test_the_traces_stay_small_and_keep_a_short_alarm(monkeypatch):
    def step(scene, row):
        return ClusterStep(row, (1,), (1.0,), (float(row == 7_250),), False)

    monkeypatch.setattr(trail, "_cluster_step", step)
    clusters, days = trail.ClusterTrail(), trail.DayTrail()
    for row in range(250, 1_000_001, 250):
        clusters.note(object, row, eventful=row == 7_250)
        days.note(np.array([row - 1]), np.array([row / 250 * 86_400]), np.nan)
    assert 20 <= len(clusters.steps) < 48
    assert [s.row for s in clusters.steps if s.harmed[0]] == [7_250]
    assert len(days.rows) <= 2_048
    assert days.dates([1, 250, 1_000_000]) == {250: "1970-01-02", 1_000_000: "1980-12-14"}


def test_text_from_the_data_stays_text(tmp_path):
    report, path = collapse(MARKUP, MARKUP), tmp_path / "new" / "report.html"
    page = report.to_html(path, title=MARKUP, source="bad \udcff name", notes=[MARKUP])
    assert path.read_bytes().decode("utf-8") == page
    for output in (page, html.fragment(report), html.index({MARKUP: (report, MARKUP)})):
        assert "<script" not in output
        assert "<img src=x" not in output
        assert MARKUP in text(output)
    months = [replace(period, groups=report.groups) for period in monthly().periods]
    assert "<script>" in " ".join(picture_texts(html.page(replace(report, periods=months))))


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
