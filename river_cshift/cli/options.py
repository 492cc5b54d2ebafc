"""The commands' options. Each field is a flag."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .exits import InputError

_COLUMNS, _OUTCOMES, _HARM = "Columns", "What is favourable", "What counts as harm"
_FILE, _SCALE, _MODEL = "Reading the file", "Long jobs and many models", "The model"
_JOB = "The monthly job"
# What one call is given, and where it works. Every other option is a setting.
PER_CALL = (
    "file",
    "more",
    "reference",
    "outcomes",
    "accept_reference",
    "out",
    "state",
    "jobs",
    "scheduler",
)
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}


def _flag(panel: str, metavar: str | None, text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, **limits)


def read_separator(text: str) -> str:
    separator = {**SEPARATORS, "\\t": "\t"}.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise typer.BadParameter("give one character that is no quotation mark, or the word tab")
    return separator


class Criterion(StrEnum):
    demographic_parity = "demographic_parity"
    equal_opportunity = "equal_opportunity"
    equalized_odds = "equalized_odds"


class Encoding(StrEnum):
    utf_8 = "utf-8"
    utf_16 = "utf-16"
    latin_1 = "latin-1"


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


class Period(StrEnum):
    day = "day"
    week = "week"
    month = "month"
    quarter = "quarter"


class Model(StrEnum):
    logistic = "logistic"
    tree = "tree"


Out = Annotated[Path, typer.Option(metavar="DIR", help="The report's folder.", file_okay=False)]
DEFAULT_OUT = Path("cshift-report")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What `audit` and `run` share."""

    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="CSV or JSON Lines (also .gz or .zst), Parquet, Arrow or .xlsx."
        ),
    ]
    sensitive: Annotated[
        list[str] | None,
        _flag(_COLUMNS, "COLUMN", "Each row's group. Repeat it for intersections."),
    ] = None
    label: Annotated[
        str | None, _flag(_COLUMNS, "COLUMN", "The true outcome. It may have gaps.")
    ] = None
    out: Out = DEFAULT_OUT
    time: Annotated[
        str | None, _flag(_COLUMNS, "COLUMN", "Sort by this. By default, the file's order is kept.")
    ] = None
    feature: Annotated[
        list[str] | None, _flag(_COLUMNS, "COLUMN", "Use only these features. Repeatable.")
    ] = None
    ignore: Annotated[
        list[str] | None,
        _flag(_COLUMNS, "COLUMN", "Leave out a column, or a pattern such as 'r_*'. Repeatable."),
    ] = None
    category: Annotated[
        list[str] | None,
        _flag(_COLUMNS, "COLUMN", "Read this as a category, never as a range. Repeatable."),
    ] = None
    bands: Annotated[
        list[str] | None,
        _flag(_COLUMNS, "COLUMN=CUTS", "Band a numeric sensitive column, as in age=25,60."),
    ] = None
    favourable: Annotated[
        list[str] | None,
        _flag(
            _OUTCOMES,
            "VALUE",
            "The label that is good for the person. By default yes, true or 1. Repeatable.",
            "--favourable",
            "--favorable",
        ),
    ] = None
    warm_up: Annotated[
        int | None,
        _flag(_HARM, "N", "Rows in the reference. By default a fifth, from 100 to 10,000.", min=1),
    ] = None
    chunk_size: Annotated[
        int | None,
        _flag(_HARM, "N", "Rows between two looks. By default 250, or more in a long log.", min=1),
    ] = None
    criterion: Annotated[
        Criterion,
        _flag(
            _HARM,
            "NAME",
            "The rate compared between groups: demographic_parity (selection rate), "
            "equal_opportunity (true positive rate) or equalized_odds (true and false positive "
            "rates).",
        ),
    ] = Criterion.demographic_parity
    min_ratio: Annotated[
        float | None,
        _flag(
            _HARM,
            "RATIO",
            "Alarm if a group's selection rate (or the rate of another --criterion) is under this "
            "share of the highest, as 0.8.",
        ),
    ] = None
    false_alarm_rate: Annotated[
        float, _flag(_HARM, "RATE", "The chance of any alarm in the whole file if nothing changes.")
    ] = 0.05
    missing: Annotated[
        list[str] | None, _flag(_FILE, "VALUE", "Another way of writing 'no value'. Repeatable.")
    ] = None
    skip_rows: Annotated[
        int | None, _flag(_FILE, "N", "Lines above the header, if it is not found.", min=0)
    ] = None
    separator: Annotated[
        str | None,
        _flag(
            _FILE,
            "CHARACTER",
            "A CSV file's separator, unless it is , ; | or a tab.",
            parser=read_separator,
        ),
    ] = None
    encoding: Annotated[Encoding, _flag(_FILE, None, "A CSV file's encoding.")] = Encoding.utf_8
    decimal_mark: Annotated[
        DecimalMark | None, _flag(_FILE, None, "For numbers such as 1.234,5 or $1,234.50.")
    ] = None
    time_format: Annotated[
        str | None, _flag(_FILE, "FORMAT", "For times that are not ISO 8601, as in %d/%m/%Y.")
    ] = None
    by: Annotated[
        str | None, _flag(_SCALE, "COLUMN", "One report for each value, such as a model or tenant.")
    ] = None
    jobs: Annotated[
        int | None, _flag(_SCALE, "N", "Processes for --by. By default, one a core.", min=1)
    ] = None
    scheduler: Annotated[
        str | None,
        _flag(_SCALE, "ADDRESS", "Run --by on this Dask cluster, which sees your files."),
    ] = None
    state: Annotated[
        Path | None,
        _flag(_SCALE, "DIR", "Save progress here and resume from it. Only use a folder you trust."),
    ] = None
    seed: Annotated[int, typer.Option(metavar="N", help="Random seed.", min=0)] = 0

    def columns(self) -> list[tuple[str, str]]:
        """The columns that have a role, each with the flag that names it."""
        roles = [("--sensitive", name) for name in self.sensitive or ()]
        for role in ("label", "prediction", "time", "by", "id", "score"):
            if (name := getattr(self, role, None)) is not None:
                roles.append((f"--{role}", name))
        return roles

    def inputs(self) -> list[Path]:
        """Every file that is read."""
        return [self.file]

    def settings(self) -> dict[str, Any]:
        """The settings that are not at their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {f.name: v for f, v in values if f.name not in PER_CALL and v not in (f.default, [])}


@dataclass(frozen=True, kw_only=True)
class AuditOptions(Options):
    """Look for harm in a log of any model's decisions, and write a report.

    The reference is --reference, or else the first rows. Later rows are tested against them for a fall in accuracy or a wider gap between groups, overall and in each region of the features.

    Exit 0: no alarm, even with a warning. 1: harm found. 2: bad input, or not enough data, as when over a limit without an alarm. 3: a crash.
    """  # noqa: E501 (Typer keeps line breaks)

    prediction: Annotated[str, _flag(_COLUMNS, "COLUMN", "The model's decision, level or score.")]
    favourable_prediction: Annotated[
        list[str] | None,
        _flag(
            _OUTCOMES,
            "VALUE",
            "The favourable level, if predictions are not written like labels. Repeatable.",
        ),
    ] = None
    favourable_from: Annotated[
        float | None,
        _flag(
            _OUTCOMES,
            "SCORE",
            "Scores of this or more are favourable.",
        ),
    ] = None
    favourable_below: Annotated[
        float | None,
        _flag(
            _OUTCOMES,
            "SCORE",
            "Scores below this are favourable.",
        ),
    ] = None
    max_gap: Annotated[
        float | None,
        _flag(
            _HARM,
            "GAP",
            "Alarm if two groups' selection rates (or the rates of another --criterion) differ by "
            "more than this, as 0.1.",
        ),
    ] = None
    more: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="More files of decisions.", show_default=False),
    ] = None
    score: Annotated[
        str | None, _flag(_COLUMNS, "COLUMN", "The model's score, for AUC and earlier alarms.")
    ] = None
    reference: Annotated[
        Path | None,
        _flag(_JOB, "FILE", "Rows on which the model is trusted, such as its validation set."),
    ] = None
    outcomes: Annotated[
        list[Path] | None, _flag(_JOB, "FILE", "Labels, to be joined by --id. Repeatable.")
    ] = None
    id: Annotated[
        str | None,
        _flag(_JOB, "COLUMN", "Identifies a decision. With it, --state takes new files.", "--id"),
    ] = None
    period: Annotated[
        Period | None, _flag(_JOB, None, "Figures and a verdict for each. It needs --time.")
    ] = None
    accept_reference: Annotated[
        bool,
        _flag(
            _JOB,
            None,
            "Accept what --state has seen as normal, which closes its alarms.",
            "--accept-reference",
        ),
    ] = False

    def decisions(self) -> list[Path]:
        return [self.file, *(self.more or ())]

    def inputs(self) -> list[Path]:
        return [*self.decisions(), *filter(None, [self.reference]), *(self.outcomes or ())]

    def check(self) -> None:
        """Refuse flags that make no sense together."""
        needs = {"outcomes": ("id", "label"), "period": ("time",), "accept_reference": ("state",)}
        for name, others in needs.items():
            for other in others if getattr(self, name) else ():
                if not getattr(self, other):
                    raise InputError(f"--{name.replace('_', '-')} needs --{other}")
        if self.reference and self.warm_up:
            raise InputError("--reference and --warm-up both set the reference; pass only one")
        if not self.sensitive and (self.min_ratio, self.max_gap) != (None, None):
            raise InputError("--min-ratio and --max-gap compare groups, so they need --sensitive")
        if self.criterion is not Criterion.demographic_parity and not self.label:
            raise InputError(f"--criterion {self.criterion} compares errors: it needs --label")


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    """Stream a labelled file through a wrapped river model, beside the same model unwrapped.

    Each row is predicted and then learned. The unwrapped model learns every label; the wrapped one is monitored and repaired.

    Exit 0: no alarm, even with a warning. 1: harm found, even if repaired. 2: bad input, or not enough data, as when over a limit without an alarm. 3: a crash.
    """  # noqa: E501

    model: Annotated[Model, _flag(_MODEL, None, "Logistic regression or a Hoeffding tree.")] = (
        Model.logistic
    )
    budget: Annotated[
        float | None,
        _flag(_MODEL, "SHARE", "Ask for at most this share of labels after warm-up, as 0.1."),
    ] = None
    max_gap: Annotated[
        float | None,
        _flag(
            _MODEL,
            "GAP",
            "Hold the gap in selection rate (or the rate of another --criterion) under this, "
            "as 0.05.",
        ),
    ] = None


def quoted(values: Sequence[str], limit: int = 12) -> str:
    """Names or values for a message."""
    more = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(repr(value[:40]) for value in values[:limit]) + more
