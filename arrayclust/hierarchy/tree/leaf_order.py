"""The optimal leaf order, by the dynamic programme of Bar-Joseph, Gifford and Jaakkola (2001)."""

import numpy as np

from arrayclust.backend.arrays import raised, to_host
from arrayclust.backend.memory import require_room
from arrayclust.backend.selection import host
from arrayclust.common.progress import progress_bar
from arrayclust.distance.reader import Reader, bands
from arrayclust.hierarchy.tree.matrix import children, leaf_starts, sizes

MOST_ORDERED_ROWS = 5000


def require_orderable(n: int) -> None:
    if n > MOST_ORDERED_ROWS:
        raise ValueError(
            f"optimal_ordering takes cubic time, and is limited to {MOST_ORDERED_ROWS:,} rows; "
            f"this has {n:,}."
        )
    require_room(3 * n * n, host(), "The matrices for optimal_ordering", "Leave it out.")


def optimally_ordered(linkage: np.ndarray, reader: Reader, progress: bool | None) -> np.ndarray:
    """Swap the sides of merges to minimise the sum of distances between neighbouring leaves.

    With leaves numbered by their present places, `best[i, j]` is the least sum for the smallest
    cluster that holds both, laid out from i to j.
    """
    n, (left, right), matrix = len(linkage) + 1, children(linkage), linkage.copy()
    starts = leaf_starts(linkage)
    span = [slice(a, a + b) for a, b in zip(starts.tolist(), sizes(matrix).tolist(), strict=True)]
    space = reader.space.rows(reader.backend.asarray(np.argsort(starts[:n])))
    apart, best = np.empty((n, n)), np.zeros((n, n))
    for rows, band in bands(space, space.points, reader.backend):
        # In the measure's units, where no sum overflows.
        apart[rows] = to_host(raised(band, space.power))

    def ends(node: int) -> list[tuple[slice, slice]]:
        """Where a layout of the cluster can begin, and where it then ends."""
        if node < n:
            return [(span[node], span[node])]
        a, b = span[left[node - n]], span[right[node - n]]
        return [(a, b), (b, a)]

    with progress_bar("leaf order", n * (n - 1) // 2, progress) as advance:
        for a, b in zip(left, right, strict=True):
            for outer_a, inner_a in ends(a):
                for inner_b, outer_b in ends(b):
                    across = _min_plus(best[outer_a, inner_a], apart[inner_a, inner_b])
                    best[outer_a, outer_b] = whole = _min_plus(across, best[inner_b, outer_b])
                    best[outer_b, outer_a] = whole.T
                    advance(whole.size)

    def far_side(node: int, leaf: int) -> slice:
        return next(end for begin, end in ends(node) if begin.start <= leaf < begin.stop)

    top = best[span[left[-1]], span[right[-1]]]
    first, last = np.unravel_index(top.argmin(), top.shape)
    todo = [(2 * n - 2, int(first), int(last) + top.shape[0])]
    while todo:
        node, first, last = todo.pop()
        a, b = left[node - n], right[node - n]
        if first > last:
            a, b = matrix[node - n, :2] = b, a
        inner_a, inner_b = far_side(a, first), far_side(b, last)
        sums = best[first, inner_a, None] + apart[inner_a, inner_b] + best[last, inner_b]
        i, j = np.unravel_index(sums.argmin(), sums.shape)
        parts = (a, first, inner_a.start + int(i)), (b, inner_b.start + int(j), last)
        todo += [part for part in parts if part[0] >= n]
    return matrix


def _min_plus(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """out[i, j] is the least a[i, k] + b[k, j]."""
    if a.shape[0] > b.shape[1]:
        return _min_plus(b.T, a.T).T
    b = np.ascontiguousarray(b)
    return np.array([np.min(row[:, None] + b, axis=0) for row in a])
