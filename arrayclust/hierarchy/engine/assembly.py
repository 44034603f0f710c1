"""From the merges of the rounds to SciPy's linkage matrix."""

import numpy as np

from arrayclust.backend.blocks import taken
from arrayclust.hierarchy.linkages import Linkage
from arrayclust.kernels.interface import HostPrimitives


def in_merge_order(
    first: np.ndarray,
    second: np.ndarray,
    heights: np.ndarray,
    linkage: Linkage,
    kernels: HostPrimitives,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the rounds' merges into the order of the naive algorithm: by height, then by rank."""
    if not linkage.reducible:
        return first, second, heights
    order = np.argsort(heights)
    ascending = taken(heights, order)
    equal = ascending[1:] == ascending[:-1]
    tied = np.flatnonzero(np.append(equal, False) | np.append(False, equal))
    some = order[tied]
    order[tied] = some[np.lexsort((first[some] * 2**32 + second[some], heights[some]))]
    if linkage.reduction != "min":
        # Rounding must not put a merge before one that it builds on.
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        raised = place.copy()
        kernels.raise_to_parts(first, second, raised, np.zeros(len(heights) + 1, dtype=np.int64))
        if not np.array_equal(raised, place):
            order = np.argsort(raised * len(place) + np.arange(len(place)))
            ascending = ascending[raised[order]]
    return taken(first, order), taken(second, order), ascending


def linkage_matrix(
    first: np.ndarray, second: np.ndarray, heights: np.ndarray, kernels: HostPrimitives
) -> np.ndarray:
    """Number the clusters as SciPy does. Each merge names any one row on each side."""
    n = len(heights) + 1
    left, right, size = first.copy(), second.copy(), np.empty_like(first)
    # The rows come in no order, so the loop waits for memory. Narrow numbers stay in the cache.
    name = np.arange(n, dtype=np.int32 if n < 2**30 else np.int64)
    kernels.join_pairs(left, right, np.full_like(name, -1), name, size)
    return np.column_stack([left, right, heights, size])
