"""Which new object each old record becomes."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

from ...data.view import View
from ...report.regions import Contains
from ..attributes import set_state
from ..names import class_of
from . import classifiers, monitors
from .alarms import alarms_in_words, regions_in_words
from .features import encoder_of
from .records import Record, become, read
from .regions import area_of


def convert(body: bytes) -> Any:
    """What version 0.1.0 pickled, as today's objects. The user's own are unpickled as they are."""
    root, records = read(body)
    for record in records:
        if record.old_path in _CONVERTERS:
            name, make = _CONVERTERS[record.old_path]
            become(record, make(class_of(name), record))
    if isinstance(root, Record):
        raise ValueError(f"a {root.old_path} from version 0.1.0 cannot be converted by itself")
    return root


def _constructed(kind: Any, old: Any, **given: Any) -> Any:
    """An object with the old one's arguments, and with defaults for those that are new."""
    names = inspect.signature(kind.__init__).parameters
    return kind(**{name: value for name, value in vars(old).items() if name in names} | given)


def _refilled(kind: Any, old: Any) -> Any:
    new = _constructed(kind, old)
    set_state(new, dict(vars(old)))
    return new


def _view(kind: Any, old: Any) -> View:
    view = View(old.names, old.sensitive)
    view.transformer, view.plain = old.transformer, old.plain
    return view


def _contains(kind: Any, old: Any) -> Contains:
    return Contains(area_of(old.shape), old.shape.space, old.view)


def _report(kind: Any, old: Any) -> Any:
    report = _constructed(kind, old)
    return dataclasses.replace(
        report,
        alarms=tuple(alarms_in_words(report.alarms, report.criterion)),
        harmful=regions_in_words(report.harmful, report.criterion),
        regions=regions_in_words(report.regions, report.criterion),
    )


def _detector(kind: Any, old: Any) -> Any:
    model = _constructed(kind, old, warm_up=old._observer.warm_up)
    monitors.restore(model, old._observer)
    model.warm_up, model._drift_detected = old.warm_up, old._drift_detected
    return model


def _classifier(kind: Any, old: Any) -> Any:
    wrapped = old._repairer.teacher.model
    model = _constructed(kind, old, classifier=wrapped, warm_up=old._observer.warm_up)
    classifiers.restore(model, old)
    model.warm_up, model._drift_detected = old.warm_up, old._drift_detected
    return model


def _batch_model(kind: Any, old: Any) -> Any:
    from .batch import region_scorer

    model = _refilled(kind, old)
    if hasattr(model, "_regions"):
        model._regions = region_scorer(model)
    return model


# By the old class: the new one's name, and how it is made. Other records are read by these.
_CONVERTERS: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "detector.CShiftDetector": ("detector", _detector),
    "classifier.CShiftClassifier": ("classifier", _classifier),
    "active.ActiveCShiftClassifier": ("active_classifier", _classifier),
    "settings.Regions": ("regions_settings", _constructed),
    "settings.Harm": ("harm_settings", _constructed),
    "settings.Repair": ("repair_settings", _constructed),
    "events.Event": ("event", _constructed),
    "rows.buffer.View": ("view", _view),
    "rows.groups.Groups": ("groups", _refilled),
    "rows.space.Space": ("feature_encoder", lambda _, old: encoder_of(old)),
    "cluster.merge.Clusters": ("clusters", _constructed),
    "report.model.Alarm": ("alarm", _constructed),
    "report.model.Change": ("rate_change", _constructed),
    "report.model.Estimate": ("estimate", _constructed),
    "report.model.GroupRates": ("group_rates", _constructed),
    "report.model.Region": ("region", _constructed),
    "report.model.Report": ("report", _report),
    "report.model.Shift": ("shift", _constructed),
    "report.model.Step": ("step", _constructed),
    "report.regions.Contains": ("contains", _contains),
    "batch.adapter.SklearnClassifier": ("sklearn_classifier", _refilled),
    "batch.estimator.CShift": ("batch_cshift", _batch_model),
    "batch.inputs.Rows": ("batch_rows", _constructed),
    "batch.training.Trainer": ("trainer", _constructed),
}
