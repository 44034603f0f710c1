"""`cutree`: groups from a tree."""

import math
from numbers import Real
from typing import Any

import numpy as np

from arrayclust.backend.arrays import roots
from arrayclust.backend.errors import whole_number
from arrayclust.backend.memory import require_room
from arrayclust.backend.selection import host
from arrayclust.hierarchy.layout import parents
from arrayclust.hierarchy.tree import Tree
from arrayclust.table.labels import by_first_appearance


def cutree(tree: Tree, k: Any = None, *, height: Any = None) -> np.ndarray:
    """Labels for the rows, from 0 and in order of first appearance, as R numbers them from 1.

    `k` applies the first n - k merges, so it always gives k groups. `height` applies the merges
    at or below it. One value gives (n,) labels; a list of c values gives (n, c).
    """
    if not isinstance(tree, Tree):
        raise TypeError(f"cutree takes the Tree from hclust, not a {type(tree).__name__}.")
    if (k is None) == (height is None):
        raise ValueError("Give either k, the number of groups, or height, but not both.")
    wanted = np.asarray(height if k is None else k, dtype=object)
    if wanted.ndim > 1 or not wanted.size:
        raise ValueError(f"{'height' if k is None else 'k'} must be one value or a list of them.")
    counts = [groups_at(tree, x) if k is None else checked_count(tree, x) for x in wanted.flat]
    require_room(tree.n * len(counts), host(), f"{len(counts):,} cuts", "Ask for fewer at a time.")
    labels = np.empty((tree.n, len(counts)), dtype=np.int64)
    for column, count in enumerate(counts):
        labels[:, column] = by_first_appearance(
            roots(parents(tree.linkage, tree.n - count))[: tree.n]
        )
    return labels if wanted.ndim else labels[:, 0]


def checked_count(tree: Tree, k: Any) -> int:
    k = whole_number("k", k, 1)
    if k > tree.n:
        raise ValueError(f"k is {k}, but the tree has only {tree.n} rows.")
    return k


def groups_at(tree: Tree, height: Any) -> int:
    """The number of groups in the cut at `height`."""
    if isinstance(height, bool) or not isinstance(height, Real):
        raise TypeError(f"height must be a number, not {height!r}.")
    if math.isnan(height):
        raise ValueError("height is NaN.")
    if not tree.is_monotone:
        step = int(np.argmax(np.diff(tree.heights) < 0)) + 1
        raise ValueError(
            f"This tree has an inversion: merge {step} is lower than merge {step - 1}, so a height "
            "does not define its groups. Cut it by k instead."
        )
    return tree.n - int(np.searchsorted(tree.heights, float(height), side="right"))
