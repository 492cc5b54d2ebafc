import functools
import os
import re

import joblib
import pandas as pd
import pytest

from river_cshift import ops, plot
from river_cshift.cli import main
from tests.fixtures import make


@pytest.fixture(scope="module")
def frame():
    rows = pd.DataFrame({**x, "repaid": y} for x, y in make.stream())
    rows["approved"] = make.approve(rows)
    parts = [
        rows.assign(branch="a"),
        rows[:1_000].assign(branch="b"),
        rows[100:].assign(branch="c"),
    ]
    return pd.concat(parts).sort_index(kind="stable")


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address=None,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def monitor():
    # Defined here, so that it is sent to workers by value: they cannot import this file.
    template = make.models()["detector"]

    def work(folder, marker, tenant, rows):
        run = ops.Run(folder / ops.folder_name(tenant), template.clone(), every=500)
        for x in run.over(rows.to_dict("records")):
            if marker and tenant == "a" and run.position == 2_700 and not marker.exists():
                marker.touch()
                os._exit(1)
            y, y_pred = x.pop("repaid"), x.pop("approved")
            run.model.update(x, y, y_pred)
        return run.model.report.to_dict(), run.log.path.read_text()

    return work


def test_a_cluster_gives_the_serial_results_though_a_worker_dies(frame, client, tmp_path):
    work, marker = monitor(), tmp_path / "died"
    alone = functools.partial(work, tmp_path / "alone", None)
    serial = ops.by_tenant(alone, frame, "branch", n_jobs=1)
    assert [report["n_alarms"] > 0 for report, _ in serial.values()] == [True, False, True]
    with joblib.parallel_config("dask"):
        shared = ops.by_tenant(functools.partial(work, tmp_path / "dask", marker), frame, "branch")
    assert marker.exists()
    assert shared == serial


def test_the_command_gives_one_result_wherever_it_runs(frame, client, tmp_path, monkeypatch):
    monkeypatch.setattr(plot, "svg", lambda *args: b"<svg/>")  # for speed
    frame[frame.branch != "c"].to_csv(tmp_path / "log.csv", index=False)
    audit = ["audit", str(tmp_path / "log.csv"), "--by", "branch", "--warm-up", "600"]
    audit += ["--label", "repaid", "--prediction", "approved", "--sensitive", "sex"]
    results = []
    for flags in (["--jobs", "1"], ["--jobs", "2"], ["--scheduler", client.scheduler.address]):
        out = tmp_path / str(len(results))
        with pytest.raises(SystemExit, match="1"):
            main([*audit, *flags, "--out", str(out)])
        results.append({f.relative_to(out): f.read_text() for f in out.glob("*/*.json*")})
    assert len(results[0]) == 4
    assert results[0] == results[1] == results[2]


def test_rows_are_split_in_order_and_none_is_lost():
    frame = pd.DataFrame({"t": ["b", None, "a", "b"], "x": [1, 2, 3, 4]})
    split = ops.by_tenant(lambda _, rows: rows.to_dict("list"), frame, "t", n_jobs=1)
    assert split == {"b": {"x": [1, 4]}, None: {"x": [2]}, "a": {"x": [3]}}
    assert ops.by_tenant(pow, {2: 3, 3: 2}, n_jobs=1) == {2: 8, 3: 9}
    with pytest.raises(ValueError, match="no column 'u'"):
        ops.by_tenant(pow, frame, "u")
    with pytest.raises(ValueError, match="either"):
        ops.by_tenant(pow, frame)


def test_folder_names_are_safe_and_distinct():
    tenants = ["..", "../a", "/a", "a", "A", "a ", "C:\\a", "CON", "", None, "None", 1, "1", "東京"]
    names = [ops.folder_name(tenant) for tenant in [*tenants, "a" * 999, "\0\ud800"]]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9-]{12,60}", name) for name in names)
