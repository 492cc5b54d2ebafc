"""Whether columns that are paired by position hold the same rows."""

from __future__ import annotations

from typing import Any

from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series


def check_aligned(**named_inputs: Any) -> None:
    """Raise unless all the inputs that have a pandas index have the same one, in the same order.

    Other inputs, such as arrays, polars columns and None, have only positions and are passed over.
    """
    indexed = [
        (name, value.index)
        for name, value in named_inputs.items()
        if is_pandas_like_dataframe(value) or is_pandas_like_series(value)
    ]
    for name, index in indexed[1:]:
        first, expected = indexed[0]
        if len(index) != len(expected):
            raise ValueError(f"{name} has {len(index):,} rows, but {first} has {len(expected):,}")
        # pandas holds equal values of two types, such as int64 and Int64, to be unequal indexes.
        if not (index.equals(expected) or index.astype(object).equals(expected.astype(object))):
            raise ValueError(
                f"{name} and {first} have different indexes, so their rows may not be the same. "
                f"Put them in one order with {name}.loc[{first}.index] or, if they already are, "
                f"pass {name}.to_numpy()."
            )
