"""Which labels and predictions are favourable."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from .cells import Column, coded, fold, is_missing_number, missing_words, number_sql, numeric, tidy
from .census import Census
from .exits import InputError
from .layout import Layout
from .options import AuditOptions, Options, quoted
from .source import Source, value_sql

_SYNONYMS = dict.fromkeys(("yes", "y", "true", "t"), "1") | dict.fromkeys(
    ("no", "n", "false", "f"), "0"
)


def is_score(options: AuditOptions) -> bool:
    """Whether the prediction is cut at a threshold."""
    cuts = [cut for cut in (options.favourable_from, options.favourable_below) if cut is not None]
    if len(cuts) + bool(options.favourable_prediction) > 1:
        raise InputError(
            "pass only one of --favourable-prediction, --favourable-from and --favourable-below"
        )
    return bool(cuts)


def read_label(name: str, census: Census, options: Options) -> tuple[Column, str]:
    """The label as favourable or not, and a note that says how."""
    keys = _keys(name, census, options)
    if keys is None:
        raise InputError(
            f"--label: {name!r} has too many values to be an outcome such as yes or no"
        )
    if not options.favourable and not keys <= {"0", "1"}:
        raise InputError(
            f"--label: {name!r} has {census.describe(name)}. Name the one that is good for the "
            "person with --favourable, and any that means 'not known' with --missing."
        )
    if options.favourable and len(keys) > 1:
        _check_present(options.favourable, keys, "--favourable", name, census)
        _check_some_unfavourable(options.favourable, keys, "--favourable", name, census)
    return _split("label", name, options.favourable or ["1"], census, options)


def read_prediction(
    name: str, label: str | None, census: Census, source: Source, options: AuditOptions, first: bool
) -> tuple[Column, str]:
    """The prediction as favourable or not, and a note that says how.

    Only in the `first` file must scores lie on both sides of the threshold.
    """
    if label:
        _check_direction(label, census, options)
    if is_score(options):
        below = options.favourable_below is not None
        cut = options.favourable_below if below else options.favourable_from
        assert cut is not None
        low, high = census.spans[name]
        if low is None or (first and not low < cut <= high):
            flag = "--favourable-below" if below else "--favourable-from"
            raise InputError(f"{flag}: all scores in {name!r} are on one side of {cut:g}")
        score = f"nullif({number_sql(source, name)}, 'nan'::double)"
        sql = f"coalesce(1 + ({score} >= {value_sql(cut)})::int, 0)"
        words = f"below {cut:g}" if below else f"{cut:g} or more"
        return Column(
            sql, [below, not below], favourable=words
        ), f"A favourable prediction is {name} {words}."

    keys = _keys(name, census, options)
    if keys == set():
        raise InputError(f"--prediction: {name!r} has no values")
    if keys and options.favourable_prediction:
        for check in (_check_present, _check_some_unfavourable):
            check(options.favourable_prediction, keys, "--favourable-prediction", name, census)
        return _split("prediction", name, options.favourable_prediction, census, options)
    wanted = set(map(_key, options.favourable or ["1"]))
    labels = (label and _keys(label, census, options)) or set()
    numbers = keys is None or all(key.lstrip("-").replace(".", "", 1).isdigit() for key in keys)
    if keys is not None and (
        keys | wanted | labels <= {"0", "1"}
        or (keys <= labels and len(labels) > 1)
        or (options.favourable and wanted <= keys and len(keys | labels) <= 2)
        or (options.favourable and wanted <= keys and not labels and not numbers)
    ):
        if labels <= wanted:  # otherwise the model may just never give the unfavourable label
            _check_some_unfavourable(options.favourable or [], keys, "--favourable", name, census)
        return _split("prediction", name, options.favourable or ["1"], census, options)
    fix = "Name the favourable ones with --favourable-prediction."
    if keys is None or (numbers and len(keys) > 2):
        fix = (
            "If it is a score, pass --favourable-from SCORE when high is good for the person, or "
            "--favourable-below SCORE when low is."
        )
    if label and not options.favourable:
        fix += f" Name the favourable value of {label!r} with --favourable."
    raise InputError(f"--prediction: {name!r} has {census.describe(name)}. {fix}")


def read_known(
    role: str,
    name: str,
    levels: list[str] | None,
    layout: Layout,
    read: Callable[[], tuple[Column, str]],
) -> tuple[Column, list[str]]:
    """A label or a prediction, read as in earlier files; and the note, if it is the first."""
    notes = []

    def read_anew() -> Column:
        column, note = read()
        if role not in layout.favourable:
            notes.append(note)
            layout.favourable |= {role: column.favourable} if column.favourable else {}
        return column

    return layout.read(name, levels, read_anew), notes


def read_outcome(name: str, census: Census, options: AuditOptions) -> tuple[Column, str]:
    """As `read_label`, in a file that has no predictions."""
    read = read_label(name, census, options)
    _check_direction(name, census, options)
    return read


def read_score(name: str, prediction: Column, source: Source, layout: Layout) -> Column:
    """The score, turned round if it is the low ones that get favourable decisions."""
    score = number_sql(source, name)
    if not layout.sign:
        good = [str(k) for k, value in enumerate(prediction.values or (), 1) if value]
        favourable = f"({prediction.sql} in ({', '.join(good) or -1}))::int"
        trend = f"covar_pop({score}, {favourable}) filter (abs({score}) < 1e100)"
        known = dataclasses.replace(source, conditions=(*source.conditions, prediction.known_sql()))
        layout.sign = -1 if (source.rows(known.select([trend]))[0][0] or 0) < 0 else 1
    return numeric(f"{layout.sign} * {score}")


def _check_direction(label: str, census: Census, options: AuditOptions) -> None:
    reversible = options.favourable_prediction or options.favourable_below is not None
    if reversible and not options.favourable:
        raise InputError(
            f"also say which value of {label!r} is good for the person, with --favourable; it has "
            f"{census.describe(label)}. For a risk score it is usually 0 or no."
        )


def _key(level: str) -> str:
    return _SYNONYMS.get(fold(level), fold(level))


def _is_missing(level: str, options: Options) -> bool:
    named = (options.favourable or []) + (getattr(options, "favourable_prediction", None) or [])
    word = fold(level) in map(fold, missing_words(options))
    return (word or is_missing_number(level, options)) and _key(level) not in map(_key, named)


def _keys(name: str, census: Census, options: Options) -> set[str] | None:
    levels = census.levels[name]
    return None if levels is None else {_key(v) for v in levels if not _is_missing(v, options)}


def _check_present(values: list[str], keys: set[str], flag: str, name: str, census: Census) -> None:
    for value in values:
        if _key(value) not in keys:
            raise InputError(f"{flag}: {name!r} is never {value!r}; it has {census.describe(name)}")


def _check_some_unfavourable(
    values: list[str], keys: set[str], flag: str, name: str, census: Census
) -> None:
    if len(keys) > 1 and keys <= set(map(_key, values)):
        raise InputError(
            f"{flag}: no value of {name!r} is left as unfavourable; it has "
            f"{census.describe(name)}. Name only those that are good for the person."
        )


def _split(
    role: str, name: str, favourable: list[str], census: Census, options: Options
) -> tuple[Column, str]:
    wanted, levels = set(map(_key, favourable)), census.levels[name] or []
    known = {v: _key(v) in wanted for v in levels if not _is_missing(v, options)}
    good, bad = (sorted({tidy(v) for v in known if known[v] is side}) for side in (True, False))
    note = f"A favourable {role} is {name} = {quoted(good or favourable)}"
    if bad and census.can_show(name):
        note += f", as against {quoted(bad)}"
    column = dataclasses.replace(coded(name, levels, known.get), favourable=" or ".join(good))
    return column, f"{note}." if known else f"{name} has no values."
