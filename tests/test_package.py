import os
import pathlib
import re
import shutil
import subprocess
import sys

import pytest

import river_cshift
from tests.streams import applicants, flipped

CHECKOUT = pathlib.Path(__file__).parents[1]


def python(code, **kwargs):
    return subprocess.check_output([sys.executable, "-W", "error", "-c", code], text=True, **kwargs)


def test_the_streaming_classes_load_no_heavy_library():
    code = (
        "import sys, river_cshift; print('numba' in sys.modules); river_cshift.CShiftClassifier;"
        "print(sorted({'pandas', 'sklearn', 'fairlearn', 'matplotlib'} & set(sys.modules)))"
    )
    assert python(code).split() == ["False", "[]"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    package = pathlib.Path(river_cshift.__file__).parent
    shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even root.
    for blocked in (tmp_path / package.name / "cluster" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    code = (
        "import numpy as np, river_cshift.cluster.centroids as c\n"
        "rows = c.Encoded(np.array([[3.2]]), np.zeros((1, 1), np.uint8))\n"
        "centroids = c.Centroids(np.arange(5.0)[:, None], np.zeros((1, 1), int))\n"
        "print(*centroids.nearest(rows), c.__file__)"
    )
    environment = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"]}
    assert python(code, cwd=tmp_path, env=environment).startswith(f"3 {tmp_path}")


@pytest.mark.parametrize("page", ["README.md", "docs/index.md"])
def test_the_first_example_runs_and_reports(page, capsys):
    code = re.search(r"```python\n(.*?)```", (CHECKOUT / page).read_text("utf-8"), re.DOTALL)[1]
    rows = flipped(applicants(8_000), 6_000, where=lambda x: x["c"] > 1)
    exec(code, {"stream": [(x | {"SEX": x["g"] == "F", "g": None}, y) for x, y in rows]})
    assert "Harm found" in capsys.readouterr().out


def test_the_tutorials_real_stream(data, monkeypatch):
    code = (
        (CHECKOUT / "docs/tutorial.md").read_text("utf-8").split("```python\n")[-1].split("```")[0]
    )
    from river import linear_model, preprocessing

    loader = river_cshift.datasets.ACSIncome
    monkeypatch.setattr("river_cshift.datasets.ACSIncome", lambda state: loader(state, data))
    names = {"linear_model": linear_model, "preprocessing": preprocessing}
    names |= {"datasets": river_cshift.datasets, "CShiftClassifier": river_cshift.CShiftClassifier}
    exec(code, names)
    for x, y in names["stream"]:
        names["model"].learn_one(x, y)
    assert any(10_000 < event.row < 13_000 for event in names["model"].events)
