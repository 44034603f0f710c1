"""Rows that stay apart: cuts that set small groups aside, and outlier scores."""

import numpy as np

from arrayclust.backend.arrays import roots
from arrayclust.hierarchy.tree.matrix import children, leaf_starts, parents, sizes

# Sums of weights may fall short of a size by this share, through rounding.
SIZE_ROUNDING = 1e-9


def masses(linkage: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """The rows of each of the 2n - 1 clusters, or their weight."""
    rows = sizes(linkage)
    if weight is None:
        return rows
    starts, ends = leaf_starts(linkage), np.zeros(len(weight) + 1)
    ends[starts[: len(weight)] + 1] = weight
    ends = np.cumsum(ends)
    return ends[starts + rows] - ends[starts]


def large_clusters(linkage: np.ndarray, weight: np.ndarray | None, min_size: int) -> np.ndarray:
    """Mask of the 2n - 1 clusters with at least `min_size` rows. Weights count as repeats."""
    # Even a row of little weight is a group, unless a size was asked for.
    return masses(linkage, None if min_size == 1 else weight) >= min_size * (1 - SIZE_ROUNDING)


def large_counts(linkage: np.ndarray, large: np.ndarray) -> np.ndarray:
    """The number of `large` groups in the cuts into 1 to n groups."""
    left, right = children(linkage)
    # Undoing a merge puts its two parts in its place.
    change = large[left].astype(np.int64) + large[right] - large[len(linkage) + 1 :]
    return np.cumsum(np.append(large[-1], change[::-1]))


def groups_for(linkage: np.ndarray, large: np.ndarray, k: list[int], min_size: int) -> list[int]:
    """For each k, the number of groups in the highest cut that has k `large` ones."""
    counts = large_counts(linkage, large)
    if counts.max() < max(k):
        raise ValueError(
            f"No cut of this tree has k={max(k)} groups of at least {min_size:,} rows; the most is "
            f"{counts.max():,}. Lower k or min_size."
        )
    return (np.searchsorted(np.maximum.accumulate(counts), k) + 1).tolist()


def joining_heights(linkage: np.ndarray, large: np.ndarray) -> np.ndarray:
    """For each row, the height of the first `large` cluster that it is in. The root must be one."""
    n, above = len(linkage) + 1, parents(linkage, len(linkage))
    first = roots(np.where(large, np.arange(len(large)), above))[:n]
    return np.append(np.zeros(n), linkage[:, 2])[first]
