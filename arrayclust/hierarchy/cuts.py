"""Cutting a linkage matrix into groups."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from arrayclust.backend.arrays import first_true, roots
from arrayclust.backend.memory import require_room
from arrayclust.backend.selection import host
from arrayclust.common.arguments import whole_number
from arrayclust.hierarchy.layout import parents
from arrayclust.hierarchy.strays import groups_for, large_clusters
from arrayclust.table.labels import by_first_appearance


def cut(
    linkage: np.ndarray,
    k: ArrayLike | None,
    height: ArrayLike | None,
    min_size: int = 1,
    weight: np.ndarray | None = None,
) -> np.ndarray:
    if (k is None) == (height is None):
        raise ValueError("Give either k, the number of groups, or height, but not both.")
    n, asked = len(linkage) + 1, np.asarray(height if k is None else k, dtype=object)
    if asked.ndim > 1 or not asked.size:
        raise ValueError(f"{'height' if k is None else 'k'} must be one value or a list of them.")
    counts = [groups_at(linkage, x) if k is None else checked_count(n, x) for x in asked.flat]
    # Even a row of little weight is a group, unless a size was asked for.
    large = large_clusters(linkage, weight if min_size > 1 else None, min_size)
    if k is not None and min_size > 1:
        counts = [groups_for(linkage, large, count, min_size) for count in counts]
    require_room(n * len(counts), host(), f"{len(counts):,} cuts", "Ask for fewer at a time.")
    labels = np.full((n, len(counts)), -1, dtype=np.int64)
    for column, count in enumerate(counts):
        clusters = roots(parents(linkage, n - count))[:n]
        kept = large[clusters]
        labels[kept, column] = by_first_appearance(clusters[kept])
    return labels if asked.ndim else labels[:, 0]


def checked_count(n: int, k: object) -> int:
    k = whole_number("k", k, 1)
    if k > n:
        raise ValueError(f"k is {k}, but the tree has only {n} rows.")
    return k


def groups_at(linkage: np.ndarray, height: object) -> int:
    """The number of groups in the cut at `height`."""
    if isinstance(height, bool) or not isinstance(height, Real):
        raise TypeError(f"height must be a number, not {height!r}.")
    if math.isnan(height):
        raise ValueError("height is NaN.")
    if at := first_true(np.diff(linkage[:, 2]) < 0):
        raise ValueError(
            f"This tree has an inversion: merge {at[0] + 1} is lower than merge {at[0]}, so a "
            "height does not define its groups. Cut it by k instead."
        )
    return len(linkage) + 1 - int(np.searchsorted(linkage[:, 2], float(height), side="right"))
