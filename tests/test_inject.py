import numpy as np
import pytest

from river_cshift import datasets as ds

ROWS = list(ds.Lending(12_000, 0))
POOR = ds.Box({"income": (None, 40_000)})


def odds(rows, test):
    share = np.mean([test(x, y) for x, y in rows])
    return share / (1 - share)


@pytest.mark.parametrize("factor", [3, 0.4])
@pytest.mark.parametrize(
    ("make", "test"),
    [
        (lambda f: ds.CovariateShift(POOR, f), lambda x, y: x["income"] <= 40_000),
        (lambda f: ds.LabelShift(False, f), lambda x, y: not y),
        (lambda f: ds.DemographicShift("sex", "male", f), lambda x, y: x["sex"] == "male"),
        (
            lambda f: ds.SubpopulationShift(("sex", "housing"), ("male", "rent"), True, f),
            lambda x, y: y and x["sex"] == "male" and x["housing"] == "rent",
        ),
    ],
)
def test_resampling_multiplies_the_odds_and_edits_nothing(make, test, factor):
    stream = ds.Drifted(ROWS, make(factor), drift_at=1_000)
    rows = list(stream)
    assert rows[:1_000] == ROWS[:1_000]
    assert odds(rows[1_000:], test) / odds(ROWS[1_000:], test) == pytest.approx(factor, rel=0.12)
    source = iter(ROWS)
    assert all(row in source for row in rows)
    assert all(truth.targeted == test(x, y) for x, y, truth in stream.with_truth())


def test_a_local_shift_flips_exactly_its_region():
    rows = list(ds.Drifted(ROWS, ds.LocalShift(POOR), drift_at=500))
    assert rows == [(x, y ^ (i >= 500 and x["income"] <= 40_000)) for i, (x, y) in enumerate(ROWS)]


def test_a_correlation_shift_ties_labels_to_the_group():
    stream = ds.Drifted(ROWS, ds.CorrelationShift("sex", "male", 0.6, POOR), drift_at=0)
    changed = []
    for x, y, truth in stream.with_truth():
        if POOR.contains(x) and truth.y_original != (x["sex"] == "male"):
            changed.append(y != truth.y_original)
        else:
            assert y == truth.y_original
    assert np.mean(changed) == pytest.approx(0.6, abs=0.04)


def flips(arrival, seed=0):
    rows = [({}, False)] * 8_000
    stream = ds.Drifted(rows, ds.ConceptShift(), 2_000, arrival, width=2_000, seed=seed)
    return np.array([y for _, y in stream])


def test_arrivals():
    assert flips("sudden").reshape(4, -1).mean(axis=1).tolist() == [0, 1, 1, 1]
    assert flips("recurrent").reshape(4, -1).mean(axis=1).tolist() == [0, 1, 0, 1]
    ramp = [0] * 4 + [0.125, 0.375, 0.625, 0.875] + [1] * 8
    assert flips("incremental").reshape(16, -1).mean(axis=1) == pytest.approx(ramp, abs=0.06)
    gradual = np.array([flips("gradual", seed) for seed in range(20)])
    assert gradual.reshape(20, 16, -1).mean(axis=(0, 2)) == pytest.approx(ramp, abs=0.15)
    assert set(gradual.reshape(-1, 100).mean(axis=1)) == {0, 1}  # spells are never mixed


def test_passes_repeat_and_seeds_differ():
    stream = ds.Drifted(ROWS, ds.LabelShift(), 0, seed=None)
    assert list(stream) == list(stream) != list(ds.Drifted(ROWS, ds.LabelShift(), 0, seed=1))


def test_shifts_nest_and_keep_keywords_and_label_types():
    once = ds.Drifted([({}, 0, {"w": 2})] * 3, ds.ConceptShift(), 1)
    rows = list(ds.Drifted(once, ds.ConceptShift(), 2))
    assert repr(rows) == repr([({}, y, {"w": 2}) for y in (0, 1, 0)])


def test_describes_itself_as_its_source_does():
    source = ds.Lending(50, 0)
    stream = ds.Drifted(source, ds.LocalShift(POOR), 10)
    assert (stream.n_samples, stream.sensitive, stream.region) == (50, "sex", POOR)
    assert stream.to_frame()[0].equals(source.to_frame()[0])
    assert ds.Drifted(source, ds.LabelShift(), 10).n_samples is None


def test_other_labels_need_a_relabel_function():
    rows = [({}, "cat")]
    with pytest.raises(ValueError, match="relabel="):
        list(ds.Drifted(rows, ds.ConceptShift(), 0))
    assert list(ds.Drifted(rows, ds.ConceptShift(relabel=lambda x, y: "dog"), 0)) == [({}, "dog")]


def test_a_shift_that_targets_nothing_warns():
    with pytest.warns(UserWarning, match="none of the first"):
        list(ds.Drifted(ROWS, ds.DemographicShift("sex", "Male"), 5_000))


@pytest.mark.parametrize("draw", [ds.random_box, ds.random_ball])
def test_random_regions_hold_their_share_of_rows_with_gaps(draw):
    rows = [
        {**x, "debt": float("nan"), "purpose": None} if i % 7 == 0 else x
        for i, (x, _) in enumerate(ROWS[:600])
    ]
    regions = [draw(rows, (0.1, 0.14), exclude=("sex", "tenure"), seed=s) for s in range(15)]
    for region in regions:
        assert 0.1 <= np.mean([region.contains(x) for x in rows]) <= 0.14
        assert "sex" not in str(region) and "tenure" not in str(region)
    assert len(set(map(str, regions))) > 10
    reordered = [dict(reversed(x.items())) for x in rows]
    assert draw(reordered, (0.1, 0.14), exclude=("sex", "tenure"), seed=0) == regions[0]


def test_random_boxes_vary_in_form():
    boxes = [ds.random_box(ROWS[:500], seed=seed) for seed in range(30)]
    assert {len(box.conditions) for box in boxes} == {1, 2, 3}
    conditions = [c for box in boxes for c in box.conditions.values()]
    forms = {"set" if isinstance(c, set) else c.count(None) for c in conditions}
    assert forms == {"set", 0, 1}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ds.Box({"a": (2, 1)}), "low <= high"),
        (lambda: ds.Box({"a": "clerk"}), "set of values"),
        (lambda: ds.Ball({"a": 0}, -1), "radius"),
        (lambda: ds.random_box(ROWS[:9], share=0.05), "range"),
        (lambda: ds.random_box(ROWS[:9], exclude="Sex"), "no row has"),
        (lambda: ds.random_box([{"a": 0}, {"a": 1}]), "found no box"),
        (lambda: ds.random_box([]), "feature that varies"),
        (lambda: ds.random_ball([{"a": "u"}, {"a": "v"}]), "numeric feature"),
        (lambda: ds.LocalShift({"a": (0, 1)}), "contains"),
        (lambda: ds.ConceptShift(rate=2), "rate"),
        (lambda: ds.LabelShift(factor=0), "factor"),
        (lambda: ds.Drifted(ROWS, "label", 0), "must be a Shift"),
        (lambda: ds.Drifted(ROWS, ds.LabelShift(), -1), "drift_at"),
        (lambda: ds.Drifted(ROWS, ds.LabelShift(), 0, "abrupt"), "'sudden'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
