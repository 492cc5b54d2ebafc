"""One weighted fit of a scikit-learn classifier: from scratch, or onward from a trained one."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .inputs import Rows

FINE_TUNE_ITERATIONS = 5
FINE_TUNE_RATE = 0.3  # of the model's own


def can_fine_tune(estimator: Any) -> bool:
    """Whether `estimator` can start a fit from its own coefficients."""
    if type(estimator) is LogisticRegression:
        return bool(estimator.solver != "liblinear")
    return type(estimator) is MLPClassifier


def holds_out_rows(estimator: Any) -> bool:
    """Whether a fit tests itself on some of its rows, so that a row's copy would give it away."""
    found = [(name.split("__")[-1], value) for name, value in estimator.get_params().items()]
    # Gradient boosting has no `early_stopping`: its `n_iter_no_change` turns that on.
    stopping = "early_stopping" if "early_stopping" in dict(found) else "n_iter_no_change"
    return any(name == "cv" or (name in (stopping, "oob_score") and on) for name, on in found)


def learn(estimator: Any, rows: Rows, seed: int, onward: bool) -> Any:
    """A fitted copy of `estimator`, which keeps what it knows only if `onward`."""
    if not onward:
        return _fit(clone(estimator), rows, seed)
    model = copy.deepcopy(estimator)
    limits: dict[str, Any] = {"warm_start": True, "max_iter": FINE_TUNE_ITERATIONS}
    if isinstance(model, MLPClassifier):
        # The stopping rule must not compare these rows with the best loss on the old ones.
        model.best_loss_ = np.inf
        rate = model.learning_rate_init * FINE_TUNE_RATE
        limits |= {"early_stopping": False, "learning_rate_init": rate}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # stopping short is the point
        warnings.filterwarnings("ignore", "Got `batch_size`")
        _fit(model.set_params(**limits), rows, seed)
    return model.set_params(**{name: getattr(estimator, name) for name in limits})


def _fit(model: Any, rows: Rows, seed: int) -> Any:
    if np.ptp(rows.weights) and (keyword := _weight_keyword(model)):
        model.fit(rows.X, rows.y, **{keyword: rows.weights / rows.weights.mean()})
    else:
        rows = rows.resampled(seed, repeat=not holds_out_rows(model))
        model.fit(rows.X, rows.y)
    return model


def _weight_keyword(model: Any) -> str | None:
    """The keyword under which `fit` takes each row's weight, if it is sure to."""
    if has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    if get_config()["enable_metadata_routing"]:  # then only what was requested is passed on
        return None
    if isinstance(model, Pipeline):
        name, final = model.steps[-1]
        keyword = hasattr(final, "fit") and _weight_keyword(final)
        return f"{name}__{keyword}" if keyword else None
    if isinstance(model, GridSearchCV | RandomizedSearchCV) and not _swaps_estimators(model):
        return _weight_keyword(model.estimator)
    return None


def _swaps_estimators(search: Any) -> bool:
    """Whether a search tries other estimators than its own, which may take no weights."""
    grids = search.param_grid if isinstance(search, GridSearchCV) else search.param_distributions
    return any(
        hasattr(choice, "predict")
        for grid in ([grids] if isinstance(grids, Mapping) else grids)
        for choices in grid.values()
        if isinstance(choices, Iterable)
        for choice in choices
    )
