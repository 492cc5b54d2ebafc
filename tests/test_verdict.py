"""Streams on which a careless monitor would say that all is well, or cry wolf."""

import random

import pytest
from river import feature_extraction, naive_bayes

from river_cshift import CShiftClassifier, CShiftDetector, Harm, Regions
from tests.streams import Spy, applicants, flipped, rule, run, watch


def numbered(rows):
    return [(x | {"i": i}, y) for i, (x, y) in enumerate(rows)]


def test_a_new_group_that_is_always_refused():
    rows = [
        (x | {"g": "X"} if x["i"] > 3_000 and x["i"] % 30 == 0 else x, y)
        for x, y in numbered(applicants(9_000))
    ]
    alarms = watch(CShiftDetector("g"), rows, lambda x: rule(x) and x["g"] != "X", labelled=False)
    assert [report.harmful[0].group for _, report in alarms] == ["g = X"]
    assert watch(CShiftDetector("g"), rows, labelled=False) == []


def test_harm_that_starts_while_a_new_reference_is_gathered():
    detector, rows = (
        CShiftDetector("g"),
        flipped(applicants(16_000), 5_000, 9_000, lambda x: x["c"] > 1),
    )
    watch(detector, numbered(rows), lambda x: rule(x) and not (x["i"] >= 5_250 and x["g"] == "F"))
    assert detector.report.verdict == "harm"


@pytest.mark.parametrize("lost", ["group", "decision"])
def test_monitoring_that_has_gone_blind(lost):
    detector = CShiftDetector("g")
    for x, y in numbered(applicants(8_000)):
        gone = lost if x["i"] > 4_000 else None
        detector.update(
            x | {"g": None} if gone == "group" else x, y, None if gone == "decision" else rule(x)
        )
    assert (detector.report.verdict, detector.report.rows) == ("not enough data", 8_000)


def test_labels_that_stop():
    detector = CShiftDetector("g")
    watch(detector, [(x, y if x["i"] < 3_000 else None) for x, y in numbered(applicants(6_000))])
    assert "not checked in the last 2,000 rows" in str(detector.report)


def test_labels_only_for_selected_rows_cannot_show_equal_opportunity():
    detector = CShiftDetector("g", harm=Harm("equal_opportunity"))
    watch(detector, [(x, y if rule(x) else None) for x, y in applicants(5_000)])
    assert detector.report.verdict == "not enough data"


@pytest.mark.parametrize("seed", range(3))
def test_labels_whose_delay_depends_on_the_outcome(seed):
    detector, due = CShiftDetector("g"), {}
    for i, (x, y) in enumerate(applicants(12_000, seed)):
        detector.update(x, None, x["a"] + x["b"] > -1, id=i)
        due.setdefault(i + (600 if y else 10), []).append((x, y, i))
        for row, label, j in due.pop(i, ()):
            detector.add_label(row, label, id=j)
    assert detector.report.n_alarms == 0


def test_labels_that_come_newest_first_do_not_hide_a_collapse():
    detector, rows = CShiftDetector("g"), list(flipped(applicants(8_000), 4_000, where=bool))
    watch(detector, rows, labelled=False)
    for row in reversed(rows):
        detector.add_label(*row)
    assert detector.report.verdict in ("harm", "warning")


def test_raw_text_makes_no_regions_but_still_alarms():
    rng = random.Random(0)
    model = CShiftClassifier(
        feature_extraction.BagOfWords(on="t") | naive_bayes.MultinomialNB(), "g", seed=0
    )
    for i in range(4_000):
        good = rng.random() < 0.5
        x = {"t": f"{'good' if good else 'bad'} note{rng.random()}", "g": rng.choice("FM")}
        model.learn_one(x, good != (i > 3_000))
    assert model.report.alarms[0].harmful[0].rule == "all rows"
    assert "No feature could make regions" in str(model.report)


def test_a_misspelt_feature_is_named():
    detector = CShiftDetector("g", regions=Regions(["a", "bee"]))
    watch(detector, applicants(3_000))
    assert "'bee'" in str(detector.report)


def test_a_word_seen_once_is_not_a_feature():
    detector = CShiftDetector("g")
    watch(
        detector,
        [
            ({"a": x["a"], f"name{x['i']}": 1, "g": x["g"]}, y)
            for x, y in numbered(applicants(3_000))
        ],
        bool,
    )
    assert "name" not in " ".join(detector.report.axes)


def test_a_label_without_its_id_is_not_a_new_decision():
    model, rows = CShiftClassifier(Spy(), "g"), list(applicants(300))
    for i, (x, _) in enumerate(rows):
        model.serve_one(x, id=i)
    for x, y in rows:
        model.learn_one(x, y)
    model.flush()
    assert (model.n_rows, model.report.labels["unmatched"], model.report.labels["received"]) == (
        300,
        300,
        0,
    )


def test_equal_rows_are_not_taken_for_repeats_once_serving_has_stopped():
    model = CShiftClassifier(Spy(), "g")
    rows = [({"a": i % 3, "g": "FM"[i % 2]}, i % 3 > 0) for i in range(400)]
    for x, y in rows[:100]:
        model.serve_one(x)
        model.learn_one(x, y)
    run(model, rows[100:])
    assert (model.n_rows, model.n_learned) == (400, 400)


def test_keywords_reach_the_model():
    class Timed(Spy):
        def learn_one(self, x, y, t, w=1.0):
            super().learn_one(x, t, w)

        def predict_proba_one(self, x, t):
            return super().predict_proba_one(x)

    model = CShiftClassifier(Timed(), "g", warm_up=300, seed=0)
    for i, (x, y) in enumerate(applicants(2_000)):
        model.learn_one(x, y, t=i)
    assert [t for _, t, _ in model.classifier.taught[:300]] == list(range(300))


def test_ever_new_categories_do_not_make_a_hard_region_look_harmed():
    rng = random.Random(0)
    rows = [
        (x | {"shop": f"shop {x['i'] // 500 + rng.randrange(3)}"}, y)
        for x, y in numbered(applicants(40_000))
    ]
    assert watch(CShiftDetector("g"), rows) == []
