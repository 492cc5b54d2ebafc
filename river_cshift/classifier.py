"""The classifier that sees every label and learns from few."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from .data.values import Row
from .frames import FrameWrapper
from .settings import Harm, Regions, Repair
from .wrapper import Memo


class CShiftClassifier(FrameWrapper):
    """Keeps a classifier accurate and fair under drift, while it learns from few rows.

    The model learns every row, with Kamiran-Calders weights, during warm-up and for as long as
    that still improves it. From then on every label is evidence, but the model learns only as many
    rows as it needs: few while the stream is steady, and all while it drifts.

    Parameters
    ----------
    classifier
        A river classifier or pipeline, new or trained, or a scikit-learn classifier. A fitted
        one is served as it is, and repaired through corrections. Put scalers and encoders inside
        the pipeline.
    sensitive
        The sensitive feature's name, or a tuple of names for their intersections. With None,
        only accuracy is monitored.
    chunk_size
        The number of rows between two looks for harm, at most 100,000.
    warm_up
        How many first rows make the reference. By default 2,500, or ten chunks if fewer.
    max_gap
        Hold the gap between groups, by the criterion in `harm`, under this limit.
    pos_val
        The favourable label. By default `True`, or 1; text labels need it named.
    hide_sensitive
        Whether to keep the sensitive attribute from the wrapped model.
    regions
        Which features make regions, and how large clusters are.
    harm
        The fairness criterion and the false-alarm rate.
    repair
        How the model is repaired, or that it is only monitored.
    published
        Run the algorithm of Li, Chen and Missier exactly: learn each chunk's harmful clusters,
        reweighed, with no corrections and no guard.
    max_waiting
        How many served decisions may wait for a late label.
    seed
        Seeds the choice of rows. Runs repeat with or without it.
    threshold
        The probability of the favourable label from which the decision is favourable. By default
        the model's own rule decides.

    Examples
    --------
    >>> from river import compose, linear_model, preprocessing
    >>> from river_cshift import CShiftClassifier, datasets

    >>> numbers = compose.SelectType(float, int) | preprocessing.StandardScaler()
    >>> model = CShiftClassifier(numbers | linear_model.LogisticRegression(), "sex", seed=1)
    >>> for x, y in datasets.Lending():
    ...     y_pred = model.predict_one(x)
    ...     model.learn_one(x, y)
    ...     if model.drift_detected:
    ...         print(model.n_rows, model.report.harmful[0].rule)
    10500 income < 42,000 and tenure ≥ 9.6
    """

    _sees_all = True

    def __init__(
        self,
        classifier: Any,
        sensitive: Hashable | tuple[Hashable, ...] | None = None,
        chunk_size: int = 500,
        warm_up: int | None = None,
        max_gap: float | None = None,
        pos_val: Any = None,
        hide_sensitive: bool = True,
        regions: Regions | None = None,
        harm: Harm | None = None,
        repair: Repair | None = None,
        published: bool = False,
        max_waiting: int = 50_000,
        seed: int | None = None,
        threshold: float | None = None,
    ) -> None:
        if published and max_gap is not None:
            raise ValueError("the published algorithm has no max_gap")
        self.sensitive = sensitive
        self.chunk_size = chunk_size
        self.warm_up = warm_up
        self.max_gap = max_gap
        self.pos_val = pos_val
        self.hide_sensitive = hide_sensitive
        self.regions = regions
        self.harm = harm
        self.repair = repair
        self.published = published
        self.max_waiting = max_waiting
        self.seed = seed
        self.threshold = threshold
        self._build(classifier, None, published)

    @classmethod
    def _unit_test_params(cls) -> Any:
        from river import linear_model, preprocessing

        model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
        yield {
            "classifier": model,
            "sensitive": "https",
            "chunk_size": 20,
            "warm_up": 40,
            "seed": 1,
        }

    def serve_proba_one(self, x: Row, *, id: Any = None, **kwargs: Any) -> dict[Any, float]:
        """As `predict_proba_one`, and record the decision for a label that comes late, or never."""
        return self._predictor.probabilities(self._serve(x, id, kwargs)[0])

    def serve_one(self, x: Row, *, id: Any = None, **kwargs: Any) -> Any:
        """As `predict_one`, and record the decision for a label that comes late, or never."""
        return self._predictor.label(self._serve(x, id, kwargs)[0].decision)

    def _chance(self, memo: Memo) -> float:
        return 1.0

    def _importance(self, position: int, weight: float) -> float | None:
        return None
