import json
import pickle

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

from river_cshift import CShiftDetector, Harm
from river_cshift.report import reporter, tally
from tests.loans import INPUTS, MONTH, loans

WARM_UP = 2 * MONTH


def watch(rows, labels=True, sensitive="sex", **settings):
    settings = {"warm_up": WARM_UP, "period": "month"} | settings
    detector = CShiftDetector(sensitive, **settings)
    y = rows.repaid if labels is True else labels
    detector.update_many(rows[INPUTS], y, rows.approved, id=rows.loan, score=rows.p, time=rows.date)
    detector.flush()
    return detector


def figures(report):
    periods = report.to_dict()["periods"]
    return [{k: v for k, v in p.items() if k not in ("verdict", "summary")} for p in periods]


@pytest.fixture(scope="module")
def rows():
    return loans(5)


def test_estimates_agree_with_scikit_learn_and_fairlearn(rows):
    report = watch(rows, sensitive=("sex", "town")).report
    reference = rows[:WARM_UP]
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(reference.p, reference.repaid)
    assert [period.name for period in report.periods] == [f"2026-0{k}" for k in range(1, 6)]
    for period, (_, month) in zip(report.periods, rows.groupby(rows.date.dt.month), strict=True):
        y, decided, chance = month.repaid, month.approved, isotonic.predict(month.p)
        assert (period.rows, period.labels, period.labels_in.value) == (MONTH, MONTH, 1)
        for estimate, expected, within in [
            (period.selection, decided.mean(), 1e-12),
            (period.accuracy, metrics.accuracy_score(y, decided), 1e-12),
            (period.recall, metrics.recall_score(y, decided), 1e-12),
            (period.precision, metrics.precision_score(y, decided), 1e-12),
            (period.auc, metrics.roc_auc_score(y, month.p), 3e-4),
            (period.calibration, y.mean() - chance.mean(), 2e-3),
            (period.expected_accuracy, np.where(decided, chance, 1 - chance).mean(), 3e-3),
        ]:
            assert estimate.value == pytest.approx(expected, abs=within)
            assert estimate.value - 0.05 < estimate.low < estimate.value < estimate.high
    rates = {"selection": fair.selection_rate, "false_positive": fair.false_positive_rate}
    rates |= {"true_positive": fair.true_positive_rate, "precision": metrics.precision_score}
    for groups, by in ((period.groups, ["sex", "town"]), (period.attributes["sex"], "sex")):
        frame = fair.MetricFrame(
            metrics=rates, y_true=y, y_pred=decided, sensitive_features=month[by]
        )
        assert len(groups) == len(frame.by_group)
        for group in groups:
            found = {name: group.rates[name].after.value for name in rates}
            assert found == pytest.approx(frame.by_group.loc[group.group].to_dict())
            assert group.impact_interval[0] < group.impact_ratio < group.impact_interval[1]
        assert min(g.impact_ratio for g in groups) == pytest.approx(frame.ratio()["selection"])
    assert json.loads(report.to_json())["periods"][-1]["auc"]["value"] == period.auc.value


def test_stability_is_the_usual_index_over_the_references_deciles(rows):
    last = rows.date.dt.month == 5
    moved = rows.assign(income=rows.income + 8 * last, p=rows.p ** (1 + last))
    *_, steady, period = watch(moved).report.periods
    for name, index in (
        ("p", period.score_stability),
        ("income", period.input_stability["income"]),
    ):
        cuts = np.quantile(moved[name][:WARM_UP], np.linspace(0.1, 0.9, 9))
        p, q = (
            np.bincount(np.searchsorted(cuts, part), minlength=10) / len(part)
            for part in (moved[name][:WARM_UP], moved[name][last])
        )
        assert 0.1 < index.low < (q - p) @ np.log(q / p) < index.high
        assert index.value == pytest.approx((q - p) @ np.log(q / p), rel=0.05)
    assert steady.score_stability.low == period.input_stability["town"].low == 0


def test_late_labels_and_single_rows_give_the_same_figures(rows):
    detector = CShiftDetector("sex", warm_up=WARM_UP, period="month", chunk_size=333)
    for row in rows.to_dict("records"):
        x = {name: row[name] for name in INPUTS}
        detector.update(x, None, row["approved"], id=row["loan"], score=row["p"], time=row["date"])
    detector.flush()
    assert {(p.labels, p.verdict) for p in detector.report.periods} == {(0, "not enough data")}
    detector, shuffled = pickle.loads(pickle.dumps(detector)), rows.sample(frac=1, random_state=0)
    detector.add_labels(shuffled.loan, shuffled.repaid)
    detector.flush()
    assert figures(detector.report) == figures(watch(rows).report)


def test_each_period_has_its_own_verdict():
    rows = loans(8, harmed=[4])
    report = watch(rows, rows.repaid.where(rows.date.dt.month < 8)).report
    verdicts = {int(period.name[-2:]): period.verdict for period in report.periods}
    assert verdicts[1] == verdicts[8] == "not enough data"
    assert (verdicts[4], verdicts[7]) == ("harm", "no harm found")
    assert (verdicts[3] == "harm") == (report.alarms[0].since < "2026-04")
    harmed = report.periods[3]
    assert harmed.accuracy.high < harmed.expected_accuracy.low
    assert harmed.calibration.high < 0
    assert any("never clears an alarm" in note for note in report.notes)


