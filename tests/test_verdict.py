"""Streams on which a careless monitor would say that all is well, or cry wolf."""

import functools
import random
import re

import numpy as np
import pytest
from river import feature_extraction, naive_bayes

from benchmarks import verdicts
from benchmarks.verdicts import CHANGE, FAULTS, HARMS, QUIET, SCENARIOS, Stream
from river_cshift import CShiftClassifier, CShiftDetector, Harm, Regions
from river_cshift.data.batch import Batch
from river_cshift.harm.reference import Reference
from tests.streams import Spy, applicants, flipped, rule, run, watch

SEED = 1


@functools.cache
def report_on(scenario):
    return verdicts.stream(scenario, SEED).watch().report


def part(stream, start, stop=None):
    return Stream(stream.rows[start:stop])


@pytest.mark.parametrize("scenario", HARMS)
def test_harm_is_found_and_stays_open(scenario):
    report = report_on(scenario)
    assert report.verdict == "harm"
    assert report.limits or report.alarms[0].row > CHANGE


@pytest.mark.parametrize("scenario", sorted(set(HARMS) - set(verdicts.SEVERAL_CHANGES)))
def test_one_change_gives_one_alarm(scenario):
    assert [alarm.cleared_at for alarm in report_on(scenario).alarms] == [None]


@pytest.mark.parametrize("scenario", QUIET)
def test_ordinary_life_is_no_harm(scenario):
    assert (report_on(scenario).verdict, report_on(scenario).n_alarms) == ("no harm found", 0)


@pytest.mark.parametrize(
    ("scenario", "words"),
    list(zip(FAULTS, ["stuck", "missing", "out of its", "unwatched", "no decision"], strict=True)),
)
def test_a_fault_is_a_warning(scenario, words):
    assert report_on(scenario).verdict == "warning"
    assert words in report_on(scenario).summary


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_sentence_agrees_with_its_figures(scenario):
    report = report_on(scenario)
    texts = [report.summary, *(alarm.summary for alarm in report.alarms)]
    moves = re.findall(r"(fell|widened) from ([\d.]+)%? to ([\d.]+)", " ".join(texts))
    assert len(moves) == len(re.findall(r"from \d", " ".join(texts)))
    for verb, was, now in moves:
        assert float(was) > float(now) if verb == "fell" else float(was) < float(now)
    for region in (region for alarm in report.alarms for region in alarm.harmful):
        if told := re.match(r"accuracy fell from ([\d.]+)% to ([\d.]+)%", region.finding):
            shown = 100 * region.accuracy.before.value, 100 * region.accuracy.after.value
            assert tuple(map(float, told.groups())) == pytest.approx(shown, abs=0.5)
    still_open = [alarm.row for alarm in report.alarms[::-1] if alarm.cleared_at is None]
    assert re.findall(r"Harm found at row ([\d,]+)", report.summary) == [
        f"{row:,}" for row in still_open
    ]
    assert (report.verdict == "harm") == bool(still_open)


def test_a_gap_in_a_region_is_named_with_its_cause():
    report = report_on("features follow the group in a region")
    assert "age ≥ 1." in report.alarms[0].harmful[0].rule
    assert re.search("Likely cause: the link between group and .*(income|debt)", report.summary)


def test_harm_that_has_gone_leaves_the_summary():
    assert report_on("a region breaks and mends").alarms[0].cleared_at > 7_000
    report = verdicts.stream("harm begins just after an alarm", 0).watch().report
    assert "accuracy fell" in report.alarms[0].summary
    assert "accuracy fell" not in report.summary and "gap in selection rate" in report.summary


def test_a_broken_limit_shows_beside_an_accuracy_alarm():
    rng = np.random.default_rng(SEED)
    rows = verdicts.people(rng, 6_000)
    rows = verdicts.decide(rows.assign(income=rows.income - (rows.sex == "f")), rng)
    stream = Stream(verdicts.flip(rows, verdicts.later(rows)), None, {"harm": Harm(min_ratio=0.8)})
    summary = stream.watch().report.summary
    assert "more than the limit" in summary and "accuracy fell" in summary


