"""Progressive validation that tells fairness metrics each row's group."""

from __future__ import annotations

import collections
import dataclasses
import datetime as dt
import inspect
import math
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from river import active, base, metrics, stream, utils
from tqdm.auto import tqdm

from ._checks import check_count
from .data.groups import attribute_names, check_spelling, group_of
from .data.values import Row, is_missing
from .metrics import FairnessMetric

__all__ = ["Result", "iter_progressive_val_score", "progressive_val_score"]


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    """An evaluation's figures at one moment. `result["Accuracy"]` is that metric's value.

    Attributes
    ----------
    values
        Each metric's value by name. An undefined one is NaN.
    n_rows
        Rows whose outcome has been reached.
    n_scored
        Those that had both a prediction and a label.
    n_labelled
        Those whose label was given to the model.
    n_learned
        Rows that the model trained on.
    time
        The time spent reading, predicting, scoring and learning.
    """

    values: dict[str, Any]
    n_rows: int
    n_scored: int
    n_labelled: int
    n_learned: int
    time: dt.timedelta
    _lines: tuple[str, ...]

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def get(self) -> Any:
        """The metric's value or, as in river, a list if there are several."""
        values = list(self.values.values())
        return values[0] if len(values) == 1 else values

    def __repr__(self) -> str:
        rows = (
            f"{self.n_rows:,} rows: {self.n_scored:,} scored, {self.n_labelled:,} labelled, "
            f"{self.n_learned:,} learned, in {self.time.total_seconds():.1f} s"
        )
        return "\n".join([*self._lines, rows])


def progressive_val_score(
    dataset: Iterable[tuple[Any, ...]],
    model: Any,
    metric: Any,
    moment: Any = None,
    delay: Any = None,
    print_every: int = 0,
    *,
    sensitive: Any = None,
    progress: bool | None = None,
) -> Result:
    """Predict each row, then score the prediction and teach the model when the label arrives.

    An active learner gets only the labels that it asks for, but is scored on all. Under a delay,
    a model that has `serve_one` is told each row's position as `id`, when it decides and again
    when it learns, so that it can pair the two.

    Parameters
    ----------
    dataset
        A stream of `(x, y)` or `(x, y, kwargs)`. A row whose `y` is None counts in selection rates
        only. `kwargs` go to the model; a weight `w` among them goes to `learn_one` alone. A
        model that takes no weight learns the row once, or not at all if `w` is 0.
    model
        A river model. It sees all of `x`, the sensitive attribute included.
    metric
        A metric, or a list, a sum or a dict of them by name. They may be river's or this
        package's, bare or in `utils.Rolling` or `utils.TimeRolling`, and are updated in place.
    moment
        The feature, or function of `x`, that gives a row's time. By default, its position.
    delay
        How long a label takes to arrive: a number, a timedelta, a feature, or a function of `x`
        and `y`. By default it arrives at once.
    print_every
        Print the figures after every so many rows; 0 never does.
    sensitive
        The feature name, or tuple of names, that gives a row's group. By default, the model's
        `sensitive` or else the data set's.
    progress
        Whether to show a progress bar. By default it is shown on a terminal or in a notebook.

    Examples
    --------
    >>> from river import compose, linear_model, metrics, preprocessing
    >>> from river_cshift.datasets import Loans
    >>> from river_cshift.metrics import DemographicParityDifference
    >>> model = (
    ...     compose.Discard("age_group")
    ...     | preprocessing.StandardScaler()
    ...     | linear_model.LogisticRegression()
    ... )
    >>> progressive_val_score(
    ...     Loans(),
    ...     model,
    ...     [metrics.Accuracy(), DemographicParityDifference()],
    ...     delay=100,
    ...     sensitive="age_group",
    ... )
    Accuracy: 96.88%
    DemographicParityDifference: 22.34%
    4,000 rows: 4,000 scored, 4,000 labelled, 4,000 learned, in ... s
    """
    check_count("print_every", print_every, 0, sys.maxsize)
    for result in iter_progressive_val_score(
        dataset, model, metric, moment, delay, print_every, sensitive=sensitive, progress=progress
    ):
        if print_every:
            tqdm.write(repr(result).replace("\n", " | "))
    return result


