"""Files written in each format must still load and resume."""

import hashlib
import json
import operator
import pathlib
import shutil

import pytest
import sklearn

from river_cshift import Harm, ops
from river_cshift.cli import main
from tests.fixtures import make, programs

FIXTURES = pathlib.Path(__file__).parent / "fixtures"
SAVED = [*programs.MODELS, *programs.RUNS]

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*was saved with river",
    "ignore::river.exceptions.InconsistentVersionWarning",
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
    "ignore:'C' was deprecated:FutureWarning",  # the programs stay as they were when stored
)
WITH_SKLEARN = {"batch", "classifier-sklearn", "classifier-manual", "active-monitor"}


def check_sklearn(name):
    if name in WITH_SKLEARN and not sklearn.__version__.startswith("1.9."):
        pytest.skip("it holds an estimator of scikit-learn 1.9, which no other version supports")


@pytest.mark.parametrize("name", ["detector", "classifier", "active"])
def test_format_1_resumes(name, tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1" / name, tmp_path / name)
    logged = (folder / "events.jsonl").read_bytes()
    run = ops.Run(folder, None, key="fixture")
    assert run.position == run.model.n_rows == make.SAVED_AT
    for x, y in run.over(make.stream()):
        make.step(run.model, x, y)

    assert run.model.report.rows == 3_000
    assert run.model.report.accuracy.after.value > 0.7
    assert run.log.path.read_bytes().startswith(logged)
    assert tuple(ops.read_events(run.log.path)) == run.model.events


def test_format_1_log_is_read():
    alarm = next(ops.read_events(FIXTURES / "format-1" / "detector" / "events.jsonl"))
    assert (alarm.number, alarm.kind) == (1, "alarm")
    assert alarm.after["accuracy"] < alarm.before["accuracy"]


def recorded(name):
    """What 0.1.0 said of a fixture."""
    return json.loads((FIXTURES / "format-1" / f"{name}.json").read_text("utf-8"))


def copy_of(name, folder):
    return shutil.copytree(FIXTURES / "format-1" / name, folder)


def opened(name, tmp_path):
    check_sklearn(name)
    if name in programs.RUNS:
        return ops.Run(copy_of(name, tmp_path / name), programs.RUNS[name]()).model
    return ops.load(FIXTURES / "format-1" / name / "model.cshift")


def agreement(decisions, expected):
    return sum(map(operator.eq, decisions, expected)) / len(expected)


def part(found, expected):
    """Later versions may say more than 0.1.0 did."""
    return {key: found.get(key) for key in expected}


def assert_totals(report, expected):
    totals, labels = expected["totals"], expected["labels"]
    assert part(programs.totals(report), totals) == pytest.approx(totals)
    # Which of the later rows are learned is each version's own choice.
    labels = {key: count for key, count in labels.items() if key != "learned"}
    assert part(report["labels"], labels) == labels


def test_the_fixtures_hold_what_they_stand_for():
    for name in ("detector-waiting", "classifier-limited"):
        said = recorded(name)
        assert said["waiting"] and said["limits"] and said["verdict"] == "harm"
        assert said["history"]["alarms"][-1]["cleared_at"] is None
    corrections = " ".join(recorded("classifier-limited")["corrections"])
    assert all(kind in corrections for kind in ("Scores are", "a patch", "decisions are changed"))
    active = recorded("active-patched")
    assert active["waiting"] and "a patch" in " ".join(active["corrections"])
    assert recorded("detector-warming")["verdict"] == "not enough data"


@pytest.mark.parametrize("name", SAVED)
def test_a_model_keeps_its_settings_alarms_and_events(name, tmp_path):
    model, said = opened(name, tmp_path), recorded(name)
    report = model.report.to_dict()
    assert programs.settings(model) == said["settings"]
    assert model.n_rows == said["n_rows"]
    assert (report["verdict"], report["limits"]) == (said["verdict"], said["limits"])
    assert report["labels"]["waiting"] == len(said["waiting"])
    history = programs.history(report)
    assert history["n_alarms"] == said["history"]["n_alarms"]
    assert history["alarms"] == said["history"]["alarms"]
    for event, expected in zip(history["events"], said["history"]["events"], strict=True):
        assert part(event, expected) == expected


@pytest.mark.parametrize("name", [name for name in SAVED if "detector" not in name])
def test_a_classifier_keeps_its_model_and_its_decisions(name, tmp_path):
    model, said = opened(name, tmp_path), recorded(name)
    assert programs.wrapped(model) == pytest.approx(said["wrapped"])
    assert model.n_learned == said["labels"]["learned"]
    assert bool(model.report.corrections) == bool(said["corrections"])
    assert agreement(programs.probe(model), said["decisions"]) >= 0.99


@pytest.mark.parametrize("name", SAVED)
def test_waiting_labels_pair_and_the_reference_and_totals_are_whole(name, tmp_path):
    model, said = opened(name, tmp_path), recorded(name)
    rows = programs.rows_of(name, said["n_rows"])
    for i in said["waiting"]:
        programs.bring_label(model, i, *rows[i])
    model.flush()
    assert_totals(model.report.to_dict(), said["flushed"])


@pytest.mark.parametrize("name", programs.MODELS)
def test_a_model_goes_on_and_is_saved_again(name, tmp_path):
    model, said = opened(name, tmp_path), recorded(name)
    rows = programs.rows_of(name, max(said["n_rows"] + 350, 1_800))
    for x, y in rows[said["n_rows"] :]:
        programs.step(model, x, y)
    model.flush()
    assert model.report.rows == len(rows)
    assert model.report.n_alarms >= max(said["history"]["n_alarms"], 1)
    assert [event.number for event in model.events] == list(range(1, len(model.events) + 1))
    ops.save(model, tmp_path / "again")
    assert ops.load(tmp_path / "again").report.to_dict() == model.report.to_dict()


@pytest.mark.parametrize("name", programs.RUNS)
def test_a_folder_under_the_default_key_resumes(name, tmp_path):
    folder, model = copy_of(name, tmp_path / name), programs.RUNS[name]
    logged = (folder / "events.jsonl").read_bytes()
    for other in ({"chunk_size": 200}, {"harm": Harm("equalized_odds")}):
        with pytest.raises(ValueError, match="other settings"):
            ops.Run(folder, model().clone(other))
    run = ops.Run(folder, model())
    assert run.position == programs.RUN_SAVED_AT
    with pytest.raises(ValueError, match="not the stream"):
        next(run.over(programs.stream(1_000)))
    for x, y in run.over(programs.stream(programs.RUN_ROWS)):
        programs.step(run.model, x, y)

    again = ops.Run(folder, model())
    assert again.position == again.model.n_rows == programs.RUN_ROWS
    assert again.log.path.read_bytes().startswith(logged)
    assert tuple(ops.read_events(again.log.path)) == again.model.events
    with pytest.raises(ValueError, match="not the stream"):
        next(again.over(programs.stream(3_000, seed=1)))


def test_a_batch_model_keeps_its_fit_and_adapts_again():
    check_sklearn("batch")
    model, said = ops.load(FIXTURES / "format-1" / "batch" / "model.cshift"), recorded("batch")
    assert (model.budget, model.estimator.C) == (0.3, 0.5)
    assert model.estimator_.coef_[0].tolist() == said["coef"]
    assert model.selected_.nonzero()[0].tolist() == said["selected"]
    assert model.distance_threshold_ == said["distance_threshold"]
    assert agreement(programs.batch_probe(model), said["decisions"]) >= 0.99
    # The next selection may differ, but the model must still stand on the rows that it kept.
    assert agreement(programs.batch_probe(programs.adapt(model, 3)), said["next_decisions"]) > 0.9


@pytest.mark.parametrize("name", programs.COMMANDS)
def test_a_half_finished_command_resumes(name, tmp_path, monkeypatch):
    said, args = recorded(name), programs.command(name, tmp_path)
    assert hashlib.sha256((tmp_path / "log.csv").read_bytes()).hexdigest() == said["log_sha256"]
    logged = (copy_of(name, tmp_path / "state") / "events.jsonl").read_bytes()
    starts, advance = [], ops.Run.advance
    monkeypatch.setattr(
        ops.Run, "advance", lambda run, rows: starts.append(run.position) or advance(run, rows)
    )
    with pytest.raises(SystemExit) as stop:
        main(args)
    assert (stop.value.code, starts[:1]) == (said["exit"], [said["position"]])
    assert (tmp_path / "out" / "events.jsonl").read_bytes().startswith(logged)

    report = json.loads((tmp_path / "out" / "report.json").read_text("utf-8"))
    first = programs.history(report)["alarms"][0]
    assert first | {"cleared_at": None} == said["history"]["alarms"][0]
    expected = said["finished"]
    if name == "state-run":  # later decisions are each version's own
        totals = expected["totals"].items()
        expected["totals"] = {key: value for key, value in totals if "after, " not in key}
    assert_totals(report, expected)
