"""The verdict while a reference is refilled, and while labels are held."""

import numpy as np
import pandas as pd

from river_cshift import CShiftDetector


def feed(detector, n, seed, harmed=lambda X: False, scale=lambda p: p):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=[*"abc"]).assign(g=rng.choice([*"fm"], n))
    p = 1 / (1 + np.exp(-4 * X.a))
    y = (rng.random(n) < p) ^ harmed(X)
    for x, label, chance in zip(X.to_dict("records"), y, p, strict=True):
        detector.update(x, label, chance > 0.5, score=scale(chance))
    return detector


def kinds(detector):
    return [event.kind for event in detector.events]


def harmed_and_accepted():
    detector = feed(feed(CShiftDetector("g"), 4_000, 0), 600, 1, lambda X: X.b > 0.8)
    detector.accept_reference()
    return detector


def test_a_reference_being_refilled_is_no_clean_verdict():
    report = feed(harmed_and_accepted(), 500, 2, lambda X: X.b > 0.8).report
    assert report.verdict == "warning" and "being refilled" in report.summary


def test_a_harm_that_begins_while_the_reference_is_refilled_is_raised_afterwards():
    detector = feed(harmed_and_accepted(), 1_600, 2, lambda X: X.b > 0.8)
    feed(detector, 4_000, 3, lambda X: (X.b > 0.8) | ((X.c > 1.2) & (X.b < 0)))
    assert kinds(detector)[:3] == ["alarm", "accept", "alarm"]


def test_accepting_twice_keeps_the_harm_accepted():
    detector = harmed_and_accepted()
    detector.accept_reference()
    assert kinds(feed(detector, 6_000, 2, lambda X: X.b > 0.8)).count("alarm") == 1


def test_accepting_after_a_long_run_of_labels_waits_for_decisions():
    detector, rng = CShiftDetector("g"), np.random.default_rng(0)
    for i in range(15_000):
        detector.update({"a": rng.normal(), "g": "fm"[i % 2]}, None, i % 3 == 0, id=i)
    detector.add_labels(range(15_000), [i % 3 == 0 for i in range(15_000)])
    detector.accept_reference()
    for i in range(6_000):
        detector.update({"a": rng.normal(), "g": "fm"[i % 2]}, i % 3 == 0, i % 3 == 0)
    assert detector.report.verdict == "no harm found"


def test_labels_that_are_all_held_give_a_warning():
    detector, rng = feed(CShiftDetector("g"), 2_500, 0), np.random.default_rng(0)
    for i in range(4_000):
        x = {"a": rng.normal(), "b": rng.normal(), "c": rng.normal(), "g": "fm"[i % 2]}
        detector.update(x, None, x["a"] > 0, score=1 / (1 + np.exp(-4 * x["a"])), id=i)
        if x["a"] > 0:
            detector.add_label(x, False, id=i)
    assert detector.report.verdict == "warning" and "held" in detector.report.summary
