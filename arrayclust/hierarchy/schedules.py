"""Which clusters to search in a round, and which merges are then certain.

Pairs are ordered by height, then by lower and higher rank. Each schedule makes the merges that
taking the first pair in that order, one at a time, would make.

A round's decisions are boolean masks. Counting them (`Clusters.counted`) is its one wait for a GPU.
"""

from abc import ABC, abstractmethod

from arrayclust.backend.arrays import Array, counting, filled, indices, put
from arrayclust.backend.waits import Subset, if_valid, least_places, positions, subset
from arrayclust.hierarchy.clusters import Clusters

# After a lone merge, only the new cluster is searched if more than this many are stale.
FEW_STALE = 3
# Clusters are renumbered when fewer than this share of the numbers are in use.
COMPACT_BELOW = 0.75
RANKS = 2**32
LAST_TIE = 2**63 - 1
# Above any height, since the rows are scaled to about 2**200.
FAR = 1e280


class Schedule(ABC):
    """Keeps each cluster's link to its nearest `neighbour`: the pair's `height`, and its `tie`.

    `tie` is lower rank * RANKS + higher rank, which orders pairs of equal height. A link is `stale`
    until it is searched, and again once a merge affects it. It is then only a lower bound in the
    order of pairs.
    """

    def __init__(self, clusters: Clusters) -> None:
        self.clusters, self.xp = clusters, clusters.xp
        like = clusters.terms.label
        self.remaining: int = like.shape[0]
        self.neighbour, self.tie = indices(self.remaining, like), filled(self.remaining, 0, like)
        self.height = filled(self.remaining, -self.xp.inf, like)
        self.stale = filled(self.remaining, True, like)

    def set_links(self, queries: Array, neighbour: Array, height: Array) -> None:
        xp, rank = self.xp, self.clusters.terms.rank
        own, other = rank[queries], rank[neighbour]
        put(self.tie, queries, xp.minimum(own, other) * RANKS + xp.maximum(own, other))
        put(self.neighbour, queries, neighbour)
        put(self.height, queries, height)
        put(self.stale, queries, False)

    @abstractmethod
    def to_search(self) -> Array:
        """The clusters to search now, in ascending order."""

    @abstractmethod
    def merge_certain(self) -> tuple[Array, Array]:
        """Make the certain merges. Return their ties (a row of each side) and their heights."""


class Pairwise(Schedule):
    """Merges of disjoint pairs. A cluster merged away has height inf, and a new one -inf.

    Searching every stale cluster in every round takes cubic time when one hub is everyone's
    neighbour, so a round's searches are limited in proportion to the merges just made.
    """

    def _most_urgent(self, stale: Subset, budget: int) -> Array:
        """Up to `budget` stale clusters, lowest first. A GPU fills up with the smallest others."""
        if stale.at.shape[0] <= budget:
            return stale.at
        xp, bound = self.xp, self.height[stale.at]
        if stale.valid is not None:
            size = self.clusters.terms.size[stale.at]
            bound = xp.where(stale.valid, bound, bound + FAR * (1 + size))
        return xp.sort(stale.at[least_places(bound, budget)])

    def _first_link(self, height: Array, of: Array = None) -> Array:
        """The one cluster whose link comes first, given the heights of all or `of` some.

        Of the two ends of a pair, one that is not stale is preferred.
        """
        xp = self.xp
        tied, valid = subset(height == height[xp.argmin(height)])
        tied = tied if of is None else of[tied]
        if tied.shape[0] == 1:
            return tied
        order = 2 * self._tie_bound(tied) + xp.astype(self.stale[tied], xp.int64)
        return tied[xp.argmin(if_valid(valid, order, LAST_TIE), keepdims=True)]

    def _tie_bound(self, some: Array) -> Array:
        return self.tie[some]

    def _ends(self, links: Array) -> tuple[Array, Array]:
        """The two clusters of each link: that of lower rank, then the other."""
        rank, other = self.clusters.terms.rank, self.neighbour[links]
        a = self.xp.where(rank[links] < rank[other], links, other)
        return a, links + other - a

    def _join(self, a: Array, b: Array, height: Array, valid: Array | None = None) -> None:
        """Merge each b into its a. The caller marks a, and all that link to a or b, as stale."""
        self.clusters.merge(a, b, height, valid)
        self.newest = a
        put(self.height, a, -self.xp.inf)
        put(self.stale, b, False, valid=valid)
        put(self.height, b, self.xp.inf, valid=valid)
        put(self.neighbour, b, b, valid=valid)

    def _compact_if_sparse(self) -> None:
        if not 1 < self.remaining < COMPACT_BELOW * self.height.shape[0]:
            return
        alive = self.height < self.xp.inf
        keep, number = positions(alive, self.remaining), self.xp.maximum(counting(alive), 0)
        self.clusters.compact(keep)
        # A link to a cluster that was merged away is stale, so any number in range will do for it.
        self.neighbour, self.newest = number[self.neighbour[keep]], number[self.newest]
        self.height, self.tie, self.stale = self.height[keep], self.tie[keep], self.stale[keep]
