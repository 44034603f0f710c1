"""Cutting a linkage matrix into groups."""

import math
from numbers import Real
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from arrayclust.backend.arrays import first_true, roots
from arrayclust.backend.memory import require_room
from arrayclust.backend.selection import host
from arrayclust.common.arguments import choose, whole_number
from arrayclust.common.types import CutBy
from arrayclust.hierarchy.tree.branch_cuts import k_branches, lasting_branches
from arrayclust.hierarchy.tree.matrix import parents
from arrayclust.hierarchy.tree.outliers import groups_for, large_clusters
from arrayclust.table.labels import by_first_appearance


def cut(
    linkage: np.ndarray,
    k: ArrayLike | None,
    height: ArrayLike | None,
    min_size: int = 1,
    weight: np.ndarray | None = None,
    by: CutBy = "height",
) -> np.ndarray:
    """The labels of `cutree`."""
    by_branch = choose("by", by, get_args(CutBy)) == "branch"
    if k is None and height is None and whole_number("min_size", min_size, 1) > 1:
        return lasting_branches(linkage, weight, min_size)
    if by_branch and height is not None:
        raise ValueError("by='branch' cuts each group at its own height. Give k, and not height.")
    counts, large = cut_sizes(linkage, k, height, 1 if by_branch else min_size, weight)
    n = len(linkage) + 1
    require_room(n * len(counts), host(), f"{len(counts):,} cuts", "Ask for fewer at a time.")
    if by_branch:
        cells, min_size = np.arange(n), whole_number("min_size", min_size, 1)
        labels = np.column_stack([k_branches(linkage, weight, each, min_size) for each in counts])
    else:
        cells, labels = nested_cuts(linkage, counts, large)
    return (labels if np.ndim(height if k is None else k) else labels[:, 0])[cells]  # type: ignore[arg-type]


def cut_sizes(
    linkage: np.ndarray,
    k: ArrayLike | None,
    height: ArrayLike | None,
    min_size: int,
    weight: np.ndarray | None,
) -> tuple[list[int], np.ndarray]:
    """The number of groups in each cut, strays included; and the mask of the large clusters."""
    if (k is None) == (height is None):
        raise ValueError(
            "Give either k, the number of groups, or height, but not both. Or give min_size "
            "alone, for the most lasting branches."
        )
    if isinstance(k, range) and k:
        # Its ends first, so that a huge range is refused before it is spelt out.
        for end in (k[0], k[-1]):
            checked_count(len(linkage) + 1, end)
    n, asked = len(linkage) + 1, np.asarray(height if k is None else k, dtype=object)
    if asked.ndim > 1 or not asked.size:
        raise ValueError(f"{'height' if k is None else 'k'} must be one value or a list of them.")
    counts = [groups_at(linkage, x) if k is None else checked_count(n, x) for x in asked.flat]
    min_size = whole_number("min_size", min_size, 1)
    large = large_clusters(linkage, weight, min_size)
    if k is not None and min_size > 1:
        counts = groups_for(linkage, large, counts, min_size)
    return counts, large


def nested_cuts(
    linkage: np.ndarray, counts: list[int], large: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group in the finest of these cuts, and each such group's label in every cut."""
    n = len(linkage) + 1
    clusters = roots(parents(linkage, n - max(counts)))[:n]
    first_row = np.full(2 * n - 1, n)
    np.minimum.at(first_row, clusters, np.arange(n))
    finest = np.flatnonzero(first_row < n)
    finest = finest[np.argsort(first_row[finest])]
    # The coarser cuts need only the top of the tree: these clusters, and then the later merges.
    nodes = np.append(finest, np.arange(2 * n - max(counts), 2 * n - 1))
    place = np.zeros(2 * n - 1, dtype=np.int64)
    place[nodes] = np.arange(len(nodes))
    top = place[linkage[n - max(counts) :, :2].astype(np.int64)]
    labels = np.full((len(finest), len(counts)), -1, dtype=np.int64)
    for column, count in enumerate(counts):
        own = roots(parents(top, len(finest) - count))[: len(finest)]
        kept = large[nodes[own]]
        labels[kept, column] = by_first_appearance(own[kept])
    return place[clusters], labels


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
