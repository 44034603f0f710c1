"""A tree's branches of at least some size, and which of them last (Campello et al. 2013).

Going down from the root, a branch sheds strays until it forks into several large parts, or has none
left. Merges at one height count as a single merge, so the order of ties makes no branch.
"""

import math
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import roots
from arrayclust.hierarchy.tree.matrix import parents
from arrayclust.hierarchy.tree.outliers import large_clusters, masses

# Heights within this factor are equal but for rounding.
TIED_HEIGHTS = 1 + 1e-9
# Fewer distinct rows than this do not show how far apart neighbours usually are.
FEWEST_SPACED = 5


class Skeleton(NamedTuple):
    """Each branch comes before the one `above` it, and the last is the root, above itself.

    A branch is the cluster `top`, with its `mass` of rows, and parts from the others at the height
    `start`. For each row: its `weight`, its lowest `branch`, and the height at which it `leaves`.
    """

    top: np.ndarray
    above: np.ndarray
    start: np.ndarray
    mass: np.ndarray
    weight: np.ndarray
    branch: np.ndarray
    leaves: np.ndarray

    @classmethod
    def of(cls, linkage: np.ndarray, weight: np.ndarray | None, min_size: int) -> "Skeleton":
        n, parent = len(linkage) + 1, parents(linkage, len(linkage))
        own, height = np.arange(2 * n - 1), rising_heights(linkage)
        start = np.append(height[parent[:-1]], np.inf)
        large = large_clusters(linkage, weight, min_size)
        if (is_pile := large & (height == 0) & (start > 0)).any():
            height[is_pile] = np.minimum(start[is_pile], _spacing(height, start, large))
        lasts = start > height * TIED_HEIGHTS
        kept = large & lasts
        kept[-1] = True
        # From here on, clusters are numbered among those that are kept.
        place, clusters = np.cumsum(kept) - 1, np.flatnonzero(kept)
        holder = place[roots(np.where(kept, own, parent))]
        joins = holder[parent[clusters]]
        is_top = np.bincount(joins[:-1], minlength=len(joins))[joins] > 1
        is_top[-1] = True
        branch = (np.cumsum(is_top) - 1)[roots(np.where(is_top, own[: len(joins)], joins))]
        top = clusters[is_top]
        return cls(
            top=top,
            above=branch[joins[is_top]],
            start=np.append(height[clusters[joins[is_top][:-1]]], np.inf),
            mass=masses(linkage, weight)[top],
            weight=np.ones(n) if weight is None else weight,
            branch=branch[holder[:n]],
            leaves=height[clusters[holder[:n]]],
        )

    @property
    def is_tip(self) -> np.ndarray:
        """Which branches do not fork."""
        return np.bincount(self.above[:-1], minlength=len(self.top)) == 0

    def excess(self) -> np.ndarray:
        """Each branch's excess of mass: the sum over its rows of how long 1 / height holds them."""
        unit, count = self.leaves.max() or 1.0, len(self.top)
        with np.errstate(divide="ignore"):
            begins, ends = unit / self.start, unit / self.leaves
        shed = np.bincount(self.branch, self.weight * (ends - begins[self.branch]), count)
        return shed + np.bincount(self.above, self.mass * (begins - begins[self.above]), count)

    def most_lasting(self, *, max_size: float = math.inf, whole: bool = False) -> np.ndarray:
        """Mask of the separate branches with the most excess in all. The root only if `whole`."""
        excess = np.where(self.mass > max_size, -np.inf, self.excess()).tolist()
        below, wins = [0.0] * len(excess), []
        for branch, above in enumerate(self.above.tolist()):
            wins.append(excess[branch] >= below[branch])
            below[above] += max(excess[branch], below[branch])
        wins[-1] &= whole
        return self.highest(np.array(wins))

    def highest(self, chosen: np.ndarray) -> np.ndarray:
        """Those of the `chosen` branches that are not within another."""
        is_within = self.holders(chosen)[self.above] >= 0
        is_within[-1] = False
        return chosen & ~is_within

    def holders(self, chosen: np.ndarray) -> np.ndarray:
        """For each branch, the lowest `chosen` one that it is in; or -1."""
        found = roots(np.where(chosen, np.arange(len(chosen)), self.above))
        return np.where(chosen[found], found, -1)


def rising_heights(linkage: np.ndarray) -> np.ndarray:
    """The height of each of the 2n - 1 clusters. An inversion is raised to the merge below it."""
    height = np.append(np.zeros(len(linkage) + 1), linkage[:, 2])
    above = parent = parents(linkage, len(linkage))
    while (height[parent] < height).any():
        np.maximum.at(height, above, height.copy())
        above = above[above]
    return height


def _spacing(height: np.ndarray, start: np.ndarray, large: np.ndarray) -> float:
    """The usual height at which a distinct row first merges, and so the width of a pile of copies.

    Rounding piles rows up at even steps. With no width, each pile would be an infinitely dense
    branch. Large piles at uneven distances were not made by rounding, and are not counted.
    """
    is_distinct = (height == 0) & (start > 0) & (start < np.inf)
    first, merges = start[is_distinct], np.sort(height[height > 0])
    ties = np.searchsorted(merges, first * TIED_HEIGHTS) - np.searchsorted(
        merges, first / TIED_HEIGHTS
    )
    first = first[~large[is_distinct] | (ties > 1)]
    return float(np.median(first)) if len(first) >= FEWEST_SPACED else 0.0
