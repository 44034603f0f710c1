"""From the merges of the rounds to SciPy's linkage matrix."""

import numpy as np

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
    ascending = heights[order]
    equal = ascending[1:] == ascending[:-1]
    tied = np.flatnonzero(np.append(equal, False) | np.append(False, equal))
    some = order[tied]
    order[tied] = some[np.lexsort((first[some] * 2**32 + second[some], heights[some]))]
    if linkage.reduction != "min":
        # Rounding must not put a merge before one that it builds on.
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        kernels.raise_to_parts(first, second, place, np.zeros(len(heights) + 1, dtype=np.int64))
        order = np.argsort(place * len(place) + np.arange(len(place)))
        ascending = ascending[place[order]]
    return first[order], second[order], ascending


def linkage_matrix(
    first: np.ndarray, second: np.ndarray, heights: np.ndarray, kernels: HostPrimitives
) -> np.ndarray:
    """Number the clusters as SciPy does. Each merge names any one row on each side."""
    n = len(heights) + 1
    left, right, size = first.copy(), second.copy(), np.ones(2 * n - 1, dtype=np.int64)
    kernels.join_pairs(left, right, np.arange(2 * n - 1), size)
    return np.column_stack([left, right, heights, size[n:]])
