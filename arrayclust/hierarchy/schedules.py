"""Which clusters to search in a round, and which merges are then certain.

Pairs are ordered by distance, then by lower and higher rank. Each schedule makes the merges that
taking the first pair in that order, one at a time, would make.
"""

from abc import ABC, abstractmethod

from array_api_extra import argpartition

from arrayclust.backend.arrays import (
    Array,
    counting,
    filled,
    indices,
    lexical_order,
    put,
    run_starts,
)
from arrayclust.hierarchy.clusters import Clusters

# Searches that a round may spend on a guess: a few, and a few more for each recent merge.
SPARE_SEARCHES = 16
SEARCHES_PER_MERGE = 6
# Clusters are renumbered when fewer than this share of the numbers are in use.
COMPACT_BELOW = 0.75


class Schedule(ABC):
    """Each cluster's `neighbour` and its `gap`. Where `stale`, the gap is only a lower bound."""

    def __init__(self, clusters: Clusters) -> None:
        self.clusters, self.xp = clusters, clusters.xp
        like = clusters.gauge.label
        self.remaining: int = like.shape[0]
        self.neighbour = indices(self.remaining, like)
        self.gap = filled(self.remaining, -self.xp.inf, like)
        self.stale = filled(self.remaining, True, like)

    def record(self, queries: Array, neighbour: Array, gap: Array) -> None:
        put(self.neighbour, queries, neighbour)
        put(self.gap, queries, gap)
        put(self.stale, queries, False)

    def _ranks(self, links: Array) -> tuple[Array, Array]:
        """The lower and the higher rank of each cluster and its neighbour."""
        rank = self.clusters.gauge.rank
        own, other = rank[links], rank[self.neighbour[links]]
        return self.xp.minimum(own, other), self.xp.maximum(own, other)

    def _tie_order(self, links: Array) -> Array:
        lower, higher = self._ranks(links)
        return lower * 2**32 + higher

    @abstractmethod
    def to_search(self) -> Array:
        """The clusters to search now, in ascending order."""

    @abstractmethod
    def merge_certain(self) -> tuple[Array, Array, Array]:
        """Make the merges that are certain. Return a row from each side, and the gaps."""


class _Pairwise(Schedule):
    """Merges of disjoint pairs. One merged away has an infinite gap, a new one a gap of -inf."""

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.budget = self.remaining

    def _lowest_stale(self) -> Array:
        xp = self.xp
        stale = xp.nonzero(self.stale)[0]
        if stale.shape[0] <= self.budget:
            return stale
        return xp.sort(stale[argpartition(self.gap[stale], self.budget, xp=xp)[: self.budget]])

    def _first_link(self, gap: Array) -> Array:
        """The cluster whose link to its neighbour comes first, as an array of one."""
        xp = self.xp
        tied = xp.nonzero(gap == xp.min(gap))[0]
        if tied.shape[0] == 1:
            return tied
        return tied[xp.argmin(self._tie_order(tied), keepdims=True)]

    def _merge(self, links: Array) -> tuple[Array, Array, Array]:
        xp, other, gap = self.xp, self.neighbour[links], self.gap[links]
        lower = self.clusters.gauge.rank[links] < self.clusters.gauge.rank[other]
        a, b = xp.where(lower, links, other), xp.where(lower, other, links)
        merged = *self._ranks(links), gap
        self.remaining -= a.shape[0]
        self.budget = SPARE_SEARCHES + SEARCHES_PER_MERGE * a.shape[0]
        if not a.shape[0]:
            return merged
        self.clusters.merge(a, b, gap)
        touched = xp.zeros_like(self.stale)
        put(touched, xp.concat([a, b]), True)
        self.stale |= touched[self.neighbour]
        put(self.stale, a, True)
        put(self.gap, a, -xp.inf)
        put(self.stale, b, False)
        put(self.gap, b, xp.inf)
        put(self.neighbour, b, b)
        if 1 < self.remaining < COMPACT_BELOW * self.gap.shape[0]:
            self._compact()
        return merged

    def _compact(self) -> None:
        alive = self.gap < self.xp.inf
        keep = self.xp.nonzero(alive)[0]
        self.clusters.compact(keep)
        # A neighbour that was merged away is stale, and may become any valid number.
        self.neighbour = self.xp.maximum(counting(alive), 0)[self.neighbour[keep]]
        self.gap, self.stale = self.gap[keep], self.stale[keep]


