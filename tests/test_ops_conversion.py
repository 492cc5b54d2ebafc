"""What becomes of the alarms and the corrections of version 0.1.0 as the stream goes on."""

import json
import math

import pytest

from river_cshift import ops
from river_cshift.cli.audit import Audit
from river_cshift.ops.format1 import repairer
from tests.fixtures import programs
from tests.fixtures.write_later import later
from tests.test_ops_fixtures import FIXTURES, agreement, opened, pytestmark, recorded  # noqa: F401

CONVERTED = "As in version 0.1.0"
LATER = json.loads((FIXTURES / "format-1" / "later.json").read_text("utf-8"))


def feed(model, rows):
    for x, y in rows:
        programs.step(model, x, y)


def harmed(model, n):
    return list(programs.stream(model.n_rows + n))[model.n_rows :]


def healed(n):
    return [(x, x["a"] + x["b"] > 0) for x, _ in programs.stream(n, seed=4)]


def is_converted(model):
    return any(text.startswith(CONVERTED) for text in model.report.corrections)


@pytest.mark.parametrize("name", LATER)
def test_regions_scores_and_the_next_decisions_are_those_of_0_1_0(name, tmp_path):
    found, said = later(name, opened(name, tmp_path)), LATER[name]
    assert found["regions"] == said["regions"]
    if "scores" in said:
        assert found["scores"] == pytest.approx(said["scores"])
        # Under a limit, 0.1.0 set its threshold afresh at each chunk's end, which is 50 rows on.
        n = 50 if name == "classifier-limited" else None
        assert agreement(found["decisions"][:n], said["decisions"][:n]) >= 0.99
        assert agreement(found["decisions"], said["decisions"]) >= 0.9


@pytest.mark.parametrize("name", ["detector-waiting", "detector-text", "classifier-published"])
def test_each_harmful_region_has_its_finding(name, tmp_path):
    for alarm in opened(name, tmp_path).report.alarms:
        assert all(region.finding for region in alarm.harmful)
        assert alarm.harmful[0].finding in alarm.summary


def test_an_open_alarm_lasts_as_long_as_its_harm(tmp_path):
    model = opened("run-detector", tmp_path)
    (alarm,) = (a for a in model.report.alarms if a.harmful[0].harm == "accuracy")
    n_alarms = model.report.n_alarms
    feed(model, harmed(model, 1_000))
    assert (model.report.verdict, model.report.n_alarms) == ("harm", n_alarms)
    feed(model, healed(600))
    assert {"alarm_row": alarm.row} in [e.evidence for e in model.events if e.kind == "recovery"]


def test_a_broken_limit_is_not_raised_again_and_clears(tmp_path):
    model = opened("detector-waiting", tmp_path)
    n_alarms = model.report.n_alarms
    feed(model, harmed(model, 500))
    assert (model.report.verdict, model.report.n_alarms) == ("harm", n_alarms)
    for k, (x, y) in enumerate(healed(3_000)):
        programs.step(model, x | {"sex": "FM"[k % 2]}, y)
    assert all(alarm.cleared_at for alarm in model.report.alarms[:n_alarms])


def test_a_correction_stays_while_it_helps_and_then_retires(tmp_path):
    model = opened("active-patched", tmp_path)
    feed(model, harmed(model, 2_000))
    assert is_converted(model) and model.version == 1
    feed(model, healed(4_000))
    assert not is_converted(model)
    assert any("version 0.1.0 is retired" in event.message for event in model.events)


def test_a_new_change_alone_retires_a_correction(tmp_path, monkeypatch):
    monkeypatch.setattr(repairer, "_LABELS", math.inf)
    model = opened("run-classifier", tmp_path)
    feed(model, harmed(model, 500))
    assert is_converted(model)
    feed(model, [(x, y != (x["a"] < -0.5)) for x, y in harmed(model, 600)])
    assert not is_converted(model)


def test_a_candidate_as_good_alone_retires_a_correction(tmp_path, monkeypatch):
    monkeypatch.setattr(repairer.ConvertedRepairer, "_has_changed", lambda *_: False)
    model = opened("classifier-limited", tmp_path)
    feed(model, healed(800))
    assert not is_converted(model)


def test_a_correction_is_explained_and_rolled_back(tmp_path):
    model, x = opened("active-patched", tmp_path), {"a": 1.0, "b": 1.0, "c": 2.0}
    assert not model.predict_one(x) and "version 0.1.0" in model.debug_one(x)
    model.rollback()
    assert model.predict_one(x) and not model.report.corrections


def test_the_report_names_features_that_the_model_does_not_read(tmp_path):
    def notes(name):
        return [note for note in opened(name, tmp_path).report.notes if "0.1.0" in note]

    assert "does not read ('c')" in notes("run-classifier")[0]
    assert not notes("active-patched")


def test_a_limit_is_held_over_a_converted_patch(tmp_path, monkeypatch):
    monkeypatch.setattr(repairer, "_LABELS", math.inf)  # or the candidate soon takes over
    monkeypatch.setattr(repairer.ConvertedRepairer, "_has_changed", lambda *_: False)
    model = opened("classifier-limited", tmp_path)
    rows = harmed(model, 1_500)
    feed(model, [(x | {"sex": "FM"[x["b"] > 0]}, y) for x, y in rows])
    converted, adjustment = model.report.corrections
    assert "a patch" in converted and "gap" not in converted and "limit" in adjustment


def test_a_stored_share_stays_a_cap(tmp_path):
    assert opened("run-classifier", tmp_path).repair.share == 0.15


def test_a_task_gets_the_attributes_that_it_lacks(tmp_path):
    saved = ops.load(FIXTURES / "format-1" / "state-audit" / "model.cshift")["model"]
    with ops.Run(tmp_path, saved, key="job") as run:
        run.save()
    fresh = Audit.__new__(Audit)
    fresh.added, fresh.undecided = 3, 99
    task = ops.Run(tmp_path, fresh, key="job").model
    assert (task.added, task.undecided) == (3, 0)
