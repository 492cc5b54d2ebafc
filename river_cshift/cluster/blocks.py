"""A spatial index of centroids: blocks of near neighbours, laid out for vector instructions."""

from __future__ import annotations

import numpy as np

from .._kernel import inlined, kernel
from ..data.counts import Array

WIDTH = 64


@kernel
def build_blocks(
    centroid: Array, variance: Array, active: Array, slot: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """Index the active clusters as the leaves of a k-d tree, and write each one's `slot`.

    Returns the cluster in each slot, the centroids by block, the variances by slot (infinite for
    an empty one), and the low and high corners of each block's box.
    """
    d = centroid.shape[1]
    ids, n = np.full(len(active) + WIDTH, -1), 0
    for i in range(len(active)):
        if active[i]:
            ids[n] = i
            n += 1
    n_blocks = (n + WIDTH - 1) // WIDTH
    stack, depth = np.empty((64, 2), np.int64), 1
    stack[0, 0], stack[0, 1] = 0, n
    while depth:
        depth -= 1
        start, stop = stack[depth, 0], stack[depth, 1]
        if stop - start > WIDTH:
            middle = start + (stop - start + WIDTH - 1) // WIDTH // 2 * WIDTH
            _partition(centroid, _widest(centroid, ids, start, stop), ids, start, stop, middle)
            stack[depth, 1], stack[depth + 1, 0], stack[depth + 1, 1] = middle, middle, stop
            depth += 2

    centres = np.zeros((n_blocks, d + d % 2, WIDTH), np.float32)
    spreads = np.full(n_blocks * WIDTH, np.inf, np.float32)
    low = np.full((d, n_blocks), np.inf, np.float32)
    high = np.full((d, n_blocks), -np.inf, np.float32)
    for s in range(n):
        slot[ids[s]] = s
        place(centres, spreads, low, high, s, centroid, variance, ids[s])
    return ids[: n_blocks * WIDTH], centres, spreads, low, high


@kernel
def place(
    centres: Array,
    spreads: Array,
    low: Array,
    high: Array,
    slot: int,
    centroid: Array,
    variance: Array,
    cluster: int,
) -> None:
    """Write a cluster into a slot, and stretch its block's box around it."""
    block = slot // WIDTH
    spreads[slot] = variance[cluster]
    for j in range(centroid.shape[1]):
        value = np.float32(centroid[cluster, j])
        centres[block, j, slot % WIDTH] = value
        low[j, block] = min(low[j, block], value)
        high[j, block] = max(high[j, block], value)


@inlined
def box_bounds(low: Array, high: Array, query: Array, out: Array) -> None:
    """The squared distance from `query` to each block's box."""
    for block in range(low.shape[1]):
        out[block] = 0
    for j in range(len(low)):
        q = query[j]
        for block in range(low.shape[1]):
            outside = max(low[j, block] - q, q - high[j, block], np.float32(0))
            out[block] += outside * outside


@inlined
def centroid_bounds(
    centres: Array, spreads: Array, block: int, query: Array, reach: float, out: Array
) -> np.uint64:
    """Each slot's squared distance from `query` plus its variance; a bit for each in reach."""
    first, d = np.uint64(block * WIDTH), len(query)
    for k in range(WIDTH):
        out[k] = spreads[first + np.uint64(k)]
    for j in range(0, d, 2):  # two features a pass, to halve the loads and stores
        p, q = query[j], query[j + 1]
        for k in range(WIDTH):
            u, v = centres[block, j, k] - p, centres[block, j + 1, k] - q
            out[k] += u * u + v * v
    close = np.uint64(0)
    for k in range(WIDTH):
        close |= np.uint64(out[k] <= reach) << np.uint64(k)
    return close


@kernel
def _widest(centroid: Array, ids: Array, start: int, stop: int) -> int:
    widest, most = 0, -1.0
    stride = (stop - start) // 32
    for j in range(centroid.shape[1]):
        spread = 0.0
        for s in range(start, stop - stride, stride):
            spread += abs(centroid[ids[s], j] - centroid[ids[start + stop - 1 - s], j])
        if spread > most:
            widest, most = j, spread
    return widest


@kernel
def _partition(centroid: Array, j: int, ids: Array, start: int, stop: int, middle: int) -> None:
    """Quickselect: put the clusters that are lowest in feature `j` before `middle`."""
    stop -= 1
    while start < stop:
        pivot, left, right = centroid[ids[middle], j], start, stop
        while left <= right:
            while centroid[ids[left], j] < pivot:
                left += 1
            while centroid[ids[right], j] > pivot:
                right -= 1
            if left <= right:
                ids[left], ids[right] = ids[right], ids[left]
                left, right = left + 1, right - 1
        if right < middle:
            start = left
        if middle < left:
            stop = right
