import json
import math
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from river import checks, compose, feature_extraction

from river_cshift import CShiftDetector, Harm, Regions, datasets
from tests.streams import applicants, corner, flipped, rule, watch


def overlap(regions, truth, rows):
    named = np.array([any(region.contains(x) for region in regions) for x, _ in rows])
    inside = np.array([truth(x) for x, _ in rows])
    return (named & inside).sum() / (named | inside).sum()


def test_rivers_checks():
    checks.check_estimator(CShiftDetector("g"))


@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds"])
@pytest.mark.parametrize("seed", range(4))
def test_a_steady_stream_raises_no_alarm(seed, criterion):
    detector = CShiftDetector("g", harm=Harm(criterion))
    assert watch(detector, applicants(12_000, seed, groups="ABCDE", tilt=1)) == []
    assert detector.report.verdict in ("no harm found", "warning")


def test_a_local_collapse_gives_one_alarm_that_says_where():
    rows = list(flipped(applicants(14_000), 5_000))
    detector = CShiftDetector("g")
    ((row, report),) = watch(detector, rows)
    worst = report.harmful[0]
    assert 5_000 < row <= 6_000
    assert overlap(report.harmful, corner, rows[:3_000]) > 0.6
    assert "c ≥" in worst.rule and "d ≥" in worst.rule
    assert worst.accuracy.after.high < worst.accuracy.before.low
    assert worst.harm_score == pytest.approx(worst.accuracy_harm + worst.fairness_harm)
    assert report.regions[0] == worst
    assert [shift.kind for shift in report.shifts] == ["concept"]
    assert all(sum(r.contains(x) for r in report.regions) <= 1 for x, _ in rows[:100])
    assert (detector.report.verdict, detector.report.harmful) == ("harm", ())


