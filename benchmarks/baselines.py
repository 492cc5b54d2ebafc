"""Ways of choosing rows that C-SHIFT is compared with."""

from __future__ import annotations

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeRegressor

from river_cshift.data.counts import Array

_GROWTH = 1.5  # of the share of rows in weak leaves, for a batch to be harmful
_FALL = 0.1  # of the accuracy, likewise


def random_selection(n_rows: int, size: int, seed: int) -> Array:
    """A mask of `size` rows out of `n_rows`."""
    return np.asarray(np.random.default_rng(seed).permutation(n_rows) < size)


class DDLA:
    """Data distributions with low accuracy (Dong et al., VLDB 2024).

    A tree is fitted to a model's mistakes on held-out rows. Its weak leaves are those in which
    the model is less accurate than overall. Features are numbers; NaN is allowed.

    >>> X = np.linspace(0, 1, 400)[:, None]
    >>> ddla = DDLA(seed=0).fit(X, X[:, 0] > 0.8)
    >>> ddla.select(np.array([[0.1], [0.9]]))
    array([False,  True])
    >>> ddla.is_harmful(X), ddla.is_harmful(X[200:])
    (False, True)
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, X: Array, wrong: Array) -> DDLA:
        """Fit the tree, with its depth and smallest leaf chosen by cross-validation."""
        right = 1 - np.asarray(wrong, float)
        # On 0/1 marks, squared error splits as Gini does, and a leaf's value is its accuracy.
        search = GridSearchCV(
            DecisionTreeRegressor(random_state=self.seed),
            {"max_depth": [3, 6, 10], "min_samples_leaf": [0.01, 0.05]},
            scoring="neg_mean_squared_error",
            cv=KFold(3, shuffle=True, random_state=self.seed),
        )
        self.tree = search.fit(X, right).best_estimator_
        self.accuracy = float(right.mean())
        weak = self.select(X)
        self.share = float(weak.mean())
        self.contrast = float(right[~weak].mean() - right[weak].mean()) if weak.any() else 0.0
        return self

    def leaf_accuracy(self, X: Array) -> Array:
        """The held-out accuracy in each row's leaf."""
        return np.asarray(self.tree.predict(X))

    def is_harmful(self, X: Array) -> bool:
        """Whether the share of rows in weak leaves grew by half, and costs a tenth of accuracy."""
        share = self.select(X).mean()
        fall = (share - self.share) * self.contrast
        return bool(share > _GROWTH * self.share and fall > _FALL * self.accuracy)

    def select(self, X: Array, budget: float = 1.0) -> Array:
        """A mask of the rows in weak leaves: the least accurate first, to a share of `budget`."""
        accuracy = self.leaf_accuracy(X)
        rank = np.argsort(np.argsort(accuracy, kind="stable"))
        return np.asarray((accuracy < self.accuracy - 1e-12) & (rank < int(budget * len(X))))
