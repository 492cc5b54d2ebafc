"""Format 2: what is written now goes on exactly, and what was stored still opens."""

import json
import pickletools
import shutil
import zipfile

import pytest

from river_cshift import ops
from river_cshift.cli import main
from river_cshift.ops import names
from tests.fixtures import current, programs, write_format_2
from tests.test_ops_fixtures import (
    FIXTURES,
    agreement,
    assert_totals,
    check_sklearn,
    pytestmark,  # noqa: F401
)


def pickled_names(path):
    """The text in a saved file's pickle, among which are the modules that it imports."""
    with zipfile.ZipFile(path) as archive:
        if "objects.pickle" not in archive.namelist():
            return None
        operations = pickletools.genops(archive.read("objects.pickle"))
        return [value for _, value, _ in operations if isinstance(value, str)]


def assert_all_ours_are_named(path):
    texts = pickled_names(path) or []
    missing = [texts[k : k + 2] for k, text in enumerate(texts) if text.startswith("river_cshift")]
    assert not missing, "add these classes to river_cshift/ops/names.py"


@pytest.mark.parametrize("name", names.PATHS)
def test_each_name_leads_to_its_class_and_back(name):
    assert names.name_of(names.class_of(name)) == name


@pytest.mark.parametrize("name", current.MODELS)
def test_a_loaded_model_goes_on_exactly(name, tmp_path):
    (model, waiting), path = current.begin(name), tmp_path / "m"
    if name == "classifier-manual":
        assert model.proposal is not None
    ops.save(model, path)
    assert_all_ours_are_named(path)
    plain = name.startswith("detector") and model.regions is None
    loaded = ops.load(path, allow_pickle=not plain)
    assert str(getattr(loaded, "proposal", None)) == str(getattr(model, "proposal", None))

    for each in (model, loaded):
        current.go_on(name, each, waiting)
    assert loaded.report.to_dict() == model.report.to_dict()
    assert loaded.clusters == model.clusters
    if hasattr(model, "classifier"):
        for x, _ in programs.stream(50, seed=5):
            assert loaded.predict_proba_one(x) == model.predict_proba_one(x)
    ops.save(loaded, path)
    assert_all_ours_are_named(path)


def test_a_loaded_batch_model_goes_on_exactly(tmp_path):
    model = loaded = programs.adapt(programs.batch_model(), 0)
    for number in (1, 2, 3):
        ops.save(loaded, tmp_path / "m")
        assert_all_ours_are_named(tmp_path / "m")
        loaded = programs.adapt(ops.load(tmp_path / "m"), number)
        programs.adapt(model, number)
        assert loaded.harm_scores_.tolist() == model.harm_scores_.tolist()
        assert loaded.estimator_.coef_.tolist() == model.estimator_.coef_.tolist()


@pytest.mark.parametrize("name", programs.COMMANDS)
def test_a_command_pickles_nothing_of_ours(name, tmp_path):
    with pytest.raises(SystemExit):
        main(programs.command(name, tmp_path))
    assert_all_ours_are_named(tmp_path / "state" / "model.cshift")
    assert name == "state-run" or pickled_names(tmp_path / "state" / "model.cshift") is None


@pytest.mark.parametrize("name", ["classifier-limited", "detector-text", "detector-waiting"])
def test_a_converted_model_pickles_nothing_of_ours(name, tmp_path):
    ops.save(ops.load(FIXTURES / "format-1" / name / "model.cshift"), tmp_path / "m")
    assert_all_ours_are_named(tmp_path / "m")
    assert name != "detector-waiting" or pickled_names(tmp_path / "m") is None


def check_fixture(name, folder, scratch):
    said = json.loads((folder / f"{name}.json").read_text("utf-8"))
    path, waiting = folder / name / "model.cshift", said.pop("waiting", [])
    if name == "batch":
        model = ops.load(path)
        assert agreement(programs.batch_probe(model), said["decisions"]) >= 0.99
        assert programs.adapt(model, 3).selected_.any()
        return
    if name in programs.RUNS:
        assert pickled_names(path) is None
        run = ops.Run(shutil.copytree(path.parent, scratch / "run"), programs.RUNS[name]())
        model = run.model
    else:
        model = ops.load(path)
    found = write_format_2.said_by(model)
    if "decisions" in said:
        assert agreement(found["decisions"], said.pop("decisions")) >= 0.99
    assert_totals(model.report.to_dict(), said)
    del said["totals"]
    assert {key: found[key] for key in said} == said

    if name in programs.RUNS:
        for x, y in run.over(programs.stream(programs.RUN_ROWS)):
            programs.step(model, x, y)
        assert model.n_rows == programs.RUN_ROWS
        assert tuple(ops.read_events(run.log.path)) == model.events
    else:
        current.go_on(name, model, waiting)
        assert model.report.rows == said["n_rows"] + current.MORE
        assert model.report.labels["unmatched"] == said["labels"]["unmatched"]


@pytest.mark.parametrize("name", ["active-patched", "batch", "run-detector"])
def test_the_writer_of_fixtures(name, tmp_path):
    write_format_2.write(name, tmp_path)
    check_fixture(name, tmp_path, tmp_path)


@pytest.mark.parametrize("name", write_format_2.NAMES)
def test_a_stored_file_opens_and_goes_on(name, tmp_path):
    check_sklearn(name)
    check_fixture(name, write_format_2.TARGET, tmp_path)
