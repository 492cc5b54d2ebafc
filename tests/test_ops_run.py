"""A run folder knows its stream, its settings and its process."""

import dataclasses
import datetime as dt
import hashlib
import itertools
import os
import pickle
import shutil
import subprocess
import sys
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import base, compose, forest, linear_model, optim, preprocessing, tree
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from river_cshift import CShiftClassifier, CShiftDetector, Harm, Repair, ops
from river_cshift.ops.encoding import encode
from tests.fixtures import programs


class Job(base.Base):
    def __init__(self, setting=None):
        self.setting = setting

    def subscribe(self, subscriber):
        pass


@dataclasses.dataclass(slots=True)
class Loan:
    amount: int


def read(folder, rows):
    return len(list(ops.Run(folder, Job()).over(rows)))


KINDS = {
    "tuples": lambda i: ({"a": i / 2, "job": "clerk", 3: None}, True, {"w": 1}),
    "text": lambda i: {"job": f"clerk {i}"},
    "times": lambda i: {"at": dt.datetime(2026, 1, 1) + dt.timedelta(i), "fee": Decimal(1)},
    "sets": lambda i: {"tags": {"a", f"b{i}"}},
    "arrays": lambda i: np.r_[np.zeros(2_000), i, np.zeros(2_000)],
    "sparse": lambda i: sparse.csr_array([[0, i + 1]]),
    "series": lambda i: (0, pd.Series({"a": i, "job": "clerk"})),
    "pandas": lambda i: pd.DataFrame({"a": [0] * 99 + [i] + [0] * 99, "job": "clerk"}),
    "nullable": lambda i: pd.DataFrame({"a": [None, str(i)], "b": [None, 1]}).convert_dtypes(),
    "polars": lambda i: pl.DataFrame({"a": [0] * 99 + [i] + [0] * 99, "job": "clerk"}),
    "arrow": lambda i: pa.table({"job": ["clerk", f"clerk {i}", None]}),
    "record batches": lambda i: pa.record_batch({"a": [i, None]}),
    "slots": Loan,
    "objects": lambda i: SimpleNamespace(amount=i, handle=object()),
}


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_stream_that_was_begun_is_resumed(kind, tmp_path):
    def rows(numbers):
        return map(KINDS[kind], numbers)

    assert read(tmp_path, rows(range(20))) == 20
    saved = (tmp_path / "model.cshift").read_bytes()
    late, swapped = [*range(19), 77, 20], [1, 0, *range(2, 30)]
    for other in (range(1, 40), late, swapped, range(19), []):
        with pytest.raises(ValueError, match=r"not the stream that was begun.*new folder"):
            next(ops.Run(tmp_path, Job()).over(rows(other)))
    assert (tmp_path / "model.cshift").read_bytes() == saved
    assert read(tmp_path, rows(range(25))) == 5
    assert read(tmp_path, rows(range(25))) == 0


def test_the_digest_is_fixed_and_ignores_key_order_and_number_types():
    row = {"age": 41, "job": "clerk", "tags": {"a", "b", "c"}, 7: None}, True
    twin = {7: None, "tags": {"c", "b", "a"}, "job": np.str_("clerk"), "age": np.float32(41)}, 1
    assert encode(row) == encode(twin)
    assert hashlib.sha256(encode(row)).hexdigest()[:16] == "4576612d8c86f0ba"
    frame = pd.DataFrame({"a": [1, 2], "job": ["x", "y"]})
    assert encode(frame) == encode(frame[["job", "a"]]) == encode(pl.from_pandas(frame))


def test_a_loop_may_change_its_rows_and_stop_early(tmp_path):
    run = ops.Run(tmp_path, Job())
    for x in run.over({"a": i} for i in range(9)):
        if x.pop("a") == 4:
            break
    run.save()
    assert read(tmp_path, ({"a": i} for i in range(9))) == 5


def test_rows_counted_by_advance_are_taken_on_trust_once(tmp_path):
    run = ops.Run(tmp_path, Job())
    list(run.over("abc"))
    run.advance(2)
    run.save()
    for other in ("abXdef", "abcd"):
        with pytest.raises(ValueError, match="not the stream"):
            read(tmp_path, other)
    assert read(tmp_path, "abcdef") == 1
    with pytest.raises(ValueError, match="not the stream"):
        read(tmp_path, "abcdXfg")


def test_a_new_folder_carries_the_model_on_to_a_new_stream(tmp_path):
    def month(name, model, seed):
        run = ops.Run(tmp_path / name, model)
        for x, y in run.over(programs.stream(1_500, seed)):
            programs.step(run.model, x, y)
        return run.model

    for _ in range(2):
        model = month("july", month("june", programs.RUNS["run-detector"](), 0), 1)
        assert model.n_rows == 3_000
    logs = (ops.read_events(tmp_path / name / "events.jsonl") for name in ("june", "july"))
    assert tuple(itertools.chain(*logs)) == model.events != ()


