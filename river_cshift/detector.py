"""The drift detector."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from river import base

from .monitored import Monitored
from .observer import Observer
from .rows.chunk import NO_LABEL
from .rows.intake import Intake
from .rows.table import Table
from .rows.values import Row
from .settings import Harm, Regions


class CShiftDetector(Monitored, base.Estimator):
    """Detects drift that makes a model less accurate or less fair, and says where.

    The first `warm_up` rows are the reference. After each later chunk, all rows and the most
    suspect regions are tested against their own past. After an alarm the next rows become the new
    reference, so one change gives one alarm.

    Parameters
    ----------
    sensitive
        The sensitive feature's name, or a tuple of names for their intersections. Rows without it
        are counted as the unknown group.
    chunk_size
        The number of rows between two looks, at most 100,000.
    warm_up
        How many first rows make the reference. By default 2,500, or ten chunks if fewer.
    pos_val
        The favourable label. By default `True`, or 1; text labels need it named.
    regions
        Which features make regions, and how large clusters are.
    harm
        The fairness criterion, the false-alarm rate and any absolute limit.
    published
        Run the algorithm of Li, Chen and Missier exactly. It alarms on nearly every chunk.
    max_waiting
        How many decisions may wait for a late label. Beyond it the oldest expire, and are counted.
    seed
        Seeds the refinement of a region after an alarm. Runs repeat with or without it.

    Examples
    --------
    A model approves incomes above 50, and is right until young applicants stop repaying.

    >>> import random
    >>> from river_cshift import CShiftDetector

    >>> rng = random.Random(1)
    >>> detector = CShiftDetector(sensitive="sex")
    >>> for i in range(10_000):
    ...     x = {"age": rng.randint(18, 77), "income": rng.gauss(50, 15), "sex": rng.choice("FM")}
    ...     y = x["income"] + rng.gauss(0, 5) > 50 and not (i >= 5_000 and x["age"] < 30)
    ...     detector.update(x, y, y_pred=x["income"] > 50)
    ...     if detector.drift_detected:
    ...         print(i + 1, detector.report.harmful[0].rule)
    5250 age < 30 and income ≥ 50

    References
    ----------
    Li, Chen and Missier, "C-SHIFT: Efficient Cluster-based Model Fairness Control under Data
    Drift", EDBT 2026.
    """

    def __init__(
        self,
        sensitive: Hashable | tuple[Hashable, ...],
        chunk_size: int = 250,
        warm_up: int | None = None,
        pos_val: Any = None,
        regions: Regions | None = None,
        harm: Harm | None = None,
        published: bool = False,
        max_waiting: int = 50_000,
        seed: int | None = None,
    ) -> None:
        self.sensitive = sensitive
        self.chunk_size = chunk_size
        self.warm_up = warm_up
        self.pos_val = pos_val
        self.regions = regions
        self.harm = harm
        self.published = published
        self.max_waiting = max_waiting
        self.seed = seed
        self._drift_detected = False
        self._observer = Observer(
            Intake(sensitive, pos_val),
            chunk_size,
            warm_up,
            regions,
            harm,
            published,
            max_waiting,
            seed,
        )

    @classmethod
    def _unit_test_params(cls) -> Any:
        yield {"sensitive": "group"}

    def update(self, x: Row, y: Any = ..., y_pred: Any = ..., *, id: Any = None) -> None:
        """Record one decision.

        Parameters
        ----------
        x
            The features, with the sensitive attribute among them.
        y
            The true label, or None if it is not known. It can follow through `add_label`.
        y_pred
            The decision, or a dict of probabilities. A row with None, which an untrained model
            gives, is left out.
        id
            Identifies the decision, for a label that comes late.
        """
        if y_pred is ... or y is ...:
            raise TypeError(
                "CShiftDetector needs update(x, y, y_pred), so it cannot stand in for a detector "
                "of single values; wrap the model in CShiftClassifier instead"
            )
        observer = self._observer
        row, value, _ = observer.intake.read(x)
        if type(y_pred) is dict:
            y_pred = max(y_pred, key=y_pred.__getitem__, default=None)
        seen = observer.see(row, value)
        group, label, predicted = observer.intake.number(value, y, y_pred)
        position = observer.decide(seen, group, predicted, label, 1)
        if label == NO_LABEL:
            observer.wait(row, id, (position, group, predicted, 1.0))
        self._drift_detected = False
        self._settle()

    def add_label(self, x: Row, y: Any, *, id: Any = None) -> None:
        """Bring the label of an earlier decision, found by its `id` or else by its row `x`.

        A label that comes twice, or whose decision has expired, is counted and left out.
        """
        observer = self._observer
        row, value, _ = observer.intake.read(x)
        seen = observer.see(row, value)
        group, label, _ = observer.intake.number(value, y, None)
        if label == NO_LABEL:
            raise ValueError("add_label needs a label, but y is missing")
        decision = observer.waiting.pair(row, group, id, may_be_new=False)
        if isinstance(decision, tuple):
            position, group, predicted, weight = decision
            observer.label(seen, position, group, predicted, label, weight)
        self._drift_detected = False
        self._settle()

    def update_many(self, X: Any, y: Any, y_pred: Any) -> None:
        """Record a pandas data frame of decisions, with the same results as `update` on each row.

        `y` may be None or have missing values; such rows do not wait for `add_label`. Afterwards,
        `drift_detected` says whether any of the rows raised an alarm, and `report.alarms` which.
        """
        observer, view = self._observer, self._observer.view
        names = view.names or [name for name in X.columns if name not in view.sensitive]
        table = Table.from_frame(X.loc[:, X.columns.isin(names)])
        group, label, predicted = observer.intake.number_many(X, y, y_pred)
        rows = view.transformer and [observer.intake.read(x)[0] for x in X.to_dict("records")]
        self._drift_detected, done = False, 0
        while done < len(X):
            if rows:
                seen = observer.see(rows[done], None)
                observer.decide(seen, group[done], predicted[done], label[done], 1)
                done += 1
            else:
                rest = slice(done, done + max(self.chunk_size, 1_000))
                done += observer.decide_many(table[rest], group[rest], predicted[rest], label[rest])
            if observer.due:
                self._close()
        observer.events.deliver()
