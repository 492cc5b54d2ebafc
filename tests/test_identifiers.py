import uuid
from collections import Counter

import numpy as np
import pytest

from river_cshift.data.identifiers import is_identifier, is_personal


def skewed(rng, n, codes):
    weights = 1 / np.arange(1, codes + 1)
    return rng.choice(codes, n, p=weights / weights.sum())


def regulars(rng, n):
    return rng.zipf(1.4, n) % 5_000


def named(form, keys):
    return [form.format(key) for key in keys]


PEOPLE = {
    "a code on each row": lambda rng, n: named("r{}", range(n)),
    "regulars": lambda rng, n: named("C{:05}", regulars(rng, n)),
    "names": lambda rng, n: named("Ann {:x}", skewed(rng, n, 3_000)),
    "three addresses": lambda rng, n: named("u{}@example.org", rng.integers(3, size=n)),
    "phones as numbers": lambda rng, n: 447_700_900_001.0 + regulars(rng, n),
    "few accounts": lambda rng, n: rng.choice(rng.integers(10**7, 10**8, 20), n) * 1.0,
    "short accounts": lambda rng, n: rng.integers(10**6, 10**7, 5_000)[regulars(rng, n)] * 1.0,
    "accounts as text": lambda rng, n: named("{}", 40_001_234 + rng.integers(50, size=n)),
}
NOT_PEOPLE = {
    "even branches": lambda rng, n: named("B{:03}", rng.integers(200, size=n)),
    "skewed towns": lambda rng, n: named("town {}", skewed(rng, n, 200)),
    "incomes": lambda rng, n: rng.lognormal(10.5, 0.7, n).round(),
    "incomes in yen": lambda rng, n: rng.lognormal(15.3, 0.4, n).round(),
    "prices": lambda rng, n: rng.uniform(1e7, 9e7, n).round(-3),
    "loans": lambda rng, n: rng.integers(100_000, 900_000, n) * 1.0,
    "years": lambda rng, n: rng.integers(1930, 2026, n) * 1.0,
    "postcodes": lambda rng, n: rng.integers(10_000, 99_999, 900)[skewed(rng, n, 900)] * 1.0,
    "long postcodes": lambda rng, n: 560_001.0 + skewed(rng, n, 100),
    "occupations": lambda rng, n: rng.integers(10, 9_900, 500)[skewed(rng, n, 500)] * 1.0,
}


def judge(column, **flags):
    counts = Counter(column)
    return is_identifier(list(counts), list(counts.values()), **flags)


@pytest.mark.parametrize("n", [500, 2_000, 20_000])
@pytest.mark.parametrize("case", PEOPLE | NOT_PEOPLE)
def test_people_are_told_from_places_and_amounts(case, n):
    for seed in range(5):
        assert judge((PEOPLE | NOT_PEOPLE)[case](np.random.default_rng(seed), n)) == (
            case in PEOPLE
        )


def test_a_declared_category_is_believed_unless_its_values_are_personal():
    assert not judge(named("shop {}", range(900)), declared=True)
    assert judge(named("u{}@example.org", range(3)), declared=True)
    assert not judge([])


@pytest.mark.parametrize(
    "value",
    [
        "Ann <ann.lee+x@mail.example.co.uk>",
        "+1 (415) 555-0123",
        "(415) 555-0123",
        "415.555.0123",
        "555-0123",
        "06 12 34 56 78",
        "07700 900123",
        "4155550123",
        "GB82 WEST 1234 5698 7654 32",
        "NL91ABNA0417164300",
        "4111 1111 1111 1111",
        "ACC-40012345",
        str(uuid.UUID(int=2**127 // 7)),
    ],
)
def test_personal_shapes(value):
    assert is_personal(value)


@pytest.mark.parametrize(
    "value",
    [
        *("2024-01-31", "01.02.2024", "2024-01-31T10:00:00+01:00", "model_20240131", "v1.2.3"),
        *("500-1000", "10000-20000", "1 000 000", "0.123456789012", "SW1A 1AA", "02139", "a@b"),
        4155550123.0,
        None,
    ],
)
def test_other_shapes(value):
    assert not is_personal(value)
