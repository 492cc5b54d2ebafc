import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from river_cshift import CShiftDetector, Event, plot
from river_cshift.report import Step
from tests.test_html import collapse, monthly


@pytest.fixture
def ax():
    return Figure().subplots()


def line(ax, gid):
    (found,) = (line for line in ax.lines if line.get_gid() == gid)
    return dict(zip(*found.get_data(), strict=True))


def stepped(*steps):
    """A report whose first 1,000 rows are the reference, from `(labels, accuracy)` a step."""
    timeline = tuple(Step(250 * k, n, a, None) for k, (n, a) in enumerate(steps, 1))
    return replace(collapse(), timeline=timeline, rows=timeline[-1].row)


def test_the_map_rings_the_harmful_region_in_the_users_units(ax):
    alarm = collapse().alarms[0]
    assert plot.harm_map(alarm, ax) is ax
    circles, ring, *_ = ax.collections
    assert sorted(circles.get_array()) == sorted(r.harm_score for r in alarm.regions if r.position)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "income")
    ((age, income),) = ring.get_offsets()
    assert 18 < age < 33
    assert 40 < income < 80


def test_the_map_rings_nothing_without_an_alarm(ax):
    assert len(plot.harm_map(collapse(), ax).collections) == 1


def test_the_timeline_marks_alarms_that_have_left_the_events(ax):
    report = replace(collapse(), events=(Event(300, 3_000, "repair", "", {}, {}, {}),))
    plot.timeline(report, ax)
    assert list(line(ax, "alarm")) == [report.alarms[0].row]
    assert list(line(ax, "repair")) == [3_000]
    assert line(ax, "accuracy")[4_000] < line(ax, "accuracy")[2_000] - 0.05


def test_marks_do_not_overlap_however_many_events_there_are():
    kinds = ("alarm", "recovery", "repair", "rollback")
    events = [Event(1, row, k, "", {}, {}, {}) for row in range(1_000, 4_000, 20) for k in kinds]
    figure = Figure((3.7, 3), layout="constrained")
    ax = plot.timeline(replace(collapse(), events=events), figure.subplots(), measure="accuracy")
    figure.draw_without_rendering()
    boxes = [ax.get_legend().get_window_extent()]
    for marks in (line for line in ax.lines if line.get_gid() in kinds):
        reach = marks.get_markersize() / 2 * figure.dpi / 72
        centres = marks.get_transform().transform(marks.get_xydata())
        boxes += [Bbox([centre - reach, centre + reach]) for centre in centres]
    assert len(boxes) > 40
    assert {box.count_overlaps(boxes) for box in boxes} == {1}


def test_the_numbers_of_regions_in_one_place_do_not_overlap(ax):
    alarm = collapse().alarms[0]
    plot.harm_map(replace(alarm, harmful=alarm.harmful[:1] * 5), ax)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 5


def test_clusters_are_marked_only_while_and_where_there_is_harm(ax):
    report = collapse()
    plot.clusters(report, ax)
    rows = np.array([step.row for step in report.cluster_history])
    drawn = {"cluster": 0, "harm": 0}
    for patch in ax.patches:
        if (kind := str(patch.get_gid()).split()[0]) in drawn:
            drawn[kind] += patch.get_data().values - patch.get_data().baseline
    assert drawn["cluster"] == pytest.approx(1)
    assert not drawn["harm"][rows < report.alarms[0].row].any()
    assert 0.05 < drawn["harm"][-1] < 0.4  # the young are a quarter of the rows


def test_periods_leave_out_what_is_unknown_and_shade_harm(ax):
    periods = monthly().periods
    drawn = line(plot.periods(monthly(), ax), "from labels")
    assert [drawn[k] for k in range(3)] == [period.accuracy.value for period in periods[:3]]
    assert np.isnan(drawn[3])
    assert not np.isnan(line(ax, "expected from the score")[3])
    (shade,) = ax.patches
    assert shade.get_x() + 0.5 == [period.verdict for period in periods].index("harm")


def test_smoothing_never_shows_a_change_early(ax):
    smooth = line(plot.timeline(stepped(*[(250, 0.9)] * 8, *[(250, 0.5)] * 4), ax), "accuracy")
    assert [smooth[row] for row in (2_000, 2_250, 3_000)] == pytest.approx([0.9, 0.8, 0.5])


def test_scarce_labels_are_pooled_by_count_and_apart_from_the_reference(ax):
    report = stepped(*[(250, 0.9)] * 4, *[(10, 1.0), (30, 0.6)] * 4, (0, None))
    smooth = line(plot.timeline(report, ax), "accuracy")
    assert np.isnan(smooth[2_000])
    assert smooth[3_000] == pytest.approx(0.7)
    assert np.isnan(smooth[3_250])
    assert "too few rows" in ax.texts[0].get_text()


def test_the_baseline_is_drawn_from_its_own_report(ax):
    ours, theirs = stepped(*[(250, 0.9)] * 8), stepped(*[(250, 0.6)] * 8)
    plot.timeline(ours, ax, measure="accuracy", baseline=theirs)
    assert line(ax, "baseline accuracy")[2_000] == pytest.approx(0.6)


def test_the_trade_off_fills_the_unbeaten_and_names_the_undefined(ax):
    points = {"exact": (0.8, 0.2), "even": (0.7, 0.0), "poor": (0.7, 0.2), "blind": (None, 0.1)}
    plot.trade_off(points, ax)
    filled = [tuple(dot.get_xydata()[0]) for dot in ax.lines if dot.get_mfc() != "white"]
    assert filled == [(0.2, 0.8), (0.0, 0.7)]
    assert len(ax.lines) == 3
    assert "Too few rows: blind" in ax.get_xlabel()


def test_the_names_of_close_results_do_not_overlap(ax):
    plot.trade_off({"reweighed": (0.78, 0.09), "all rows": (0.78, 0.1), "frozen": (0.7, 0.2)}, ax)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1, 1, 1]


def test_names_are_not_mathtext():
    name, figure = "_in $\\oops{$", Figure()
    left, right = figure.subplots(2)
    plot.harm_map(replace(collapse(), axes=(name, name)), left)
    plot.trade_off({name: (0.8, 0.1), name + "2": (None, None)}, right)
    figure.savefig(io.BytesIO(), format="svg")
    assert left.get_xlabel() == right.texts[0].get_text() == name


@pytest.mark.parametrize("draw", [getattr(plot, name) for name in plot.__all__])
def test_with_nothing_to_draw_a_new_figure_says_so(draw):
    pyplot.switch_backend("agg")
    ax = draw({} if draw is plot.trade_off else CShiftDetector("sex").report)
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)
    assert ax.texts[0].get_text().startswith("Too few rows")


def test_bad_arguments_are_named(ax):
    with pytest.raises(ValueError, match="measure"):
        plot.timeline(collapse(), ax, measure="loss")
    with pytest.raises(ValueError, match="accuracy, gap"):
        plot.trade_off({"a": 0.8}, ax)