class Reciprocal(_Pairwise):
    """For reducible linkages, all reciprocal nearest pairs merge at once (Murtagh 1983).

    Searching every stale cluster in every round turns cubic when one hub is everyone's neighbour.
    So searches are rationed by the merges they bring, and one always extends the chain of nearest
    neighbours from the closest link, which reaches a reciprocal pair in O(1) amortised steps.
    """

    def to_search(self) -> Array:
        xp = self.xp
        if xp.count_nonzero(self.stale) > self.budget:
            waiting = self.stale[self.neighbour] & ~self.stale
            if xp.any(waiting):
                tip = self.neighbour[self._first_link(xp.where(waiting, self.gap, xp.inf))]
                put(self.gap, tip, -xp.inf)
        return self._lowest_stale()

    def merge_certain(self) -> tuple[Array, Array, Array]:
        xp, neighbour = self.xp, self.neighbour
        own = indices(neighbour.shape[0], neighbour)
        links = xp.nonzero((neighbour[neighbour] == own) & (own < neighbour))[0]
        links = links[~(self.stale[links] | self.stale[neighbour[links]])]
        if not links.shape[0] and not xp.any(self.stale):
            # Sums taken in different orders can close a ring of ties. Its first link is as good
            # as reciprocal.
            links = self._first_link(self.gap)
        return self._merge(links)


class ClosestFirst(_Pairwise):
    """For centroid and median linkage, where a merge can create a closer pair: one at a time.

    A pair is seen by whichever of the two was searched later, so the least gap bounds every pair
    from below and is certain unless stale (Müllner 2011).
    """

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        # By rank, since numbers change: where each cluster's last link stood among ties.
        self.tie_bound = self.xp.zeros_like(self.neighbour)

    def record(self, queries: Array, neighbour: Array, gap: Array) -> None:
        super().record(queries, neighbour, gap)
        put(self.tie_bound, self.clusters.gauge.rank[queries], self._tie_order(queries))

    def to_search(self) -> Array:
        return self._lowest_stale()

    def merge_certain(self) -> tuple[Array, Array, Array]:
        xp = self.xp
        tied = xp.nonzero(self.gap == xp.min(self.gap))[0]
        if tied.shape[0] > 1:
            order = self.tie_bound[self.clusters.gauge.rank[tied]]
            tied = tied[order == xp.min(order)]
        link = tied[~self.stale[tied]]
        if not link.shape[0]:
            put(self.gap, tied, -xp.inf)
        return self._merge(link[: min(link.shape[0], 1)])


class Spanning(Schedule):
    """For single linkage, each cluster takes its shortest link out (Borůvka 1926).

    Queries are rows. The largest cluster sits each round out: the others' links are enough.
    """

    def _shortest_links(self, rows: Array) -> Array:
        """Among `rows`, the one with the first link for each cluster, by label."""
        label = self.clusters.gauge.label[rows]
        order = lexical_order(label, self.gap[rows], self._tie_order(rows))
        return rows[order[run_starts(label[order])]]

    def to_search(self) -> Array:
        xp, label = self.xp, self.clusters.gauge.label
        labels, counts = xp.unique_counts(label)
        self.taking_part = label != xp.max(xp.where(counts == xp.max(counts), labels, -1))
        links = self._shortest_links(xp.nonzero(self.taking_part & ~self.stale)[0])
        known = xp.full_like(self.gap, xp.inf)
        put(known, label[links], self.gap[links])
        return xp.nonzero(self.taking_part & self.stale & (self.gap <= known[label]))[0]

    def merge_certain(self) -> tuple[Array, Array, Array]:
        xp, label = self.xp, self.clusters.gauge.label
        links = self._shortest_links(xp.nonzero(self.taking_part & ~self.stale)[0])
        source, target = label[links], label[self.neighbour[links]]
        # A link is followed only towards an earlier one. That takes a mutual link once, and lets no
        # ring form where rounding makes a distance differ by direction.
        place = xp.full_like(label, -1)
        order = lexical_order(self.gap[links], self._tie_order(links))
        put(place, source[order], indices(order.shape[0], order))
        once = place[target] < place[source]
        links = links[once]
        self.clusters.merge(target[once], source[once], self.gap[links])
        self.stale |= label[self.neighbour] == label
        self.remaining -= links.shape[0]
        return *self._ranks(links), self.gap[links]