def test_a_rhythm_does_not_hide_a_lasting_loss_of_its_own_size():
    stream = verdicts.stream("nights are harder", SEED)
    rows, rng = stream.rows, np.random.default_rng(0)
    stream.rows = verdicts.flip(rows, verdicts.later(rows) & (rng.random(len(rows)) < 0.12))
    assert stream.watch().report.verdict == "harm"


@pytest.mark.parametrize("accepted_at", [5_500, 9_000])
def test_an_accepted_state_is_the_new_normal(accepted_at):
    rng = np.random.default_rng(SEED)
    rows = verdicts.decide(verdicts.people(rng, 16_000), rng)
    first = verdicts.later(rows) & (rows.age > 1)
    stream = Stream(verdicts.flip(rows, first | verdicts.later(rows, 14_000) & (rows.age < -1)))
    detector = part(stream, 0, accepted_at).watch()
    assert detector.report.verdict == "harm"
    detector.accept_reference()
    assert detector.events[-1].kind == "accept"
    assert detector.report.alarms[0].cleared_at == accepted_at
    report = part(stream, accepted_at, 14_000).watch(detector).report
    assert (report.verdict, report.n_alarms) == ("no harm found", 1)
    report = part(stream, 14_000).watch(detector).report
    assert (report.verdict, report.n_alarms) == ("harm", 2)


def test_a_reference_does_not_move_with_the_window_that_it_was_taken_from():
    window = Batch.of(np.zeros(10), position=np.arange(10))
    reference = Reference(window, 0, 10)
    window.position[:] += 10
    assert reference.rows.position.tolist() == list(range(10))


def test_changes_are_ranked_by_their_effect_on_decisions():
    names = [change.name for change in report_on("the mix changes").changes]
    assert sorted(names) == ["age", "income", "selection"] and names[-1] == "age"
    assert report_on("nothing changes").changes == ()


def test_a_stuck_input_that_no_decision_rests_on_is_only_a_change():
    stream = part(verdicts.stream("nothing changes", SEED), 0, 4_000)
    stream.rows = stream.rows.assign(age=stream.rows.age.mask(stream.rows.index > 3_500, 0))
    report = stream.watch().report
    assert (report.verdict, [c.name for c in report.changes]) == ("no harm found", ["age"])


def test_a_monitor_that_never_had_labels_only_notes_it():
    report = Stream(verdicts.stream("labels stop", SEED).rows, 0).watch().report
    assert report.verdict == "no harm found"
    assert "Accuracy was not checked" in " ".join(report.notes)


def test_one_delivery_of_labels_does_not_make_a_recent_harm_look_immature():
    rows = verdicts.stream("nothing changes", SEED).rows[:6_000]
    detector = CShiftDetector("sex")
    detector.update_many(rows[verdicts.FEATURES], None, rows.decision, id=rows.index)
    detector.add_labels(rows.index, rows.label * (rows.index < 4_000))
    detector.flush()
    assert detector.report.verdict == "harm"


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


@pytest.mark.parametrize("lost", ["group", "decision"])
def test_monitoring_that_has_gone_blind(lost):
    detector = CShiftDetector("g")
    for x, y in numbered(applicants(8_000)):
        gone = lost if x["i"] > 4_000 else None
        detector.update(
            x | {"g": None} if gone == "group" else x, y, None if gone == "decision" else rule(x)
        )
    assert (detector.report.verdict, detector.report.rows) == ("not enough data", 8_000)


def test_labels_only_for_selected_rows_cannot_show_equal_opportunity():
    detector = CShiftDetector("g", harm=Harm("equal_opportunity"))
    watch(detector, [(x, y if rule(x) else None) for x, y in applicants(5_000)])
    assert detector.report.verdict == "not enough data"


def test_labels_whose_delay_depends_on_the_outcome():
    detector, due = CShiftDetector("g"), {}
    for i, (x, y) in enumerate(applicants(12_000)):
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