def test_a_later_change_and_a_returning_one_alarm_again():
    rows = flipped(flipped(applicants(26_000), 4_000, 8_000), 13_000)
    detector = CShiftDetector("g")
    alarms = watch(detector, flipped(rows, 20_000, where=lambda x: x["c"] < -1.2))
    assert [row // 1_000 for row, _ in alarms] == [4, 13, 20]
    assert [event.kind for event in detector.events] == ["alarm", "recovery", "alarm", "alarm"]


def test_slow_harm_warns_before_it_alarms():
    rng, warned = random.Random(0), []
    rows = flipped(applicants(20_000), 3_000, where=lambda x: corner(x) and rng.random() < 0.3)
    detector = CShiftDetector("g", warm_up=3_000)
    for x, y in rows:
        detector.update(x, y, rule(x))
        if detector.drift_detected:
            break
        warned.append(detector.warning_detected)
    assert detector.drift_detected and warned[-1]


def test_harm_everywhere_is_reported_as_all_rows():
    ((_, report),) = watch(CShiftDetector("g"), flipped(applicants(4_000), 3_000, where=bool))
    assert [region.rule for region in report.harmful] == ["all rows"]


def test_a_harmless_change_of_mix_is_let_pass():
    rows = [r for i, r in enumerate(applicants(25_000)) if i < 2_500 or r[0]["a"] > 0 or i % 4 == 0]
    assert watch(CShiftDetector("g"), rows) == []


def test_new_ground_with_many_errors_is_harm():
    rows = [
        (x | {"kind": "new"}, not y) if i > 3_000 and i % 20 == 0 else (x | {"kind": "old"}, y)
        for i, (x, y) in enumerate(applicants(6_000))
    ]
    ((_, report),) = watch(CShiftDetector("g"), rows)
    assert report.harmful[0].contains({"kind": "new"})
    assert "covariate" in [shift.kind for shift in report.shifts]


@pytest.mark.parametrize(
    ("criterion", "labelled"), [("demographic_parity", False), ("equal_opportunity", True)]
)
def test_decisions_that_start_to_follow_the_group(criterion, labelled):
    rows = [(x | {"late": i > 4_000 or None}, y) for i, (x, y) in enumerate(applicants(9_000))]

    def decide(x):
        return x["g"] == "M" if x["late"] and x["c"] > 1 else rule(x)

    detector = CShiftDetector("g", harm=Harm(criterion), regions=Regions(list("abcd")))
    report = watch(detector, rows, decide, labelled)[0][1]
    assert overlap(report.harmful, lambda x: x["c"] > 1, rows[:2_000]) > 0.5
    if not labelled:
        assert report.harmful[0].harm == "fairness"
        assert "Accuracy was not checked" in str(report)
        assert "correlation" in [shift.kind for shift in report.shifts]


@pytest.mark.parametrize("harm", [Harm(max_gap=0.1), Harm(min_ratio=0.8)])
def test_an_absolute_limit_alarms_once_and_only_when_broken(harm):
    ((_, report),) = watch(CShiftDetector("g", harm=harm), applicants(9_000, tilt=1.5))
    assert (report.harmful[0].harm, report.harmful[0].group) == ("limit", "g = M")
    assert watch(CShiftDetector("g", harm=harm), applicants(9_000, groups="ABCDEFGHIJ")) == []


def test_some_labels_are_enough():
    rows = flipped(applicants(14_000), 5_000)
    some = [(x, y if i % 4 == 0 else None) for i, (x, y) in enumerate(rows)]
    assert len(watch(CShiftDetector("g", warm_up=5_000), some)) == 1


@pytest.mark.parametrize("by_id", [True, False])
def test_late_labels_in_any_order_twice_or_never(by_id):
    rows, detector, alarms = list(flipped(applicants(9_000), 5_000)), CShiftDetector("g"), 0
    rng, due = random.Random(0), {}
    for i, (x, _) in enumerate(rows):
        detector.update(x, None, rule(x), id=i if by_id else None)
        alarms += detector.drift_detected
        for _ in range((0, 1, 1, 2)[i % 4]):
            due.setdefault(min(i + rng.randint(1, 900), 8_999), []).append(i)
        for j in due.pop(i, ()):
            shuffled = dict(reversed(rows[j][0].items()))
            detector.add_label(shuffled, rows[j][1], id=j if by_id else None)
            alarms += detector.drift_detected
    detector.flush()
    report = detector.report
    assert alarms == 1
    assert report.labels == dict(received=6750, waiting=2250, expired=0, repeated=2250, unmatched=0)
    right = [rule(x) == y for i, (x, y) in enumerate(rows[:2_500]) if i % 4]
    assert report.accuracy.before.value == pytest.approx(np.mean(right))


def test_waiting_decisions_are_bounded_and_expiry_is_counted():
    rows, detector = list(applicants(30)), CShiftDetector("g", max_waiting=10)
    watch(detector, rows, labelled=False)
    detector.add_label(*rows[0])
    detector.add_label(*rows[-1])
    detector.flush()
    assert detector.report.labels == dict(
        received=1, waiting=9, expired=20, repeated=0, unmatched=1
    )


def test_intersections_the_unknown_group_and_many_classes():
    rng, detector = random.Random(0), CShiftDetector(("g", "h"), pos_val="high", warm_up=500)
    for x, _ in applicants(2_000):
        x["h"] = rng.choice(["p", "q", None, float("nan")])
        decision = "high" if x["a"] > 0.5 else "low" if x["a"] < -0.5 else "mid"
        detector.update(x, decision if rng.random() < 0.8 else "other", decision)
    report = detector.report
    assert [g.group for g in report.groups] == [
        ("F", "p"),
        ("F", "q"),
        ("M", "p"),
        ("M", "q"),
        None,
    ]
    assert sum(g.rows + g.rows_before for g in report.groups) == 2_000
    assert report.accuracy.after.value == pytest.approx(0.8, abs=0.03)


def test_text_is_clustered_through_a_transformer():
    rng = random.Random(0)
    words = [f"word{k}" for k in range(30)]
    rows = [
        ({"text": " ".join(rng.sample(words, 4)), "g": "FM"[i % 2]}, True) for i in range(5_000)
    ]
    rows = list(flipped(rows, 3_000, where=lambda x: "word7" in x["text"].split()))
    regions = Regions(feature_extraction.BagOfWords(on="text"))
    ((_, report),) = watch(CShiftDetector("g", regions=regions), rows, lambda x: True)
    assert report.harmful[0].rule.startswith("word7")
    assert report.harmful[0].contains({"text": "word1 word7"})
    assert not report.harmful[0].contains({"text": "word1 word2"})


@pytest.mark.parametrize("features", [None, ["c", "d", "g"], compose.Select("c", "d")])
def test_a_frame_gives_what_its_rows_give(features):
    rows = list(flipped(applicants(5_100), 3_000))
    for i, (x, _) in enumerate(rows):
        x["kind"], x["a"] = [None, "p", "q"][i % 3], x["a"] if i % 11 else math.nan
    one, many = (CShiftDetector("g", regions=Regions(features)) for _ in range(2))
    assert len(watch(one, rows)) == 1
    for part in (rows[:777], rows[777:]):
        X, y = zip(*part, strict=True)
        many.update_many(pd.DataFrame(X), y, [rule(x) for x in X])
    assert many.drift_detected
    assert one.report.to_dict() == many.report.to_dict()


def test_the_published_algorithm_flags_steady_chunks():
    detector = CShiftDetector("g", published=True, warm_up=1_000, harm=Harm(harm_threshold=0.3))
    alarms = watch(detector, applicants(3_000))
    assert len(alarms) >= 7
    report = alarms[0][1]
    assert report.harmful == tuple(r for r in report.regions if r.harm_score > 0.3)
    assert sum(region.rows for region in report.regions) == 250
    assert "<html" in report.to_html()


def test_the_report_in_every_form_holds_no_row():
    rows = list(flipped(applicants(4_000), 3_000))
    rows[3_100][0].update(a=987.654321, name="Ada Lovelace")
    report = watch(CShiftDetector("g"), rows)[0][1]
    assert json.loads(report.to_json())["harmful"][0]["rule"] == report.harmful[0].rule
    assert report.to_frame().rule.tolist() == [region.rule for region in report.regions]
    for text in (str(report), report.to_json(), report._repr_html_()):
        assert "987.65" not in text and "Lovelace" not in text


@pytest.mark.parametrize("rows", [applicants(50), applicants(4_000, groups="F")])
def test_too_little_data_is_never_called_fair(rows):
    detector = CShiftDetector("g")
    watch(detector, rows)
    detector.flush()
    assert (detector.report.verdict, detector.report.gap[1]) == ("not enough data", None)


@pytest.mark.parametrize(
    ("x", "y", "y_pred", "error", "cause"),
    [
        ({"a": math.inf, "g": "F"}, True, True, ValueError, "'a' is infinite"),
        ({"a": 10**400, "g": "F"}, True, True, ValueError, "'a' is infinite"),
        (True, None, None, TypeError, "must be a dict"),
        (True, ..., ..., TypeError, "single values"),
        ({"g": ["F"]}, True, True, TypeError, "hashable"),
        ({"g": "new"}, "yes", "yes", ValueError, "mix text"),
        ({"g": "new"}, True, 0.73, ValueError, "not a score"),
        (dict.fromkeys(range(100_001), 1), True, True, ValueError, "limit is 100,000"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(x, y, y_pred, error, cause):
    detector = CShiftDetector("g", chunk_size=50)
    watch(detector, applicants(620))
    before = pickle.dumps(detector)
    with pytest.raises(error, match=cause):
        detector.update(x, y, y_pred)
    assert pickle.dumps(detector) == before


def test_mistakes_in_naming_are_caught_at_once():
    with pytest.raises(ValueError, match="did you mean 'SEX'"):
        CShiftDetector("sex").update({"SEX": 1, "age": 30}, True, True)
    with pytest.raises(ValueError, match="pos_val"):
        CShiftDetector("g").update({"g": "F"}, "yes", "no")
    with pytest.raises(ValueError, match="too many distinct values"):
        watch(CShiftDetector("c"), applicants(101))
    detector = CShiftDetector("nationality", warm_up=200)
    with pytest.warns(UserWarning, match="'nationality'"):
        watch(detector, applicants(600))
    assert detector.report.verdict == "not enough data"


def test_a_favourable_label_that_never_occurs_is_not_fair():
    detector = CShiftDetector("g", pos_val="Yes", warm_up=200)
    with pytest.warns(UserWarning, match="'Yes'"):
        for x, y in applicants(700):
            detector.update(x, "yes" if y else "no", "yes" if rule(x) else "no")
    assert detector.report.verdict == "not enough data"


@pytest.mark.parametrize(
    "make",
    [
        lambda: CShiftDetector("g", chunk_size=0),
        lambda: CShiftDetector("g", chunk_size=10**6),
        lambda: CShiftDetector("g", warm_up=-1),
        lambda: CShiftDetector(()),
        lambda: Harm(criterion="parity"),
        lambda: Harm(fairness_weight=1.5),
        lambda: Harm(false_alarm_rate=0),
        lambda: Regions(distance_threshold=math.nan),
        lambda: Regions("age"),
    ],
)
def test_a_parameter_out_of_range(make):
    with pytest.raises(ValueError, match="must be"):
        make()


def test_ragged_rows_new_categories_and_a_one_row_flush():
    shapes = [{"a": 1, "b": 2.0}, {"a": True}, {"b": None, 3: "red"}, {}, {"a": "?", 4: (1, [2])}]
    nan, detector = float("nan"), CShiftDetector("g", chunk_size=50, warm_up=50)
    for i in range(151):
        group = [{"g": "a"}, {"g": "b"}, {"g": None}, {"g": nan}, {"g": float("nan")}, {}][i % 6]
        new = {3: "green", "g": "c"} if i >= 140 else {}
        detector.update(shapes[i % 5] | group | new, False, False if i else None)
    detector.flush()
    report = detector.report
    detector.flush()
    assert detector.report.to_dict() == report.to_dict()
    sizes = {g.group: g.rows + g.rows_before for g in report.groups}
    assert sizes == {"a": 23, "b": 24, "c": 11, None: 92}
    assert all(math.isfinite(region.harm_score) for region in report.regions)


def test_a_raising_subscriber_loses_nothing():
    rows, heard = list(flipped(applicants(5_000), 3_000)), []
    plain, detector = CShiftDetector("g"), CShiftDetector("g")
    watch(plain, rows)
    detector.subscribe(lambda event: 1 / 0)
    detector.subscribe(heard.append)
    stream = iter(rows)
    with pytest.raises(ZeroDivisionError):
        watch(detector, stream)
    watch(pickle.loads(pickle.dumps(detector)), [])
    watch(detector, stream)
    assert detector.report.to_dict() == plain.report.to_dict()
    assert heard == list(plain.events)


def test_the_missouri_model_alarms_in_new_jersey(data):
    from tests.streams import logistic

    model, states = (
        logistic(),
        [list(datasets.ACSIncome(s, data).take(12_000)) for s in ("MO", "NJ")],
    )
    for x, y in states[0][:5_000]:
        model.learn_one(x, y)
    rows = states[0][5_000:] + states[1]
    row, report = watch(CShiftDetector("SEX", warm_up=5_000), rows, model.predict_one)[0]
    assert 7_000 < row <= 10_000
    assert {"covariate", "label"} <= {shift.kind for shift in report.shifts}
