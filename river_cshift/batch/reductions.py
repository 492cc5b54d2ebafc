"""The reductions adjustment (Agarwal et al., 2018), on fairlearn's exponentiated gradient."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from fairlearn import reductions
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.utils import murmurhash3_32
from sklearn.utils.metaestimators import available_if

from ..data.counts import UNKNOWN, Array
from .inputs import Rows, dense
from .learners import holds_out_rows, learn

_CONSTRAINTS = {
    "demographic_parity": reductions.DemographicParity,
    "equal_opportunity": reductions.TruePositiveRateParity,
    "equalized_odds": reductions.EqualizedOdds,
}
_MAX_ROUNDS = 20  # a noisy learner, such as a network, never closes the duality gap
_MIN_GROUP = 30  # rows; parity with a handful of people is met only by deciding at random


def constrained(groups: Array) -> Array:
    """A mask of the rows whose group is known and large enough. The rest are only learned."""
    return np.asarray((groups != UNKNOWN) & (np.bincount(groups)[groups] >= _MIN_GROUP))


class Mixture(ClassifierMixin, BaseEstimator):
    """Classifiers that take turns, each with a share of the rows.

    fairlearn draws a classifier at random for every prediction. Here a hash of the row makes the
    draw, so a row always gets the same answer, whichever rows come with it.
    """

    def __init__(self, criterion: str, pos_val: Any, seed: int) -> None:
        self.criterion = criterion
        self.pos_val = pos_val
        self.seed = seed

    def fit(self, estimator: Any, rows: Rows, onward: bool) -> Mixture:
        """Find the mixture of copies of `estimator` that meets the criterion at least cost."""
        # fairlearn's constraints take no weights, so heavy rows are repeated for them.
        origins = rows.draw(self.seed)
        rows = replace(rows[origins], weights=np.ones(len(origins)))

        def fit_member(rows: Rows) -> Any:
            if holds_out_rows(estimator):  # a row's copies become its weight again
                _, first, copies = np.unique(origins, return_index=True, return_counts=True)
                rows = replace(rows[first], weights=rows.weights[first] * copies)
            return learn(estimator, rows, self.seed, onward)

        self.classes_ = np.unique(rows.y)
        label_of = self.classes_[np.argsort(self.classes_ == self.pos_val)]
        X, bound = dense(rows.X), constrained(rows.groups)

        def respond(positive: Array, costs: Array) -> tuple[Any, Array]:
            y, weights = rows.y.copy(), np.ones(len(rows))
            y[bound], weights[bound] = label_of[positive], costs
            model = fit_member(Rows(X, y, rows.groups, weights))
            return model, (model.predict(X)[bound] == self.pos_val).astype(int)

        search = reductions.ExponentiatedGradient(
            _Oracle(respond), _CONSTRAINTS[self.criterion](), max_iter=_MAX_ROUNDS
        )
        positive = (rows.y[bound] == self.pos_val).astype(int)
        with warnings.catch_warnings():
            # pandas deprecates idioms that fairlearn uses; the caller can do nothing about them.
            warnings.filterwarnings("ignore", "Setting (a value on a Series|an item of incomp)")
            search.fit(np.zeros((bound.sum(), 1)), positive, sensitive_features=rows.groups[bound])
        shares = search.weights_[search.weights_ > 0].sort_values(ascending=False)
        self.shares_ = shares.to_numpy()
        self.members_ = []
        for found in search.predictors_[shares.index]:
            if isinstance(found, _Oracle):
                self.members_.append(found.model)
            else:  # fairlearn's own constant classifier, which answers 0 or 1
                constant = DummyClassifier(strategy="constant", constant=label_of[[found.constant]])
                self.members_.append(constant.fit(X, rows.y))
        # What a later fine-tuning starts from.
        trained = (m for m in self.members_ if type(m) is type(estimator))
        self.leader_ = next(trained, None) or fit_member(rows)
        return self

    def predict(self, X: Any) -> Array:
        return self._ask("predict", X)

    @available_if(lambda self: hasattr(self.leader_, "predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        return self._ask("predict_proba", X)

    @available_if(lambda self: hasattr(self.leader_, "decision_function"))
    def decision_function(self, X: Any) -> Array:
        return self._ask("decision_function", X)

    def _ask(self, method: str, X: Any) -> Array:
        X = dense(X)
        answers = np.array([_answer(member, method, X) for member in self.members_])
        try:  # single precision hides rounding that depends on the size of the batch
            keys = [row.tobytes() for row in np.asarray(X, np.float32) + np.float32(0)]
        except (TypeError, ValueError):
            keys = [repr(row).encode() for row in np.asarray(X).tolist()]
        draws = np.array([murmurhash3_32(key, self.seed, positive=True) for key in keys]) / 2**32
        turns = np.searchsorted(np.cumsum(self.shares_)[:-1], draws, "right")
        return np.asarray(answers[turns, np.arange(len(turns))])


def _answer(member: Any, method: str, X: Any) -> Array:
    if method == "decision_function" and isinstance(member, DummyClassifier):
        return np.where(member.predict(X) == member.classes_[1], 1.0, -1.0)  # it has only a side
    return np.asarray(getattr(member, method)(X))


class _Oracle:
    """What fairlearn fits and asks. It holds the features itself, so they may be of any kind."""

    def __init__(self, respond: Callable[[Array, Array], tuple[Any, Array]]) -> None:
        self.respond = respond

    def fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        self.model, self.answers = self.respond(np.asarray(y), np.asarray(sample_weight))

    def predict(self, X: Any) -> Array:
        return self.answers