def iter_progressive_val_score(
    dataset: Iterable[tuple[Any, ...]],
    model: Any,
    metric: Any,
    moment: Any = None,
    delay: Any = None,
    step: int = 1,
    *,
    sensitive: Any = None,
    progress: bool | None = None,
) -> Iterator[Result]:
    """Evaluate as `progressive_val_score` does, and yield the figures along the way.

    A result comes after every `step` rows and at the end; with `step=0`, only at the end. Each is
    a snapshot, so they can be collected in a list.

    Examples
    --------
    >>> from river import metrics, naive_bayes
    >>> from river_cshift.datasets import RotatedGaussians
    >>> model, metric = naive_bayes.GaussianNB(), metrics.Accuracy()
    >>> for result in iter_progressive_val_score(RotatedGaussians(), model, metric, step=1_500):
    ...     print(result.n_rows, f"{result['Accuracy']:.3f}")
    1500 0.846
    3000 0.846
    4000 0.846
    """
    check_count("step", step, 0, sys.maxsize)
    if sensitive is None:
        sensitive = getattr(base.unwrap_estimator(model), "sensitive", None)
    if sensitive is None:
        sensitive = getattr(dataset, "sensitive", None)
    scorer = _Scorer(metric, model, sensitive, moment)
    player = _Player(model, scorer.needs_proba, delayed=delay is not None)
    rows = stream.simulate_qa(dataset, moment, delay, copy=False)
    return _run(rows, player, scorer, step, getattr(dataset, "n_samples", None), progress)


def _run(
    rows: Iterable[tuple[Any, ...]],
    player: _Player,
    scorer: _Scorer,
    step: int,
    total: int | None,
    progress: bool | None,
) -> Iterator[Result]:
    waiting: dict[int, tuple[Any, Any, bool]] = {}
    n_rows, spent = 0, 0.0

    def result() -> Result:
        values, lines = scorer.snapshot()
        counts = (n_rows, scorer.n_scored, player.n_labelled, player.n_learned)
        return Result(values, *counts, dt.timedelta(seconds=spent), lines)

    with tqdm(total=total, unit=" rows", leave=False, disable=_negate(progress)) as bar:
        start = time.perf_counter()
        for i, x, y, *extra in rows:
            kwargs = extra[0] if extra else {}
            if i not in waiting:
                waiting[i] = (scorer.context(x), *player.decide(i, x, kwargs))
                continue
            context, prediction, asked = waiting.pop(i)
            y = None if is_missing(y) else y
            scorer.update(y, prediction, *context)
            if asked and y is not None:
                player.learn(i, x, y, kwargs)
            n_rows += 1
            bar.update()
            if step and n_rows % step == 0:
                spent += time.perf_counter() - start
                yield result()
                start = time.perf_counter()  # the caller's time is not the model's
        spent += time.perf_counter() - start
    if n_rows:
        scorer.warn_of_unseen()
    if not step or not n_rows or n_rows % step:
        yield result()


class _Player:
    """Calls a model in the way that its kind expects, and counts what it is taught."""

    def __init__(self, model: Any, proba: bool, delayed: bool) -> None:
        self.model = model
        self.final: Any = base.unwrap_estimator(model)
        self.active = isinstance(self.final, active.base.ActiveLearningClassifier)
        self.by_id = delayed and hasattr(self.final, "serve_one")
        verb = "query" if self.active else "serve" if self.by_id else "predict"
        # A pipeline passes on only `predict`; for the others its last step is called directly.
        owner = model if verb == "predict" else self.final
        self.transform = None if owner is model else model.transform_one
        self.predict = getattr(owner, f"{verb}_proba_one" if proba else f"{verb}_one")
        self.takes_weight = _takes_weight(model)
        self.n_labelled = self.n_taught = 0
        self.learned_before = getattr(self.final, "n_learned", None)

    @property
    def n_learned(self) -> int:
        if self.learned_before is None:
            return self.n_taught
        return int(self.final.n_learned - self.learned_before)

    def decide(self, i: int, x: Row, kwargs: dict[str, Any]) -> tuple[Any, bool]:
        """The prediction, and whether the model wants the label."""
        kwargs = _without_weight(kwargs)
        if self.by_id:
            kwargs["id"] = i
        answer = self.predict(self.transform(x) if self.transform else dict(x), **kwargs)
        return answer if self.active else (answer, True)

    def learn(self, i: int, x: Row, y: Any, kwargs: dict[str, Any]) -> None:
        self.n_labelled += 1
        if self.by_id:
            kwargs = {**kwargs, "id": i}
        elif kwargs.get("w") == 0:  # river's trees refuse it, and its scalers would still learn
            return
        self.model.learn_one(x, y, **(kwargs if self.takes_weight else _without_weight(kwargs)))
        self.n_taught += 1