def test_a_period_keeps_an_alarm_that_the_report_has_dropped(monkeypatch):
    monkeypatch.setattr(reporter, "_KEPT_ALARMS", 2)
    report = watch(loans(11, harmed=[3, 7, 11])).report
    assert report.n_alarms > len(report.alarms)
    assert report.periods[6].verdict == "harm"


def test_late_labels_that_clear_an_alarm_free_the_months_after_the_recovery():
    rows = loans(10, harmed=[3])
    detector = watch(rows, None)
    detector.add_labels(rows.loan, rows.repaid)
    detector.flush()
    (alarm,), verdicts = detector.report.alarms, [p.verdict for p in detector.report.periods]
    assert alarm.cleared_at == len(rows)
    assert (verdicts[2], *set(verdicts[6:])) == ("harm", "no harm found")


def test_bands_are_the_same_for_rows_and_frames(rows):
    rows = rows[:600].assign(age=rows.age.mask(rows.index % 50 == 0))
    settings = {"sensitive": ("sex", "age"), "bands": {"age": [60, 25]}, "warm_up": 100}
    detector = CShiftDetector(**settings).clone()
    for x in rows.to_dict("records"):
        detector.update({name: x[name] for name in INPUTS}, x["repaid"], x["approved"])
    with pytest.raises(ValueError, match="must be a number"):
        detector.update({"sex": "F", "age": "old"}, True, True)
    detector.flush()
    assert detector.report.groups == watch(rows, **settings).report.groups
    sizes = {group.group: group.rows for group in detector.report.attributes["age"]}
    assert sizes["25 to under 60"] == rows.age[100:].between(25, 59).sum()
    with pytest.raises(ValueError, match="not a sensitive attribute"):
        CShiftDetector("sex", bands={"age": [25]})


def test_a_month_without_labels_stays_in_an_open_alarm():
    rows = loans(5, harmed=[4, 5])
    period = watch(rows, rows.repaid.where(rows.date.dt.month < 5)).report.periods[-1]
    assert (period.verdict, period.accuracy.value) == ("harm", None)
    assert period.expected_accuracy.value > 0.75


def test_labels_for_approved_rows_alone_give_no_expected_accuracy(rows):
    period = watch(rows, rows.repaid.where(rows.approved)).report.periods[-1]
    assert period.expected_accuracy.value is None
    assert period.labels_in.value == pytest.approx(period.selection.value)


def test_a_tiny_group_is_withheld_and_cannot_be_subtracted(rows):
    rare = rows.index >= len(rows) - 3
    period = watch(rows.assign(sex=rows.sex.mask(rare, "X"))).report.periods[-1]
    group = period.groups[-1]
    assert (group.rows, group.impact_ratio, group.impact_interval) == (3, None, None)
    assert {change.after.value for change in group.rates.values()} == {None}
    assert (period.rows, period.accuracy.n) == (MONTH, MONTH - 3)


@pytest.mark.parametrize(
    ("period", "form"), [("day", "%Y-%m-%d"), ("week", "%G-W%V"), ("month", "%Y-%m")]
)
def test_periods_follow_the_local_clock_through_summer_time(period, form, rows):
    local = rows.assign(date=rows.date.dt.tz_localize("UTC").dt.tz_convert("America/New_York"))
    detector = watch(local, None, period=period)
    detector.add_labels(rows.loan, rows.repaid)
    detector.flush()
    expected = local.date.dt.strftime(form).value_counts().sort_index()
    found = [(p.name, p.rows, p.labels) for p in detector.report.periods]
    assert found == [(name, n, n) for name, n in expected.items()]


def test_periods_are_bounded_and_rows_without_a_time_are_counted(rows, monkeypatch):
    monkeypatch.setattr(tally, "MAX_PERIODS", 1)
    report = watch(rows.assign(date=rows.date.mask(rows.index == 3_500)), period="quarter").report
    assert [(p.name, p.start, p.rows) for p in report.periods] == [
        ("2026-Q2", "2026-04-01", 2 * MONTH)
    ]
    assert "no period: 1." in " ".join(report.notes)


def test_what_cannot_be_judged_is_never_no_harm(rows):
    for detector in (
        watch(rows.assign(sex="F")),
        watch(rows, None, sensitive=None),
        watch(rows, rows.repaid.where(rows.approved), harm=Harm("equal_opportunity")),
    ):
        assert {p.verdict for p in (detector.report, *detector.report.periods)} == {
            "not enough data"
        }


def test_the_report_names_the_favourable_value_and_an_unknown_period_is_refused(rows):
    words = rows.replace({"repaid": {True: "paid", False: "lost"}})
    words["approved"] = pd.Series(np.where(rows.approved, "paid", "lost"))
    assert watch(words[:200], pos_val="paid").report.favourable == "paid"
    with pytest.raises(ValueError, match="period must be one of"):
        CShiftDetector(period="year")
