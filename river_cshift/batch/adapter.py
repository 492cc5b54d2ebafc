"""A scikit-learn classifier, with a fairness adjustment, as a river classifier."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from river import base
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.utils import get_tags

from .._checks import check_count
from ..data.encoder import FeatureEncoder
from ..data.groups import Groups
from ..data.table import MAX_COLUMNS, Table
from ..data.values import Row, clean, is_missing
from .inputs import Rows
from .training import BINARY_ONLY, Trainer

MAX_CLASSES = 1_000
_MIN_ROWS = 20  # many estimators cannot be fitted on fewer


class _Examples(list[tuple[Row, int, Any, float]]):
    """Rows, each with its class number, group and weight. Copies share them: none ever changes."""

    def __deepcopy__(self, memo: dict[int, Any]) -> _Examples:
        return _Examples(self)


class SklearnClassifier(base.Classifier):
    """Refits a scikit-learn classifier, under a fairness adjustment, on a stream's latest rows.

    The estimator is given a matrix: numbers standardised, categories one-hot, and a missing
    number at its mean. Until there are 20 rows of two classes, the label frequencies answer.

    Parameters
    ----------
    estimator
        A scikit-learn classifier or pipeline. It is cloned, so an earlier fit is not used.
    adjustment
        "reweighing", "reductions", "adversarial" or None, as in `CShift`. Reductions and
        adversarial debiasing need the labels True and False.
    criterion
        What reductions and adversarial debiasing equalise, as in `CShift`.
    window_size
        How many of the latest rows each fit uses.
    refit_every
        How many new rows make `learn_one` refit. `learn_rows`, which brings rows chosen for a
        repair, refits at a tenth of that. Both refit sooner while the rows held are doubling.
    seed
        Seeds the adjustment, and the estimator unless it has a `random_state` of its own.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from sklearn.linear_model import LogisticRegression
    >>> from river_cshift.batch import SklearnClassifier
    >>> model = SklearnClassifier(LogisticRegression())
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy())
    Accuracy: 89.27%
    """

    def __init__(
        self,
        estimator: Any,
        adjustment: str | None = "reweighing",
        criterion: str = "demographic_parity",
        window_size: int = 5_000,
        refit_every: int = 1_000,
        seed: int | None = 0,
    ) -> None:
        check_count("window_size", window_size, _MIN_ROWS, 10**9)
        check_count("refit_every", refit_every, 1, 10**9)
        self.estimator = estimator
        self.adjustment = adjustment
        self.criterion = criterion
        self.window_size = window_size
        self.refit_every = refit_every
        self.seed = seed
        drawn = int(np.random.default_rng(seed).integers(2**31))
        self._trainer = Trainer(estimator, adjustment, criterion, "retrain", 1, drawn)
        self._classes: dict[Any, int] = {} if self._multiclass else {False: 0, True: 1}
        self._groups = Groups()
        self._seen: Counter[int] = Counter()
        self._window, self._new = _Examples(), _Examples()
        self._fitted: tuple[FeatureEncoder, Any] | None = None

    @property
    def _multiclass(self) -> bool:
        tags = get_tags(self.estimator).classifier_tags
        return self.adjustment not in BINARY_ONLY and bool(tags.multi_class)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"estimator": LogisticRegression(max_iter=1_000), "window_size": 100}

    def _unit_test_skips(self) -> set[str]:
        # It wants probabilities before any row; an empty answer lets a wrapper tell there are none.
        return {*super()._unit_test_skips(), "check_predict_proba_one_binary"}

    def learn_one(self, x: Row, y: Any, w: float = 1.0, group: Any = None) -> None:
        """Add a row, with its weight and its sensitive group, and refit if one is due."""
        self._learn([x], [y], [group], [w], self.refit_every)

    def learn_rows(
        self,
        rows: Sequence[Row],
        labels: Sequence[Any],
        groups: Sequence[Any],
        weights: Sequence[float],
    ) -> None:
        """Add rows, and refit if one is due. If this raises, no row has been added.

        Parameters
        ----------
        rows
            The features, without the sensitive attribute.
        labels
            Each row's label.
        groups
            Each row's sensitive group; None is unknown.
        weights
            Each row's weight before any fairness adjustment.
        """
        if not len(rows) == len(labels) == len(groups) == len(weights):
            raise ValueError("rows, labels, groups and weights must have the same length")
        self._learn(rows, labels, groups, weights, self.refit_every // 10)

    def predict_proba_one(self, x: Row, **kwargs: Any) -> dict[Any, float]:
        """The probability of each label; empty before any row is learned."""
        row = clean(x)[0]
        if not self._seen:
            return {}
        if self._fitted is None:
            return {y: self._seen[i] / self._seen.total() for y, i in self._classes.items()}
        encoder, model = self._fitted
        point = encoder.points(encoder.encode_one(row))
        if type(model) is LogisticRegression and len(model.classes_) == 2:
            # scikit-learn's checks on its input cost many times this product.
            second = special.expit(point[0] @ model.coef_[0] + model.intercept_[0])
            shares = np.array([1 - second, second])
        elif hasattr(model, "predict_proba"):
            shares = model.predict_proba(point)[0]
        else:
            shares = (model.classes_ == model.predict(point)[0]).astype(float)
        known = dict(zip(model.classes_.tolist(), shares.tolist(), strict=True))
        return {y: known.get(i, 0.0) for y, i in self._classes.items()}

    def _learn(self, rows: Any, labels: Any, groups: Any, weights: Any, due: int) -> None:
        self._groups.check(*groups)
        classes, added = dict(self._classes), []
        for x, y, group, w in zip(rows, labels, groups, weights, strict=True):
            if y not in classes:
                self._check_new_label(y, len(classes))
            if not 0 <= w < math.inf:
                raise ValueError(f"a weight must be a finite number from 0, got {w!r}")
            if w:
                number = classes.setdefault(y, len(classes))
                added.append((dict(clean(x)[0]), number, group, w))
        if len(self._new) + len(added) >= max(1, min(due, len(self._window))):
            window = _Examples([*self._window, *self._new, *added][-self.window_size :])
            self._fitted = self._fit(window) or self._fitted
            self._window, self._new = window, _Examples()
        else:
            self._new.extend(added)
        self._classes = classes
        for group in groups:
            self._groups.add(group)
        self._seen.update(example[1] for example in added)

    def _check_new_label(self, y: Any, n_classes: int) -> None:
        if not self._multiclass:
            raise ValueError(f"this model is binary: y must be True or False, got {y!r}")
        if is_missing(y):
            raise ValueError("y is missing; a row can be learned only with its label")
        if n_classes >= MAX_CLASSES:
            raise ValueError(f"y has more than {MAX_CLASSES:,} values; it must be a class")

    def _fit(self, window: _Examples) -> tuple[FeatureEncoder, Any] | None:
        if len(window) < _MIN_ROWS:
            return None
        rows, labels, groups, weights = zip(*window, strict=True)
        table = Table.from_rows(rows)
        encoder = FeatureEncoder(table, MAX_COLUMNS)
        if len(set(labels)) < 2 or not encoder.features:
            return None
        numbers = np.array(list(map(Groups().add, groups)))
        X = encoder.points(encoder.encode(table))
        return encoder, self._trainer.fit(
            Rows(X, np.array(labels), numbers, np.array(weights, float))
        )
