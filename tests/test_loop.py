"""The cluster model, the evidence and the repair, as one loop. Each test needs one of its parts."""

import numpy as np
import pandas as pd
import pytest
from river import base
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from river_cshift import ActiveCShiftClassifier, CShiftClassifier, CShiftDetector, Repair
from river_cshift.cluster.model import Moves
from tests.streams import accuracy, applicants, corner, flipped, logistic, run

WIDTH = 30


def blobs(which, seed=0):
    """Rows of the given blobs in many dimensions, each row's chance of True, and its label."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    centres, slope = fixed.normal(0, 1.1, (13, WIDTH)), fixed.normal(0, 0.4, WIDTH)
    points = centres[which] + rng.normal(size=(len(which), WIDTH))
    X = pd.DataFrame(points).add_prefix("v").assign(g=rng.choice(["F", "M"], len(which)))
    chance = expit(points @ slope)
    return X, chance, rng.random(len(which)) < chance


def mixture(n, new=0.0, seed=0, old=12):
    """Which blob each row is from. Blob 12 has the share `new`."""
    rng = np.random.default_rng(seed)
    return np.where(rng.random(n) < new, 12, rng.integers(0, old, n))


def gaussians(n, seed=0, width=4):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, width)), columns=list("abcdefgh")[:width])
    chance = expit(3 * (X.a + X.b)).to_numpy()
    return X.assign(g=rng.choice(["F", "M"], n)), chance, rng.random(n) < chance


def feed(detector, X, chance, y):
    detector.update_many(X, y, chance > 0.5, score=chance)
    return detector


def overlap(region, X, inside):
    named = np.array([region.contains(x) for x in X.to_dict("records")])
    return (named & inside).sum() / (named | inside).sum()


class Linear(base.Classifier):
    """A model that never learns, and reads every feature."""

    def __init__(self, slope):
        self.slope = slope

    def learn_one(self, x, y):
        pass

    def predict_proba_one(self, x):
        p = float(expit(sum(self.slope[name] * value for name, value in x.items())))
        return {False: 1 - p, True: p}


def frozen():
    return Linear({"a": 3, "b": 3, "c": 0.01, "d": 0.01})


def test_clusters_last_appear_and_fade():
    detector = feed(CShiftDetector("g"), *blobs(mixture(4_000)))
    first = {cluster.id: cluster for cluster in detector.clusters}
    assert len(first) == 12

    which = mixture(2_000, new=0.1, seed=1)
    X, *rest = blobs(which, seed=1)
    (new,) = [c for c in feed(detector, X, *rest).clusters if c.id not in first]
    assert first.keys() < {cluster.id for cluster in detector.clusters}
    assert overlap(new, X[:500], which[:500] == 12) > 0.95
    assert new.age < 2_000 < min(c.age for c in detector.clusters if c is not new and c.id in first)
    assert new.centre["v0"] == pytest.approx(X.v0[which == 12].mean(), abs=0.2)

    feed(detector, *blobs(mixture(14_000, seed=2), seed=2))
    assert {cluster.id for cluster in detector.clusters} == first.keys()
    assert detector.report.n_alarms == 0


def test_clusters_that_come_together_merge_under_the_older_id():
    which = mixture(3_000)
    X, *rest = blobs(which)
    detector = feed(CShiftDetector("g"), X, *rest)
    centres = X.groupby(which).mean(numeric_only=True)
    pair = {c.id for c in detector.clusters for k in (0, 1) if c.contains(dict(centres.loc[k]))}
    for seed, part in enumerate(np.linspace(0.05, 1.4, 28).clip(max=1), 1):
        which = mixture(1_000, seed=seed)
        X, *rest = blobs(which, seed)
        X.loc[which == 1, centres.columns] += part * (centres.loc[0] - centres.loc[1])
        feed(detector, X, *rest)
    assert pair & {cluster.id for cluster in detector.clusters} == {min(pair)}
    assert max(detector.clusters, key=lambda cluster: cluster.size).id == min(pair)


def test_a_merged_cluster_carries_the_evidence_of_both_parts():
    detector = feed(CShiftDetector("g"), *blobs(mixture(3_000)))
    monitor = detector._engine.monitor
    a, b = np.flatnonzero(monitor.clusters.ids)[:2]
    before = monitor.errors.posteriors()[1].log_odds
    monitor.errors.carry(Moves([(b, a)], []))
    after, watched = monitor.errors.posteriors()[1].log_odds, np.isfinite(before[[a, b]]).all(0)
    assert after[a, watched] == pytest.approx(np.logaddexp(before[a], before[b])[watched], abs=1e-3)


@pytest.mark.parametrize("blob", [0, 12])
def test_few_labels_repair_a_cluster_old_or_new(blob):
    which = np.r_[mixture(3_000), mixture(6_000, new=0.08, seed=1)]
    X, _, y = blobs(which)
    fitted = LogisticRegression().fit(X.drop(columns="g"), y)
    slope = dict(zip(X, fitted.coef_[0], strict=False))
    hit = (which == blob) & (np.arange(9_000) >= 3_000)
    rows = list(zip(X.to_dict("records"), (y ^ hit).tolist(), strict=True))
    model = ActiveCShiftClassifier(Linear(slope), "g", warm_up=3_000, repair=Repair(reweigh=False))
    right = np.equal(run(model, rows), y ^ hit)
    assert right[7_000:][hit[7_000:]].mean() > 0.75 and right[7_000:][~hit[7_000:]].mean() > 0.8
    assert overlap(model.report.alarms[0].harmful[0], X[-500:], hit[-500:]) > 0.8


def test_the_harmed_cluster_has_the_highest_harm_score():
    which = mixture(5_000)
    X, chance, y = blobs(which)
    detector = feed(CShiftDetector("g"), X, chance, y ^ ((which == 3) & (X.index >= 3_500)))
    worst, *others = detector.clusters
    assert overlap(worst, X[:500], which[:500] == 3) > 0.9
    assert worst.harm_score > 0.4 and max(abs(cluster.harm_score) for cluster in others) < 0.1


def test_a_ball_is_named_better_than_a_box_or_clusters_could():
    X, chance, y = gaussians(4_500, width=6)
    distance = np.linalg.norm(X.drop(columns="g") - [0.5, 0.5, 0.3, 0, -0.3, 0.2], axis=1)
    inside = distance < np.quantile(distance, 0.15)
    detector = CShiftDetector("g", chunk_size=1_000, warm_up=3_000)
    (alarm,) = feed(detector, X, chance, y ^ (inside & (X.index >= 3_000))).report.alarms
    assert overlap(alarm.harmful[0], X[:1_500], inside[:1_500]) > 0.75


def test_a_region_is_held_to_its_own_past_and_not_to_the_other_rows():
    X, chance, y = gaussians(20_000)
    always_wrong = ((X.c > 0.8) & (X.d > 0.8)) | ((X.c < -0.8) & (X.d < -0.8))
    assert feed(CShiftDetector("g"), X, chance, y ^ always_wrong).report.n_alarms == 0


def test_two_harms_are_open_at_once_and_clear_apart():
    X, chance, y = gaussians(12_000)
    first, second = (X.c > 0.6) & (X.d > 0.6), X.c < -1.5
    hit = (first & (X.index >= 3_000)) | (second & X.index.isin(range(3_000, 6_000)))
    report = feed(CShiftDetector("g"), X, chance, y ^ hit).report
    named = [region for alarm in report.alarms for region in alarm.harmful]
    for harm in (first, second):
        assert max(overlap(region, X[:1_000], harm[:1_000]) for region in named) > 0.7
    assert report.verdict == "harm"
    assert len(report.alarms) <= 2


def test_scores_on_any_scale_bring_the_alarm_sooner():
    delays = {"none": [], "plain": [], "stretched": []}
    for seed in range(4):
        X, chance, y = gaussians(6_000, seed)
        # The features do not show how sure the model is.
        X, y = X.drop(columns=["a", "b"]), y ^ ((X.c > 1.8) & (X.index >= 3_000)).to_numpy()
        for name, score in {"none": None, "plain": chance, "stretched": 900 * chance**3}.items():
            detector = CShiftDetector("g", chunk_size=50, warm_up=2_500)
            detector.update_many(X, y, chance > 0.5, score=score)
            delays[name].append(detector.report.alarms[0].row - 3_000)
    assert max(np.mean(delays["plain"]), np.mean(delays["stretched"])) < np.mean(delays["none"])


def test_labels_go_where_the_harm_is_suspected():
    rows, asked = list(flipped(applicants(7_000), 3_000)), []
    model = ActiveCShiftClassifier(frozen(), "g", repair=Repair(reweigh=False))
    for x, y in rows:
        if model.query_one(x)[1]:
            model.learn_one(x, y)
            asked.append((model.n_rows, corner(x)))
    (alarm,) = model.report.alarms
    assert np.mean([inside for row, inside in asked if alarm.row - 300 < row <= alarm.row]) > 0.2


def test_many_classes_are_repaired_in_a_region():
    class Bands(base.Classifier):
        _multiclass = True

        def learn_one(self, x, y):
            pass

        def predict_proba_one(self, x):
            own = int(np.searchsorted([-0.5, 0.5], x["a"]))
            doubt = 0.05 + 0.001 * float(expit(x["c"] + x["d"]))
            return {k: 1 - 2 * doubt if k == own else doubt for k in range(3)}

    rows = [
        (x, (int(np.searchsorted([-0.5, 0.5], x["a"])) + (i >= 3_000 and corner(x))) % 3)
        for i, (x, _) in enumerate(applicants(7_000))
    ]
    model = ActiveCShiftClassifier(Bands(), "g", budget=0.2, pos_val=2)
    decisions = run(model, rows)
    assert model.report.n_alarms == 1
    assert accuracy(rows, decisions, 5_500, corner) > 0.8
    probabilities = model.predict_proba_one({"a": -1, "c": 2, "d": 2})
    assert max(probabilities, key=probabilities.get) == 1
    assert sum(probabilities.values()) == pytest.approx(1)


def test_rows_learned_follow_need():
    rng, learned = np.random.default_rng(0), []
    points, angle = rng.normal(size=(18_000, 2)), np.arange(-10_000, 8_000).clip(0) / 2_500
    chance = expit(3 * (np.cos(angle) * points[:, 0] + np.sin(angle) * points[:, 1]))
    rows = [
        ({"a": a, "b": b}, bool(y))
        for (a, b), y in zip(points.tolist(), rng.random(18_000) < chance, strict=True)
    ]
    model, decisions = CShiftClassifier(logistic()), []
    for part in (rows[:6_000], rows[6_000:10_000], rows[10_000:14_000], rows[14_000:]):
        decisions += run(model, part)
        learned.append(model.n_learned)
    steady, _, drifting = np.diff(learned) / 4_000
    assert steady < 0.1 and drifting > 0.7
    assert accuracy(rows, decisions, 14_000) > accuracy(rows, run(logistic(), rows), 14_000) - 0.02


def test_a_shifted_population_is_recalibrated_from_few_labels():
    X, _, _ = gaussians(9_000)
    X.loc[3_000:, "c"] += 1.5
    y = np.random.default_rng(1).random(9_000) < expit(3 * (X.a + X.b) + 2.0 * (X.index >= 3_000))
    rows = list(zip(X.to_dict("records"), y.tolist(), strict=True))
    model = ActiveCShiftClassifier(frozen(), "g", warm_up=3_000, repair=Repair(reweigh=False))
    ours, bare = run(model, rows), run(frozen(), [({k: x[k] for k in "abcd"}, y) for x, y in rows])
    assert accuracy(rows, ours, 4_000) > accuracy(rows, bare, 4_000) + 0.025


def test_a_model_that_was_always_wrong_somewhere_raises_no_alarm():
    for seed in range(6):
        X, chance, y = gaussians(14_000, seed)
        detector = feed(CShiftDetector("g"), X, chance, y | ((X.c > 1.2) & (X.d > 0.3)).to_numpy())
        assert detector.report.n_alarms == 0, seed


def test_labels_at_a_misplaced_edge_do_not_end_a_correction():
    for seed in range(4):
        rows = list(flipped(applicants(16_000, seed), 3_000))
        model = ActiveCShiftClassifier(frozen(), "g", repair=Repair(reweigh=False), seed=seed)
        run(model, rows)
        assert not [event.message for event in model.events if event.kind == "retire"]
        assert model.report.corrections


def test_a_base_rate_that_keeps_jumping_has_every_row_learned():
    X, _, _ = gaussians(20_000, width=8)
    wide = pd.concat(
        [X, *(X.drop(columns="g").shift(k, fill_value=0).add_suffix(f"{k}") for k in (1, 2, 3))],
        axis=1,
    )
    jumps = 0.8 * (-1) ** (X.index // 700) * (X.index >= 8_000)
    y = np.random.default_rng(1).random(len(X)) < expit(X.a + X.b + jumps)
    rows, model = (
        list(zip(wide.to_dict("records"), y.tolist(), strict=True)),
        CShiftClassifier(logistic(), "g"),
    )
    run(model, rows[:14_000])
    before = model.n_learned
    run(model, rows[14_000:])
    assert model.n_learned - before > 0.9 * 6_000


def test_a_model_that_approves_nobody_is_corrected_though_its_own_gap_is_zero():
    class Harsh(Linear):
        def predict_proba_one(self, x):
            p = 0.4 * super().predict_proba_one(x)[True]
            return {False: 1 - p, True: p}

    rows = list(applicants(12_000, tilt=1.0))
    model = CShiftClassifier(Harsh({"a": 3, "b": 3, "c": 0, "d": 0}), "g")
    assert accuracy(rows, run(model, rows), 6_000) > 0.7
