"""Whether decisions are written like the labels that they are compared with."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection
from typing import Any

from .values import is_missing

COMMON = 100  # rows; a class this common on one side would have turned up on the other

_SYNONYMS = {
    **dict.fromkeys(("y", "t", "true", "1", "1.0"), "yes"),
    **dict.fromkeys(("n", "f", "false", "0", "0.0"), "no"),
}


def check_alike(labels: Collection[Any], decisions: Collection[Any], pos_val: Any) -> None:
    """Raise if the distinct labels and decisions seen so far spell the classes differently.

    A class that only one side has shown is no fault. Pass a `Counter` of rows for each side where
    counts are at hand, and call again as they grow: the first few rows of many classes are then
    never refused by chance, and codings that overlap, such as -1/1 against 0/1, are found too.

    >>> check_alike({"yes", "no"}, {"no"}, "yes")
    >>> check_alike({"yes", "no"}, {"Y", "N"}, "yes")
    Traceback (most recent call last):
    ValueError: the decisions are written ['N', 'Y'], but the labels ['no', 'yes']; ...
    """
    ys, ps = ({v for v in side if not is_missing(v)} for side in (labels, decisions))
    if not ys and isinstance(pos_val, str):
        ys = {pos_val}  # the one label that is known before any arrives
    only_ys, only_ps = ys - ps, ps - ys
    if not only_ys or not only_ps:
        return

    disjoint = only_ys == ys and min(len(ys), len(ps)) > 1
    two_codings = False
    if isinstance(labels, Counter) and isinstance(decisions, Counter):
        # With many classes, the first rows can all be mistakes; so wait until values repeat.
        disjoint &= min(labels.total(), decisions.total()) >= 2 * len(ys | ps)
        counts = [*map(labels.__getitem__, only_ys), *map(decisions.__getitem__, only_ps)]
        two_codings = len(ys) == len(ps) == 2 and min(counts) >= COMMON
    if disjoint or two_codings or any(map(_clash, itertools.product(only_ys, only_ps))):
        raise ValueError(
            f"the decisions are written {_show(ps)}, but the labels {_show(ys)}; write each class "
            "the same way in both, and in pos_val"
        )


def _clash(pair: tuple[Any, Any]) -> bool:
    """Whether a label and a decision that differ cannot be two classes of one problem."""
    texts = [value for value in pair if isinstance(value, str)]
    if len(texts) < 2:
        return len(texts) == 1
    first, second = (text.strip().casefold() for text in texts)
    single_letters = max(map(len, texts)) == 1  # "c" and "C", or "F" and "N", can be two classes
    return not single_letters and _SYNONYMS.get(first, first) == _SYNONYMS.get(second, second)


def _show(values: set[Any]) -> list[Any]:
    return sorted((v.item() if hasattr(v, "item") else v for v in values), key=str)[:10]
