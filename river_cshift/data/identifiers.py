"""Which columns hold values that stand for one person, judged from the values alone."""

from __future__ import annotations

import numbers
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

MAX_CODES = 250  # branches and towns run to a couple of hundred
_FEW_STRAYS = 5  # values met once, which slips of the pen can explain

_PERSONAL = re.compile(
    r"""
    [^\s@]@[^\s@.]+\.[^\W\d_]                                   # e-mail address
    | [^\s@]@[^\s@.]+\.[\w-]+\.[^\W\d_]
    | [0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}               # UUID, or a hash
    | \b[a-z]{2}\d\d(\ [a-z0-9]{4})(\ \d{4}){2}                 # IBAN in groups of four
    | \b[a-z]{2}\d\d(?=[a-z]{0,5}\d{5})[a-z0-9]{11,30}\b        # IBAN
    | (?<![\w.,+])\+\d([ ./()-]{0,2}\d){7,14}\b                 # international phone number
    | \(\d{2,5}\)\ ?\d{3,4}[ .-]?\d{3,4}\b                      # area code in brackets
    | \b\d{3}[ .-]\d{2,4}[ .-]\d{4}\b                           # 415-555-0123, 078-05-1120
    | ^0[1-9]([ ./-]?\d){7,11}$                                 # national phone number
    | ^(?!\d00)\d{3}-\d{4}$                                     # local one, but not 500-1000
    | \b\d{4}([ -]\d{4}){3}\b                                   # card number
    | (?<![\d.,])\d{10}                                         # long serial number
    | [a-z][-_#\ ]?(?!(19|20)\d\d[01]\d[0-3]\d)\d{8}            # ACC-12345678, but not a date
    """,
    re.IGNORECASE | re.VERBOSE,
)
_DAY_FIRST = re.compile(r"\d\d[./-]\d\d[./-]\d{4}\b")
_ACCOUNT = re.compile(r"\d{8,}(\.0)?")
_SERIAL = re.compile(r"[^\W\d][-_# ]?\d{5}")


def is_personal(value: Any) -> bool:
    """Whether a value is text shaped like an e-mail address, a UUID, or a phone or account number.

    A number alone has no such shape: it could be an amount.

    >>> [is_personal(v) for v in ("ann@example.org", "+44 20 7946 0958", "Leeds", "10000-20000")]
    [True, True, False, False]
    """
    if not isinstance(value, str):
        return False
    return bool(_PERSONAL.search(value.strip())) and not _DAY_FIRST.fullmatch(value.strip())


def names_a_person(level: Any) -> bool:
    """As `is_personal`, for a category, a group or a class: there a number is not an amount."""
    if isinstance(level, numbers.Real) and float(level).is_integer():
        level = f"{float(level):.0f}"
    return is_personal(level)


def masked(name: Any) -> str | None:
    """A column's name without the person in it, if one-hot encoding has put one there.

    >>> masked("phone_+44 20 7946 0958"), masked("town_Leeds")
    ('phone_…', None)
    """
    if not isinstance(name, str):
        return None
    head, *rest = re.split(r"([_=])", name)
    if any(is_personal("".join(rest[k:])) for k in range(1, len(rest), 2)):
        return f"{head}{rest[0]}…" if not is_personal(head) else "…"
    return "…" if is_personal(name) else None


def may_be_identifiers(values: Sequence[Any], counts: Sequence[int]) -> bool:
    """Whether values that are new to a column stand for individuals, or it is too soon to say.

    While many rows bring a value never met before, there are many more to come.
    """
    once = sum(n == 1 for n in counts)
    return once >= max(_FEW_STRAYS, sum(counts) / 10) or is_identifier(values, counts)


def is_identifier(values: Sequence[Any], counts: Sequence[int], declared: bool = False) -> bool:
    """Whether a column's values stand for individuals.

    Parameters
    ----------
    values
        The distinct values that are not missing: text, or numbers.
    counts
        How many rows have each.
    declared
        Whether the user says that the column is a category. Only the shape of its values can then
        make it an identifier.

    Examples
    --------
    >>> is_identifier([f"customer {k}" for k in range(400)], [90, 40, *[1] * 398])
    True
    >>> is_identifier([f"branch {k}" for k in range(40)], [12] * 40)
    False
    """
    if not len(values):
        return False
    if 2 * sum(map(is_personal, values)) >= len(values):
        return True
    rows = np.asarray(counts, float)
    if declared:
        long = [bool(_ACCOUNT.fullmatch(str(value))) for value in values]
        sure = 2 * sum(map(names_a_person, values)) >= len(values)
        return sure or (2 * sum(long) >= len(values) and _has_many_codes(rows))
    numeric = np.array([isinstance(value, numbers.Real) for value in values])
    if 2 * numeric.sum() >= len(values):
        found = np.array([v for v, keep in zip(values, numeric, strict=True) if keep], float)
        return _are_serial_numbers(found, rows[numeric])
    texts = [str(value) for value in values]
    if all(text.isdecimal() for text in texts) and _are_serial_numbers(
        np.array(list(map(float, texts))), rows
    ):
        return True
    # Nobody needs five digits to number a few branches, so fewer such codes are enough.
    serial = 2 * sum(bool(_SERIAL.search(text)) for text in texts) >= len(texts)
    if serial and len(texts) >= 30 and np.mean(rows == 1) >= 0.5:
        return True
    return _has_many_codes(rows)


def _has_many_codes(counts: np.ndarray) -> bool:
    """Whether there are over `MAX_CODES` codes, counting those that the sample has yet to meet.

    The unseen ones are estimated from those met once and twice (Chao, 1987), less one standard
    error, so that a short sample of towns is not condemned by chance.
    """
    once, twice = np.sum(counts == 1), np.sum(counts == 2) + 1
    unseen = once * (once - 1) / (2 * twice)
    error = unseen * min(np.sqrt(4 / max(once, 1) + 1 / twice), 0.5)
    return bool(len(counts) + unseen - error > MAX_CODES)


def _are_serial_numbers(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether numbers are account or phone numbers, and not amounts or short codes."""
    # Placeholders such as 0 and -1 say nothing about the rest.
    long = np.isfinite(values) & (values >= 100_000)
    if long.mean() < 0.9 or (values[long] != np.floor(values[long])).any():
        return False
    values, counts = values[long], counts[long]
    if np.mean(values % 10 == 0) > 0.5:  # amounts are often rounded; serial numbers are not
        return False
    digits = np.floor(np.log10(values)).astype(int) + 1
    width = np.bincount(digits).argmax()
    if width >= 8 and np.mean(digits == width) >= 0.995:
        return True
    # A customer comes back, whereas an exact amount recurs only by chance.
    low, high = np.quantile(values, [0.25, 0.75])
    by_chance = counts.sum() / (high - low + 1)
    recurring = np.sum((counts >= 3 + 10 * by_chance) & (values % 10 != 0)) >= 5
    consecutive = high - low < low / 50
    # Postcodes have up to six digits, and there are fewer of them.
    return bool((recurring or consecutive) and (width >= 7 or _has_many_codes(counts)))