PROGRAM = """
import sys
from river import compose, tree
from river_cshift import ops
class Job(compose.Pipeline):
    def subscribe(self, subscriber): pass
names = {"age", "job", "town", "note"}
job = Job(compose.Discard(*names), tree.HoeffdingTreeClassifier(nominal_attributes=names))
run = ops.Run(sys.argv[1], job)
print(len(list(run.over({name: names for name in names} for _ in range(3)))), flush=True)
sys.stdin.read()
"""


def start(folder, hash_seed=0):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
    command = [sys.executable, "-c", PROGRAM, folder]
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def test_a_killed_process_frees_its_folder_for_one_with_another_hash_seed(tmp_path):
    with start(tmp_path, 1) as first:
        try:
            assert first.stdout.readline() == "3\n"
            with pytest.raises(ValueError, match="in use by another process"):
                ops.Run(tmp_path, Job())
        finally:
            first.kill()
    assert start(tmp_path, 2).communicate() == ("0\n", "")


def is_free(folder):
    """Whether a lock of its own, such as another process would take, can be had."""
    import filelock

    try:
        with filelock.FileLock(folder / ".lock", timeout=0):
            return True
    except filelock.Timeout:
        return False


def test_runs_in_one_process_share_the_lock_until_the_last_lets_go(tmp_path):
    first = ops.Run(tmp_path, Job())
    with ops.Run(tmp_path / ".." / tmp_path.name, Job()) as second:
        second.save()
    with pytest.raises(ValueError, match="other settings") as refusal:
        ops.Run(tmp_path, Job(1))
    assert not is_free(tmp_path)
    for closed in (second, pickle.loads(pickle.dumps(first))):
        with pytest.raises(ValueError, match="closed"):
            closed.save()
    del first
    assert refusal.traceback and is_free(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="an open file cannot be removed")
def test_a_folder_that_is_made_anew_is_locked_anew(tmp_path):
    with ops.Run(tmp_path / "a", Job()):
        shutil.rmtree(tmp_path / "a")
        with ops.Run(tmp_path / "a", Job()):
            assert not is_free(tmp_path / "a")


def test_any_other_setting_is_refused(tmp_path):
    def wrap(model=None, **settings):
        return CShiftClassifier(model or linear_model.LogisticRegression(), "sex", **settings)

    steps = preprocessing.StandardScaler(), compose.Discard("a"), tree.HoeffdingTreeClassifier()
    models = [
        wrap(),
        wrap(harm=Harm(min_ratio=0.8)),
        wrap(harm=Harm(min_ratio=0.8000001)),
        wrap(repair=Repair("monitor")),
        wrap(linear_model.LogisticRegression(optim.Adam())),
        wrap(compose.Pipeline(*steps)),
        wrap(compose.Pipeline(steps[1], steps[0], steps[2])),
        wrap(compose.Pipeline(steps[0], compose.Discard("b"), steps[2])),
        wrap(LogisticRegression()),
        wrap(LogisticRegression(max_iter=200)),
        CShiftDetector("sex"),
    ]
    for i, model in enumerate(models):
        ops.Run(tmp_path / str(i), model).save()
        ops.Run(tmp_path / str(i), model.clone())
        for other in models[:i]:
            with pytest.raises(ValueError, match="other settings"):
                ops.Run(tmp_path / str(i), other)
    ops.Run(tmp_path / "0", wrap(harm=Harm(), max_waiting=50_000))


def test_new_arguments_and_new_defaults_keep_a_folder_open(tmp_path):
    def later(self, setting=5, threshold=0.5):
        self.setting, self.threshold = setting, threshold

    Later = type("Job", (Job,), {"__init__": later})
    for name, old in {"left": Job(), "given": Job(5)}.items():
        ops.Run(tmp_path / name, old).save()
        ops.Run(tmp_path / name, Later())
        for other in (Later(6), Later(threshold=0.7)):
            with pytest.raises(ValueError, match="other settings"):
                ops.Run(tmp_path / name, other)


@pytest.mark.parametrize(
    "inner",
    [forest.ARFClassifier(2, seed=0), LogisticRegression(max_iter=200)],
    ids=["overwrites an argument", "scikit-learn"],
)
def test_a_trained_model_under_a_repr_key_still_opens(inner, tmp_path):
    model = CShiftClassifier(inner, "sex")
    fresh = model.clone()
    run = ops.Run(tmp_path, model, key=base.Base.__repr__(model))
    for x, y in run.over(programs.stream(30)):
        model.learn_one(x, y)
    assert ops.Run(tmp_path, fresh).position == 30
    for other in (forest.ARFClassifier(3, seed=0), LogisticRegression()):
        with pytest.raises(ValueError, match="other settings"):
            ops.Run(tmp_path, CShiftClassifier(other, "sex"))
