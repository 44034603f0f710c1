"""From the merges of the rounds to SciPy's linkage matrix."""

import numpy as np

from arrayclust.hierarchy.linkages import Linkage


def in_merge_order(
    first: np.ndarray, second: np.ndarray, gap: np.ndarray, linkage: Linkage
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The merges in the order in which taking the closest pair each time makes them."""
    if not linkage.reducible:
        return first, second, gap
    keys = gap, first, second
    if linkage.reduction != "min":
        keys = _after_their_parts(first, second, gap)
    order = np.lexsort(keys[::-1])
    return first[order], second[order], keys[0][order]


def _after_their_parts(
    first: np.ndarray, second: np.ndarray, gap: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort keys under which rounding cannot put a merge before one that it builds on."""
    latest = [(-np.inf, 0, 0)] * (len(gap) + 1)
    raised = {}
    for step, key in enumerate(zip(gap.tolist(), first.tolist(), second.tolist(), strict=True)):
        _, a, b = key
        latest[a] = max(key, latest[a], latest[b])
        if latest[a] is not key:
            raised[step] = latest[a]
    keys = gap.copy(), first.copy(), second.copy()
    for step, key in raised.items():
        keys[0][step], keys[1][step], keys[2][step] = key
    return keys


def linkage_matrix(first: np.ndarray, second: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Number the clusters as SciPy does. Each merge names any one row on each side."""
    n = len(heights) + 1
    parent, size = list(range(2 * n - 1)), [1] * (2 * n - 1)
    left, right = first.tolist(), second.tolist()
    for step, (a, b) in enumerate(zip(left, right, strict=True)):
        while (up := parent[a]) != a:
            parent[a] = a = parent[up]
        while (up := parent[b]) != b:
            parent[b] = b = parent[up]
        parent[a] = parent[b] = n + step
        size[n + step] = size[a] + size[b]
        left[step], right[step] = a, b
    return np.column_stack([np.minimum(left, right), np.maximum(left, right), heights, size[n:]])
