"""C-SHIFT as a scikit-learn meta-estimator."""

from __future__ import annotations

import copy
import math
import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import assert_all_finite, check_array, check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from .._checks import check_number
from ..data.alignment import check_aligned
from ..data.batch import Batch
from ..data.counts import Array
from ..data.groups import Groups
from ..data.table import Table
from ..settings import Harm
from .inputs import Rows, favourable, number_groups, outcomes
from .regions import RegionScorer
from .selection import representative, still_needed, worst_first
from .tables import as_labels, as_pandas, without_decimals
from .training import BINARY_ONLY, Trainer

DEFAULT_BUDGET = 0.4
PUBLISHED_THRESHOLD = 0.2


class CShift(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Restores a classifier's accuracy and fairness from the harmful rows of each new batch.

    `fit` trains the estimator on the original data. `adapt` clusters a labelled serving batch,
    gives each cluster a HarmScore, and updates the model with the rows of the worst clusters.

    Parameters
    ----------
    estimator
        A scikit-learn classifier or pipeline. It sees every column of `X`, so leave the sensitive
        attribute out of `X` to keep decisions blind to it. The clustering never sees it.
    adjustment
        "reweighing" (Kamiran and Calders), "reductions" (Agarwal et al.; two classes),
        "adversarial" (Zhang et al.; two classes, logistic regression or MLP, needs PyTorch) or
        None. It applies to `fit` and to every update.
    update
        "retrain" fits from scratch on the earlier rows and the selected ones. "fine_tune" takes
        a few small steps from the current logistic regression or MLP, on the selected rows.
    forget
        Whether retraining drops the rows of earlier batches, and the original data.
    budget
        The largest share of a batch to select. By default 0.4, or no limit if `published`.
    distance_threshold
        The paper's r: the largest diameter of a cluster, in standardised features. By default the
        median distance between original rows.
    fairness_weight
        The paper's λ, from 0 (only accuracy counts in the HarmScore) to 1 (only fairness does).
    harm_threshold
        The paper's τ: a cluster is harmful if its HarmScore, from -1 to 1, is above this. By
        default 0, or 0.2 if `published`.
    criterion
        "demographic_parity", "equal_opportunity" or "equalized_odds". The HarmScore, reductions
        and adversarial debiasing follow it; reweighing always aims at demographic parity.
    pos_val
        The favourable label. By default True or 1 against False, 0 or -1, or the highest of three
        or more numbers. With groups, any other labels need it named.
    published
        Whether to score and select exactly as the paper's Algorithm 1 does. Otherwise a cluster
        is compared with its own past, and half of the budget goes to a random sample of the
        other rows, weighted so that the selection stands for the whole batch.
    random_state
        Seeds the selection, the adjustment, and an estimator without a `random_state` of its own.

    Attributes
    ----------
    estimator_
        The current model.
    classes_
        The labels, sorted.
    distance_threshold_
        The threshold in use.
    selected_
        A mask over the last batch: the rows that were learned.
    regions_
        The cluster of each row of the last batch.
    harm_scores_
        The HarmScore of each row's cluster.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from river_cshift.batch import CShift
    >>> from river_cshift.datasets import Loans
    >>> X, y = Loans(n_before=2_000, n_after=4_000).to_frame()
    >>> group = X.pop("age_group")
    >>> model = CShift(LogisticRegression(), random_state=0)
    >>> model = model.fit(X[:2_000], y[:2_000], sensitive_features=group[:2_000])
    >>> round(model.score(X[4_000:], y[4_000:]), 2)
    0.92
    >>> batch = slice(2_000, 4_000)
    >>> model = model.adapt(X[batch], y[batch], sensitive_features=group[batch])
    >>> round(model.score(X[4_000:], y[4_000:]), 2), int(model.selected_.sum())
    (0.95, 800)
    """

    estimator_: Any
    _groups: Groups
    _kept: Rows  # what the model last learned from
    _regions: RegionScorer
    _pos_val: Any
    _seed: int
    _rng: np.random.Generator

    def __init__(
        self,
        estimator: Any,
        *,
        adjustment: str | None = "reweighing",
        update: str = "retrain",
        forget: bool = False,
        budget: float | None = None,
        distance_threshold: float | None = None,
        fairness_weight: float = 0.5,
        harm_threshold: float | None = None,
        criterion: str = "demographic_parity",
        pos_val: Any = None,
        published: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.adjustment = adjustment
        self.update = update
        self.forget = forget
        self.budget = budget
        self.distance_threshold = distance_threshold
        self.fairness_weight = fairness_weight
        self.harm_threshold = harm_threshold
        self.criterion = criterion
        self.pos_val = pos_val
        self.published = published
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None) -> Self:
        """Train on the original data, which becomes the reference for later batches.

        Parameters
        ----------
        X
            An array, or a pandas, polars or Arrow frame. Rows are paired with their labels and
            groups by position, so pandas indexes must agree.
        y
            The labels.
        sensitive_features
            Each row's group, or several columns for their intersections. It may have gaps.
        """
        new = copy.copy(self)  # so that a failure leaves this one as it was
        for name in ("selected_", "regions_", "harm_scores_"):
            new.__dict__.pop(name, None)
        new._fit(X, y, sensitive_features)
        self.__dict__ = new.__dict__
        return self

    def adapt(
        self, X: Any, y: Any, *, sensitive_features: Any = None, selected: Any = None
    ) -> Self:
        """Update the model with the harmful rows of a labelled serving batch.

        The first batch is clustered together with the original data (section 4.1). Later ones are
        clustered alone and merged into the clusters so far (section 4.2).

        Parameters
        ----------
        X
            The batch, with the columns that `fit` had.
        y
            Its labels.
        sensitive_features
            Its groups, given as they were to `fit`.
        selected
            The rows to learn in place of C-SHIFT's choice, to compare another one: a mask, or a
            weight for each row. The batch is then not clustered, and its scores are NaN.
        """
        check_is_fitted(self)
        trainer = self._trainer(self._pos_val, self._seed)
        groups, rng = copy.deepcopy(self._groups), copy.deepcopy(self._rng)
        batch = self._read(X, y, sensitive_features, groups, reset=False)
        check_aligned(X=X, y=y, selected=selected)
        self._check_batch(batch, sensitive_features)
        alone = self.forget or self.update == "fine_tune"

        regions = self._regions
        if selected is None:
            regions, harm = (
                copy.deepcopy(regions),
                Harm(self.criterion, fairness_weight=self.fairness_weight),
            )
            labels, scores = regions.score(
                batch.X, self._outcomes(batch), len(groups), harm, self.published
            )
            weights = self._choose(scores, alone, rng)
        else:
            weights = np.asarray(selected, float)
            if weights.shape != (len(batch),) or not (np.isfinite(weights) & (weights >= 0)).all():
                raise ValueError(f"selected must be a mask, or weights, for {len(batch):,} rows")
            labels, scores = np.full(len(batch), -1), np.full(len(batch), np.nan)

        model, kept = self.estimator_, self._kept
        if weights.any():
            rows = replace(batch, weights=weights.astype(float))[weights > 0]
            kept = (still_needed(kept, rows, not self.published, rng) if alone else kept) + rows
            model = (
                trainer.fit(kept) if self.update == "retrain" else trainer.fine_tune(model, kept)
            )

        self.estimator_, self._kept, self._regions = model, kept, regions
        self._groups, self._rng = groups, rng
        self.selected_, self.regions_, self.harm_scores_ = weights > 0, labels, scores
        return self

    def predict(self, X: Any) -> Array:
        """Each row's label. A row always gets the same one, whatever the adjustment."""
        check_is_fitted(self)
        return np.asarray(self.estimator_.predict(self._features(X, reset=False)))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of each of `classes_`."""
        check_is_fitted(self)
        return np.asarray(self.estimator_.predict_proba(self._features(X, reset=False)))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> Array:
        """The current model's own scores. With two classes, above 0 stands for `classes_[1]`."""
        check_is_fitted(self)
        return np.asarray(self.estimator_.decision_function(self._features(X, reset=False)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on labelled rows."""
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        return float(super().score(X, as_labels(y), sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        if self.adjustment in BINARY_ONLY:
            tags.classifier_tags.multi_class = False
        return tags

    def _fit(self, X: Any, y: Any, sensitive_features: Any) -> None:
        self._groups = Groups("sensitive_features")
        self._kept = rows = self._read(X, y, sensitive_features, self._groups, reset=True)
        self.classes_ = np.unique(rows.y)
        # Without groups only accuracy counts. A single class gets a plainer error below.
        needed = len(self._groups) > 1 and len(self.classes_) > 1
        self._pos_val = favourable(self.pos_val, self.classes_, needed)
        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        self._rng = np.random.default_rng(self._seed)
        self.estimator_ = self._trainer(self._pos_val, self._seed).fit(rows)
        self._regions = RegionScorer(
            rows.X, self._outcomes(rows), len(self._groups), self.distance_threshold
        )
        self.distance_threshold_ = self._regions.monitor.threshold
        if self.adjustment is not None and len(self._groups) < 3:
            warnings.warn(
                "sensitive_features names fewer than two groups, so no fairness adjustment was "
                "made. Pass the groups, or set adjustment=None.",
                stacklevel=3,
            )

    def _choose(self, scores: Array, alone: bool, rng: np.random.Generator) -> Array:
        """Each row's weight in the update, or 0. `alone` says that earlier rows take no part."""
        budget, threshold = (1, PUBLISHED_THRESHOLD) if self.published else (DEFAULT_BUDGET, 0)
        if self.harm_threshold is not None:
            threshold = self.harm_threshold
        size = max(1, int((self.budget or budget) * len(scores)))
        if self.published:
            return worst_first(scores, threshold, size, rng)
        return representative(scores, threshold, size, rng, fill=alone or size == len(scores))

    def _trainer(self, pos_val: Any, seed: int) -> Trainer:
        """Check the settings, which may have changed since `fit`."""
        check_number("fairness_weight", self.fairness_weight, 0, 1)
        if self.harm_threshold is not None:
            check_number("harm_threshold", self.harm_threshold, -1, 1)
        if self.distance_threshold is not None:
            check_number("distance_threshold", self.distance_threshold, 0, math.inf, open_low=True)
        if self.budget is not None:
            check_number("budget", self.budget, 0, 1, open_low=True)
        return Trainer(self.estimator, self.adjustment, self.criterion, self.update, pos_val, seed)

    def _features(self, X: Any, reset: bool) -> Any:
        """`X` with the type and columns that `fit` had. Its values are the estimator's affair."""
        X = as_pandas(X)
        if not isinstance(X, pd.DataFrame):
            X = without_decimals(
                check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            return X.copy()
        if not isinstance(self._kept.X, pd.DataFrame):
            return np.asarray(X)
        return pd.DataFrame(X).set_axis(self._kept.X.columns, axis=1)

    def _read(self, X: Any, y: Any, sensitive_features: Any, groups: Groups, reset: bool) -> Rows:
        check_aligned(X=X, y=y, sensitive_features=sensitive_features)
        X = self._features(X, reset)
        if y is None:
            raise ValueError("CShift requires y to be passed, but the target y is None")
        y = as_labels(y, warn=True)
        check_consistent_length(X, y)
        if not len(y):
            raise ValueError("X has no rows")
        if pd.isna(y).any():
            raise ValueError("y has missing values (NaN or None); every row needs its label")
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        return Rows(X, y, number_groups(sensitive_features, len(y), groups), np.ones(len(y)))

    def _check_batch(self, batch: Rows, sensitive_features: Any) -> None:
        classes, known = self.classes_.tolist(), len(self._groups)
        if unseen := [label for label in np.unique(batch.y).tolist() if label not in classes]:
            raise ValueError(f"y has labels that fit did not see: {unseen}; it saw {classes}")
        if known > 1 and sensitive_features is None:
            raise ValueError("fit was given sensitive_features, so adapt needs them too")
        named = batch.groups[batch.groups > 0]
        if len(named) and self._pos_val is None:
            raise ValueError("groups need the favourable label: set pos_val, and fit again")
        if known > 2 and len(named) and named.min() >= known:
            raise ValueError(
                "none of the groups in sensitive_features was seen by fit; spell them as it "
                f"had them, such as {self._groups.values[1]!r}"
            )

    def _outcomes(self, rows: Rows) -> Batch[Table]:
        y_pred = np.asarray(self.estimator_.predict(rows.X))
        return outcomes(rows.groups, rows.y, y_pred, self._pos_val, self.classes_)
