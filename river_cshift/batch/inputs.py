"""What scikit-learn users pass, as the stages want it."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._columns import as_objects
from ..data.batch import FAVOURABLE, Batch
from ..data.counts import UNKNOWN, Array
from ..data.groups import Groups
from ..data.table import Table

_MAX_THINNING = 4  # or a few heavy rows would leave too few others to learn from


@dataclass(frozen=True)
class Rows:
    """Labelled rows: the features as the model takes them, and each row's group number."""

    X: Any
    y: Array
    groups: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Array) -> Rows:
        return Rows(take(self.X, index), self.y[index], self.groups[index], self.weights[index])

    def __add__(self, other: Rows) -> Rows:
        if isinstance(self.X, pd.DataFrame):
            X = pd.concat([self.X, other.X], ignore_index=True)
            # Columns with different categories would otherwise become plain objects.
            X = X.astype(dict.fromkeys(self.X.select_dtypes("category"), "category"))
        else:
            X = np.concatenate([self.X, other.X])
        pairs = (self.y, other.y), (self.groups, other.groups), (self.weights, other.weights)
        return Rows(X, *map(np.concatenate, pairs))

    def draw(self, seed: int, repeat: bool = True) -> Array:
        """The positions of rows drawn in proportion to their weights, with every class among them.

        Heavy rows are repeated or, without `repeat`, light rows are thinned out instead.
        """
        noise = np.random.default_rng(seed).random(len(self))
        expected = self.weights / self.weights.mean()
        if not repeat:
            expected = np.minimum(expected / min(expected.max(), _MAX_THINNING), 1)
        repeats = (expected + noise).astype(int)
        repeats[np.unique(self.y, return_index=True)[1]] += ~np.isin(
            np.unique(self.y), self.y[repeats > 0]
        )
        return np.repeat(np.arange(len(self)), repeats)

    def resampled(self, seed: int, repeat: bool = True) -> Rows:
        """The rows of a `draw`, of equal weight, for a learner that takes no weights."""
        if np.ptp(self.weights) == 0:
            return self
        rows = self[self.draw(seed, repeat)]
        return Rows(rows.X, rows.y, rows.groups, np.ones(len(rows)))


def outcomes(groups: Array, y: Array, y_pred: Array, pos_val: Any, classes: Array) -> Batch[Table]:
    """A model's decisions on labelled rows, as a batch with no features."""
    others = [label for label in classes.tolist() if label != pos_val]
    numbers = {label: k + (k > 0) for k, label in enumerate(others)} | {pos_val: FAVOURABLE}
    label, decision = (list(map(numbers.get, side.tolist())) for side in (y, y_pred))
    return Batch.of(Table({}, len(y)), group=groups, label=label, decision=decision)


def take(X: Any, index: Array) -> Any:
    """Rows of a frame or a matrix, by position."""
    return X.iloc[index] if isinstance(X, pd.DataFrame) else X[index]


def dense(X: Any) -> Any:
    """`X`, unless a pipeline has made it sparse."""
    return X.toarray() if sparse.issparse(X) else X


def number_groups(sensitive_features: Any, n_rows: int, groups: Groups) -> Array:
    """Each row's number in `groups`. Several columns stand for their intersections."""
    if sensitive_features is None:
        return np.full(n_rows, UNKNOWN)
    values = as_objects(sensitive_features)
    if values.ndim not in (1, 2) or len(values) != n_rows:
        got = repr(sensitive_features) if values.ndim == 0 else f"shape {values.shape}"
        raise ValueError(
            f"sensitive_features must hold a value for each of the {n_rows:,} rows, as in "
            f"sensitive_features=X['sex']; got {got}"
        )
    keys = values.ravel().tolist() if values.size == n_rows else map(tuple, values.tolist())
    return np.fromiter(map(groups.add, keys), int, n_rows)


def favourable(pos_val: Any, classes: Array, needed: bool) -> Any:
    """The favourable label among the sorted `classes`, or None if it is unknown and not `needed`.

    Without `pos_val` it is True or 1 against False, 0 or -1, or the highest of several grades.
    """
    labels = classes.tolist()
    if pos_val is not None:
        if pos_val not in labels:
            raise ValueError(f"pos_val={pos_val!r} is not among the labels {labels}")
        return labels[labels.index(pos_val)]
    if labels in ([0, 1], [-1, 1]) or (len(labels) > 2 and isinstance(labels[-1], numbers.Real)):
        return labels[-1]
    if needed:
        raise ValueError(f"which of the labels {labels[:10]} is favourable? Name it with pos_val")
    return None