def _takes_weight(model: Any) -> bool:
    """Whether `learn_one` accepts `w`. With only **kwargs, that is up to the models inside."""
    final: Any = base.unwrap_estimator(model)
    parameters = inspect.signature(final.learn_one).parameters
    if "w" in parameters:
        return True
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return final is not model  # a pipeline gives `w` only to the steps that name it
    inner = [getattr(final, name, None) for name in ("model", "classifier", "regressor")]
    inner += getattr(final, "models", [])
    return all(_takes_weight(each) for each in inner if isinstance(each, base.Estimator))


def _without_weight(kwargs: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in kwargs.items() if name != "w"}


class _Scorer:
    """Gives each metric the prediction, group and time that it takes."""

    def __init__(self, metric: Any, model: Any, sensitive: Any, moment: Any) -> None:
        self.metrics = _by_name(metric)
        self.n_scored = 0
        self.feeds = []
        self.needs_proba = self.needs_time = needs_group = False
        for name, each in self.metrics.items():
            inner = _unwrap(each)
            if not inner.works_with(model):
                raise ValueError(f"{name} does not work with {type(model).__name__}")
            fair, timed = isinstance(inner, FairnessMetric), isinstance(each, utils.TimeRolling)
            proba = not getattr(inner, "requires_labels", True)
            if fair and inner.requires_group and sensitive is None:
                raise ValueError(f"{name} needs groups: pass sensitive=, the name of a feature")
            if timed and moment is None:
                raise ValueError(f"{name} needs times: pass moment=, which must give datetimes")
            needs_group |= fair and inner.requires_group
            self.needs_proba |= proba
            self.needs_time |= timed
            self.feeds.append((each.update, fair, timed, proba))
        self.moment = moment
        self.names = attribute_names(sensitive) if needs_group else ()
        self.unseen = list(self.names)

    def context(self, x: Row) -> tuple[Any, Any]:
        """A row's group and time."""
        if self.unseen:
            self.unseen = [name for name in self.unseen if name not in x]
            for name in self.unseen:
                check_spelling(name, x.keys() - set(self.names))
        t = None
        if self.needs_time:
            t = self.moment(x) if callable(self.moment) else x[self.moment]
        return group_of(x, self.names) if self.names else None, t

    def update(self, y: Any, prediction: Any, group: Any, t: Any) -> None:
        label = prediction
        if self.needs_proba:
            label = max(prediction, key=prediction.get) if prediction else None
        if label is None:
            return
        for update, fair, timed, proba in self.feeds:
            when = {"t": t} if timed else {}
            if fair:
                update(y, label, group=group, **when)
            elif y is not None:
                update(y, prediction if proba else label, **when)
        self.n_scored += y is not None

    def snapshot(self) -> tuple[dict[str, Any], tuple[str, ...]]:
        """Each metric's value, and its line of text."""
        values, lines = {}, []
        for name, each in self.metrics.items():
            inner = _unwrap(each)
            if self.n_scored or isinstance(inner, FairnessMetric):
                values[name] = each.get()
                lines.append(f"{name}: {repr(inner).removeprefix(f'{type(inner).__name__}: ')}")
            else:  # river's metrics start at 0
                values[name] = math.nan
                lines.append(f"{name}: undefined")
        return values, tuple(lines)

    def warn_of_unseen(self) -> None:
        if self.unseen:
            warnings.warn(
                f"no row had the sensitive attribute {self.unseen[0]!r}, so fairness is undefined",
                stacklevel=3,
            )


def _by_name(metric: Any) -> dict[str, Any]:
    if isinstance(metric, Mapping):
        named = dict(metric)
    else:
        named, seen = {}, collections.Counter[str]()
        for each in _flatten(metric):
            name = type(_unwrap(each)).__name__
            if isinstance(each, utils.Rolling):
                name += f"@{each.window_size}"
            elif isinstance(each, utils.TimeRolling):
                name += f"@{each.period}"
            seen[name] += 1
            named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = each
    if not named:
        raise ValueError("metric must hold at least one metric")
    return named


def _flatten(metric: Any) -> list[Any]:
    if isinstance(metric, list | tuple | metrics.base.Metrics):
        return [each for part in metric for each in _flatten(part)]
    return [metric]


def _unwrap(metric: Any) -> Any:
    inner = metric.obj if isinstance(metric, utils.Rolling | utils.TimeRolling) else metric
    if not isinstance(inner, metrics.base.Metric):
        raise TypeError(f"metric must be a metric object, such as Accuracy(); got {metric!r}")
    return inner


def _negate(flag: bool | None) -> bool | None:
    return None if flag is None else not flag
