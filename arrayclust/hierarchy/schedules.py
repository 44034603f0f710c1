"""Which clusters to search in a round, and which merges are then certain.

Pairs are ordered by distance, then by lower and higher rank. Each schedule makes the merges that
taking the first pair in that order, one at a time, would make.

A round is decided in masks. Counting them, by `Clusters.counted`, is its only wait for a GPU.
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
# Beyond any gap, as the rows have been scaled.
FAR = 1e280


class Schedule(ABC):
    """Each cluster's link: its `neighbour`, the `height`, and `tie`, their two ranks as one number.

    Where `stale`, the link is only a lower bound in the order of pairs.
    """

    def __init__(self, clusters: Clusters) -> None:
        self.clusters, self.xp = clusters, clusters.xp
        like = clusters.terms.label
        self.remaining: int = like.shape[0]
        self.neighbour, self.tie = indices(self.remaining, like), filled(self.remaining, 0, like)
        self.height = filled(self.remaining, -self.xp.inf, like)
        self.stale = filled(self.remaining, True, like)

    def record(self, queries: Array, neighbour: Array, height: Array) -> None:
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
        """Make the merges that are certain. Return their ties, which name a row on each side, and
        their gaps.
        """


class Pairwise(Schedule):
    """Merges of disjoint pairs. One merged away has an infinite gap, a new one a gap of -inf.

    Searching every stale cluster in every round turns cubic when one hub is everyone's neighbour,
    so searches are rationed by the merges that they bring.
    """

    def _most_urgent(self, stale: Subset, budget: int) -> Array:
        """Those with the least bounds. Where they are padded, small clusters make up the budget."""
        if stale.at.shape[0] <= budget:
            return stale.at
        xp, bound = self.xp, self.height[stale.at]
        if stale.valid is not None:
            size = self.clusters.terms.size[stale.at]
            bound = xp.where(stale.valid, bound, bound + FAR * (1 + size))
        return xp.sort(stale.at[least_places(bound, budget)])

    def _first_link(self, height: Array, of: Array = None) -> Array:
        """The one cluster whose link comes first, given the gaps of all or `of` some.

        Of the two ends of a pair, a fresh one.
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
        """The clusters of lower rank, and the others."""
        rank, other = self.clusters.terms.rank, self.neighbour[links]
        a = self.xp.where(rank[links] < rank[other], links, other)
        return a, links + other - a

    def _join(self, a: Array, b: Array, height: Array, valid: Array | None = None) -> None:
        """Each a must be stale already, as must whoever had it or its b for a neighbour."""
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
        # A neighbour that was merged away is stale, and may become any valid number.
        self.neighbour, self.newest = number[self.neighbour[keep]], number[self.newest]
        self.height, self.tie, self.stale = self.height[keep], self.tie[keep], self.stale[keep]
