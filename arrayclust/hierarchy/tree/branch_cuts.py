"""Cuts in which each group is a branch at its own height."""

import numpy as np

from arrayclust.backend.arrays import roots
from arrayclust.hierarchy.tree.matrix import children, leaf_starts, parents, sizes
from arrayclust.hierarchy.tree.skeleton import Skeleton, rising_heights
from arrayclust.table.labels import by_first_appearance

# With no `min_size`, each of k branches has at least this share of an even part of the rows.
BRANCH_SHARE = 1 / 4


def lasting_branches(linkage: np.ndarray, weight: np.ndarray | None, min_size: int) -> np.ndarray:
    """The labels of the branches with the most excess of mass."""
    skeleton = Skeleton.of(linkage, weight, min_size)
    return numbered(skeleton.holders(skeleton.most_lasting())[skeleton.branch])


def k_branches(linkage: np.ndarray, weight: np.ndarray | None, k: int, min_size: int) -> np.ndarray:
    """The labels of the k branches that the k - 1 clearest forks leave."""
    n, size = len(linkage) + 1, min_size
    if min_size == 1:
        # Weights that are shares count as if their mean were 1.
        weight = None if weight is None else weight / min(weight.mean(), 1)
        size = max(int(BRANCH_SHARE * (n if weight is None else weight.sum()) / k), 1)
    while len(forks := _forks(linkage, weight, size)) < k - 1:
        if min_size > 1:
            raise ValueError(
                f"This tree does not have k={k} branches of at least {min_size:,} rows; the most "
                f"is {len(forks) + 1:,}. Lower k or min_size."
            )
        if size == 1:
            # Only the order of ties can part so many.
            forks = np.arange(n - 1)[::-1]
            break
        size //= 2
    forks, is_side = forks[: k - 1], np.zeros(2 * n - 1, bool)
    is_side[linkage[forks, :2].astype(np.int64)] = True
    side = roots(np.where(is_side, np.arange(2 * n - 1), parents(linkage, n - 1)))
    # A side that forks again is no group, and what it sheds before then are strays.
    return numbered(np.where(np.isin(side[:n], side[forks + n]), -1, side[:n]))


def _forks(linkage: np.ndarray, weight: np.ndarray | None, min_size: int) -> np.ndarray:
    """The merges that have a branch of this size on each side, from the clearest down.

    A fork is as clear as its weaker side: the sum over its rows of log(the fork's height / the
    height at which the row leaves). So a gap between tight groups outranks a chance one in a loose
    group; and a fork above two others outranks both, so the first k - 1 leave k branches.
    """
    skeleton, starts = Skeleton.of(linkage, weight, min_size), leaf_starts(linkage)
    n, ends = len(linkage) + 1, starts + sizes(linkage)

    def totals(places: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        running = np.cumsum(np.bincount(places + 1, values, n + 1))
        return running[ends] - running[starts]

    has_tip, sides = totals(starts[skeleton.top[skeleton.is_tip]], None) > 0, children(linkage)
    forks = np.flatnonzero(has_tip[sides[0]] & has_tip[sides[1]])
    if not forks.size:
        return forks
    heights = rising_heights(linkage)[n:]
    least = heights[heights > 0].min() / 2
    logs = totals(starts[:n], skeleton.weight * np.log(np.maximum(skeleton.leaves / least, 1)))
    mass, level = totals(starts[:n], skeleton.weight), np.log(heights[forks] / least)
    weaker = np.minimum(*(mass[side[forks]] * level - logs[side[forks]] for side in sides))
    return forks[np.argsort(weaker, kind="stable")[::-1]]


def numbered(groups: np.ndarray) -> np.ndarray:
    """Labels from 0 by first appearance. Strays stay -1."""
    labels = np.full(len(groups), -1, dtype=np.int64)
    labels[groups >= 0] = by_first_appearance(groups[groups >= 0])
    return labels
