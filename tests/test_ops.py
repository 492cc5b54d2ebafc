import dataclasses
import itertools
import json
import os
import urllib.request

import pytest

from river_cshift import CShiftDetector, Event, ops
from tests.fixtures import make

ROWS = list(make.stream())


def event(number):
    return Event(number, 100 * number, "alarm", "age ≥ 30\nfell", {"rows": 5}, {"a": 0.9}, {})


@pytest.fixture(scope="module")
def detector():
    model = make.models()["detector"]
    for x, y in ROWS:
        make.step(model, x, y)
    assert model.report.n_alarms
    return model


class Killed(BaseException):
    pass


def kill(*args, **kwargs):
    raise Killed


def test_a_saved_model_loads(detector, tmp_path):
    ops.save(detector, tmp_path / "new" / "m")
    assert ops.load(tmp_path / "new" / "m").report.to_dict() == detector.report.to_dict()
    assert os.name != "posix" or not (tmp_path / "new" / "m").stat().st_mode & 0o077


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_an_interrupted_save_leaves_the_old_file(call, tmp_path, monkeypatch):
    ops.save("old", tmp_path / "m")
    monkeypatch.setattr(os, call, kill)
    with pytest.raises(Killed):
        ops.save("new", tmp_path / "m")
    assert ops.load(tmp_path / "m") == "old"
    assert os.listdir(tmp_path) == ["m"]


def test_a_log_cut_at_any_byte_is_completed_by_a_replay(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # for speed
    path, events = tmp_path / "log", [event(1), event(2)]
    list(map(ops.EventLog(path), events))
    whole = path.read_bytes()
    assert [json.loads(line)["format"] for line in whole.splitlines()] == [1, 1]
    assert list(ops.read_events(path)) == events
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        list(map(ops.EventLog(path), events))
        assert path.read_bytes() == whole


def test_a_log_refuses_another_models_events(tmp_path):
    ops.EventLog(tmp_path / "log")(event(1))
    with pytest.raises(ValueError, match="another model"):
        ops.EventLog(tmp_path / "log")(dataclasses.replace(event(1), row=3))


@pytest.mark.parametrize(
    ("text", "message"),
    [("my notes", "line 1"), ('{"format": 1}\n', "line 1"), ('{"format": 9}\n', "format 9")],
)
def test_a_file_that_is_no_log_is_left_alone(text, message, tmp_path):
    (tmp_path / "log").write_text(text)
    with pytest.raises(ValueError, match=message):
        ops.EventLog(tmp_path / "log")
    assert (tmp_path / "log").read_text() == text


def finish(folder, name="detector", rows=ROWS):
    run = ops.Run(folder, make.models()[name], every=1_000)
    for x, y in run.over(rows):
        make.step(run.model, x, y)
    return run.model.report.to_dict(), run.log.path.read_bytes()


def test_a_run_killed_at_any_write_resumes_to_the_same_end(tmp_path, monkeypatch):
    expected = finish(tmp_path / "whole")
    assert expected[1]
    for fatal in itertools.count():
        calls = itertools.count()
        with monkeypatch.context() as patch:
            # Every write is followed by a sync, so this stops the run after each in turn.
            patch.setattr(os, "fsync", lambda _, n=fatal, c=calls: next(c) == n and kill())
            try:
                finish(tmp_path / str(fatal))
                break
            except Killed:
                pass
        assert finish(tmp_path / str(fatal)) == expected
    assert fatal > 6


@pytest.mark.parametrize("name", ["classifier", "active"])
def test_a_classifier_killed_between_saves_resumes(name, tmp_path):
    for rows in (350, 1_234, 2_777):
        with pytest.raises(Killed):
            finish(tmp_path / "cut", name, itertools.chain(ROWS[:rows], iter(kill, None)))
    assert finish(tmp_path / "cut", name) == finish(tmp_path / "whole", name)


def test_a_run_refuses_a_folder_that_is_not_its_own(tmp_path):
    finish(tmp_path)
    with pytest.raises(ValueError, match="other settings"):
        ops.Run(tmp_path, CShiftDetector("race"))
    (tmp_path / "model.cshift").rename(tmp_path / "aside")
    with pytest.raises(ValueError, match="do not belong together"):
        finish(tmp_path)
    (tmp_path / "aside").rename(tmp_path / "model.cshift")
    (tmp_path / "events.jsonl").unlink()
    with pytest.raises(ValueError, match="do not belong together"):
        finish(tmp_path)


def test_gauges_are_scraped(detector):
    client = pytest.importorskip("prometheus_client")
    from prometheus_client.parser import text_string_to_metric_families

    registry = client.CollectorRegistry()
    gauges, odd = ops.Gauges(registry), 'new "one"\n'
    gauges.publish(detector.report, "loans")
    gauges.publish(CShiftDetector("sex").report, odd)
    server, thread = client.start_http_server(0, "127.0.0.1", registry)
    try:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{server.server_port}/metrics") as response:
            text = response.read().decode()
    finally:
        server.shutdown()
        server.server_close()
        thread.join()
    values = {
        (sample.name, sample.labels.pop("model"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    report = detector.report
    assert values["cshift_rows", "loans"] == 3_000
    assert values["cshift_alarms", "loans"] == report.n_alarms
    assert values["cshift_verdict", "loans", "harm"] == 1
    assert values["cshift_accuracy", "loans"] == report.timeline[-1].accuracy
    for group in report.groups:
        assert values["cshift_impact_ratio", "loans", group.name] == group.impact_ratio
    assert values["cshift_verdict", odd, "not enough data"] == 1
    assert str(values["cshift_gap", odd, "demographic_parity"]) == "nan"
