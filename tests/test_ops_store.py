"""Saving any graph of objects, and refusing bad files."""

import collections
import datetime
import io
import json
import math
import pickle
import random
import sys
import types
import zipfile

import numpy as np
import pytest

from river_cshift import CShiftDetector, Harm, ops
from river_cshift.data.table import Coded
from river_cshift.harm.changes import Posterior
from river_cshift.harm.measures import Measure
from river_cshift.repair.updater import TrainingExample
from tests.test_ops_fixtures import FIXTURES


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m"


def again(value, path, allow_pickle=False):
    ops.save(value, path)
    return ops.load(path, allow_pickle=allow_pickle)


def rewrite(path, change, member="manifest.json"):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def with_manifest(path, **changes):
    rewrite(path, lambda text: json.dumps(json.loads(text) | changes))


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, -0.0, 1e308, 1e308, "≥ \ud800", b"\0", ()],
        {(1, ("a", math.inf)): math.nan, None: [-math.inf], frozenset([1]): {2}},
        collections.OrderedDict(b=1, a=2),
        collections.Counter("abb"),
        collections.deque([1, (2, [3])], maxlen=5),
        [np.float32(0.1), np.float64("nan"), np.uint64(2**63), np.True_, np.str_("a")],
        [np.arange(6).reshape(2, 3).T, np.arange(9)[::2], np.zeros((0, 3)), np.array(1.5)],
        [np.array(["ab", "c"]), np.array(["2026-01"], "M8[M]"), np.array([1], ">i2")],
        [np.fromiter([(1, 2), (3, 4), [5], None], object).reshape(2, 2)],
        {Measure("accuracy"): Coded(np.array([0, -1]), ["a"], True)},
        TrainingExample({"a": 1.0}, True, ("F", 3), 1.0, 2.0, {}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_plain_data_needs_no_pickle(value, path):
    assert repr(again(value, path)) == repr(value)


def test_arrays_keep_their_order_and_are_their_own(path):
    first, second = again([np.ones((2, 3), order="F"), np.ones(2)], path)
    assert first.flags.f_contiguous and second.flags.owndata and second.flags.writeable


def test_random_generators_go_on(path):
    python, numpy = random.Random(1), np.random.default_rng(1)
    python.gauss(), numpy.random(dtype=np.float32), numpy.spawn(1)
    first, second = (
        (p.gauss(), p.random(), n.random(dtype=np.float32), n.spawn(1)[0].random())
        for p, n in (again((python, numpy), path), (python, numpy))
    )
    assert first == second


def test_shared_references_and_cycles_are_kept(path):
    array, harm, ring = np.ones(2), Harm(), []
    theirs = types.SimpleNamespace(ours=harm, date=datetime.date(2026, 1, 2))
    harm.note = types.SimpleNamespace(owner=theirs)  # found only through their pickle
    ring += [(ring,), array, array, theirs, theirs]
    ring = again(ring, path, allow_pickle=True)
    assert ring[0][0] is ring and ring[1] is ring[2] and ring[3] is ring[4]
    assert ring[3].ours.note.owner is ring[3] and ring[3].date == theirs.date
    with zipfile.ZipFile(path) as archive:
        assert b"Harm" not in archive.read("objects.pickle")


class Mine(CShiftDetector):
    pass


def test_a_subclass_is_pickled_and_subscribers_are_left_out(path):
    model = Mine("sex")
    model.subscribe(lambda event: None)
    loaded = again(model, path, allow_pickle=True)
    loaded.update({"a": 1, "sex": "F"}, True, True)
    assert type(loaded) is Mine and loaded.n_rows == 1


def test_cached_values_are_left_out(path):
    posterior = Posterior(None, np.zeros((1, 2)))
    total, loaded = posterior.total, again(posterior, path)
    assert "total" in vars(posterior) and "total" not in vars(loaded) and loaded.total == total


def test_a_pickle_can_be_refused(path):
    with pytest.raises(ValueError, match="holds a pickle"):
        again([datetime.date(2026, 1, 2)], path)
    with pytest.raises(ValueError, match="holds a pickle"):
        ops.load(FIXTURES / "format-1" / "detector" / "model.cshift", allow_pickle=False)


@pytest.mark.parametrize(
    "changes",
    [
        {"nodes": [{"class": "colorsys.rgb_to_hls", "attributes": {}}]},
        {"nodes": [{"type": "colorsys"}]},
        {"root": {"colorsys": 0}},
        {"root": {"named_tuple": ["detector", {}]}},
    ],
)
def test_a_manifest_reaches_only_the_table(changes, path, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    ops.save([], path)
    with_manifest(path, **changes)
    with pytest.raises(ValueError, match=r"cannot be loaded: .*(no class named|unknown kind)"):
        ops.load(path)
    assert "colorsys" not in sys.modules


def test_an_array_of_objects_is_not_unpickled(path):
    ops.save(np.ones(1), path)
    file = io.BytesIO()
    np.save(file, np.array([None]))
    rewrite(path, lambda _: file.getvalue(), "arrays/0.npy")
    with pytest.raises(ValueError, match="damaged"):
        ops.load(path)


def test_a_damaged_byte_is_refused_or_harmless(path):
    ops.save([np.arange(5), datetime.date(2026, 1, 2)], path)
    saved, expected = path.read_bytes(), repr(ops.load(path))
    for k, byte in enumerate(saved):
        path.write_bytes(saved[:k])
        with pytest.raises(ValueError, match=r"damaged|not written by"):
            ops.load(path)
        path.write_bytes(saved[:k] + bytes([byte ^ 0x55]) + saved[k + 1 :])
        try:
            assert repr(ops.load(path)) == expected
        except ValueError as error:
            assert "damaged" in str(error) or "not written by" in str(error)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda saved: pickle.dumps(1), "not written by"),
        (lambda saved: saved[:-9], "damaged"),
        (lambda saved: saved[: saved.index(b"\n") + 1], "damaged"),
        (lambda saved: saved[:-30] + b"x" + saved[-29:], "damaged"),
        (lambda saved: saved.replace(b'"format": 1', b'"format": 7'), "has format 7"),
    ],
)
def test_a_bad_file_of_format_1_is_refused(spoil, message, path):
    path.write_bytes(spoil((FIXTURES / "format-1" / "batch" / "model.cshift").read_bytes()))
    with pytest.raises(ValueError, match=message):
        ops.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"format": 3}, "has format 3"), ({"kind": "x"}, "not written by"), ({"root": {}}, "loaded")],
)
def test_another_manifest_is_refused(changes, message, path):
    ops.save(7, path)
    with_manifest(path, **changes)
    with pytest.raises(ValueError, match=message):
        ops.load(path)


def test_another_river_gives_a_warning(path):
    ops.save(7, path)
    with_manifest(path, river="0.1")
    with pytest.warns(UserWarning, match="saved with river") as caught:
        assert ops.load(path) == 7
    assert caught[0].filename == __file__
