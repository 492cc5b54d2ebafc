"""Files written in each format must still load and resume."""

import pathlib
import shutil

import pytest

from river_cshift import ops
from tests.fixtures import make

FIXTURES = pathlib.Path(__file__).parent / "fixtures"


@pytest.mark.filterwarnings("ignore:.*was saved with river")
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
