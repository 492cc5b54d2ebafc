"""Two processor instructions that Numba does not find by itself, for use inside kernels."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _lowest_bit(_: Any, bits: Any) -> Any:
    """`lowest_bit(bits)`: the position of the lowest bit that is set in a 64-bit word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 1))

    return types.int64(bits), generate


def _add_row(_: Any, target: Any, i: Any, source: Any, j: Any, columns: Any) -> Any:
    """`add_row(target, i, source, j, columns)`: `target[i] += source[j]`, as one vector.

    Both are contiguous matrices of 32-bit floats, as wide as the tuple `columns` is long.
    """
    if not all(a.dtype == types.float32 and a.layout == "C" for a in (target, source)):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, rows = ir.VectorType(ir.FloatType(), len(columns)), []
        for kind, array, index in ((target, *arguments[:2]), (source, *arguments[2:4])):
            data = context.make_array(kind)(context, builder, array).data
            first = builder.gep(data, [builder.mul(index, index.type(len(columns)))])
            rows.append(builder.bitcast(first, vector.as_pointer()))
        total = builder.fadd(*(builder.load(row, align=4) for row in rows))
        builder.store(total, rows[0], align=4)

    return types.void(target, types.int64, source, types.int64, columns), generate


lowest_bit: Any = intrinsic(_lowest_bit)
add_row: Any = intrinsic(_add_row)
