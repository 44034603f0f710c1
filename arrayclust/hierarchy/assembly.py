"""From the merges of the rounds to SciPy's linkage matrix."""

from types import ModuleType

import numpy as np

from arrayclust.hierarchy.linkages import Linkage


def in_merge_order(
    first: np.ndarray, second: np.ndarray, gap: np.ndarray, linkage: Linkage, run: ModuleType
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The merges in the order in which taking the closest pair each time makes them."""
    if not linkage.reducible:
        return first, second, gap
    order = np.argsort(gap)
    heights = gap[order]
    equal = heights[1:] == heights[:-1]
    tied = np.flatnonzero(np.append(equal, False) | np.append(False, equal))
    some = order[tied]
    order[tied] = some[np.lexsort((first[some] * 2**32 + second[some], gap[some]))]
    if linkage.reduction != "min":
        # Rounding must not put a merge before one that it builds on.
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        run.raise_to_parts(first, second, place, np.zeros(len(gap) + 1, dtype=np.int64))
        order = np.argsort(place * len(place) + np.arange(len(place)))
        heights = heights[place[order]]
    return first[order], second[order], heights


def linkage_matrix(
    first: np.ndarray, second: np.ndarray, heights: np.ndarray, run: ModuleType
) -> np.ndarray:
    """Number the clusters as SciPy does. Each merge names any one row on each side."""
    n = len(heights) + 1
    left, right, size = first.copy(), second.copy(), np.ones(2 * n - 1, dtype=np.int64)
    run.join_pairs(left, right, np.arange(2 * n - 1), size)
    return np.column_stack([left, right, heights, size[n:]])
