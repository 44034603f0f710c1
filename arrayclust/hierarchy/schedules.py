"""Which clusters to search in a round, and which merges are then certain.

Pairs are ordered by distance, then by lower and higher rank. Each schedule makes the merges that
taking the first pair in that order, one at a time, would make.
"""

from abc import ABC, abstractmethod

from array_api_extra import argpartition

from arrayclust.backend.arrays import Array, counting, filled, indices, put, scatter_min
from arrayclust.hierarchy.clusters import Clusters

# Searches that a round may spend on a guess, for each recent merge.
SEARCHES_PER_MERGE = 6
# After a lone merge, only the new cluster is searched if more than this many are stale.
FEW_STALE = 3
# Clusters are renumbered when fewer than this share of the numbers are in use.
COMPACT_BELOW = 0.75
RANKS = 2**32


class Schedule(ABC):
    """Each cluster's link: its `neighbour`, the `gap`, and `tie`, their two ranks as one number.

    Where `stale`, the link is only a lower bound in the order of pairs.
    """

    def __init__(self, clusters: Clusters) -> None:
        self.clusters, self.xp = clusters, clusters.xp
        like = clusters.gauge.label
        self.remaining: int = like.shape[0]
        self.neighbour, self.tie = indices(self.remaining, like), filled(self.remaining, 0, like)
        self.gap = filled(self.remaining, -self.xp.inf, like)
        self.stale = filled(self.remaining, True, like)

    def record(self, queries: Array, neighbour: Array, gap: Array) -> None:
        xp, rank = self.xp, self.clusters.gauge.rank
        own, other = rank[queries], rank[neighbour]
        put(self.tie, queries, xp.minimum(own, other) * RANKS + xp.maximum(own, other))
        put(self.neighbour, queries, neighbour)
        put(self.gap, queries, gap)
        put(self.stale, queries, False)

    @abstractmethod
    def to_search(self) -> Array:
        """The clusters to search now, in ascending order."""

    @abstractmethod
    def merge_certain(self) -> tuple[Array, Array]:
        """Make the merges that are certain. Return their ties, which name a row on each side, and
        their gaps."""


class _Pairwise(Schedule):
    """Merges of disjoint pairs. One merged away has an infinite gap, a new one a gap of -inf.

    Searching every stale cluster in every round turns cubic when one hub is everyone's neighbour,
    so searches are rationed by the merges that they bring.
    """

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.newest = self.neighbour

    def to_search(self) -> Array:
        xp, merges = self.xp, self.newest.shape[0]
        if merges == 1 and xp.count_nonzero(self.stale) > FEW_STALE:
            return self.newest
        stale, budget = (
            xp.nonzero(self.stale)[0],
            self.clusters.spare_searches + SEARCHES_PER_MERGE * merges,
        )
        if stale.shape[0] <= budget:
            return stale
        return xp.sort(stale[argpartition(self.gap[stale], budget, xp=xp)[:budget]])

    def _first_links(self, among: Array) -> Array:
        """Those of `among` whose link comes first; more than one only if they name one pair."""
        gap = self.gap[among]
        return self._first_of_tied(among[gap == gap[self.xp.argmin(gap)]])

    def _first_of_tied(self, tied: Array) -> Array:
        if tied.shape[0] == 1:
            return tied
        tie = self.tie[tied]
        return tied[tie == tie[self.xp.argmin(tie)]]

    def _merge(self, links: Array) -> tuple[Array, Array]:
        xp, other, tie, gap = self.xp, self.neighbour[links], self.tie[links], self.gap[links]
        lower = self.clusters.gauge.rank[links] == tie // RANKS
        a = self.newest = xp.where(lower, links, other)
        if not a.shape[0]:
            return tie, gap
        b = links + other - a
        self.remaining -= a.shape[0]
        self.clusters.merge(a, b, gap)
        if a.shape[0] == 1:
            self.stale |= (self.neighbour == a) | (self.neighbour == b)
        else:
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
        return tie, gap

    def _compact(self) -> None:
        alive = self.gap < self.xp.inf
        keep, number = self.xp.nonzero(alive)[0], self.xp.maximum(counting(alive), 0)
        self.clusters.compact(keep)
        # A neighbour that was merged away is stale, and may become any valid number.
        self.neighbour, self.newest = number[self.neighbour[keep]], number[self.newest]
        self.gap, self.tie, self.stale = self.gap[keep], self.tie[keep], self.stale[keep]


class Reciprocal(_Pairwise):
    """For reducible linkages, all reciprocal nearest pairs merge at once (Murtagh 1983).

    A round without one extends the chain of nearest neighbours from the first link, which reaches
    a reciprocal pair in O(1) amortised steps.
    """

    def merge_certain(self) -> tuple[Array, Array]:
        xp = self.xp
        fresh = xp.nonzero(~self.stale & (self.gap < xp.inf))[0]
        other = self.neighbour[fresh]
        waits = self.stale[other]
        links = fresh[(self.neighbour[other] == fresh) & (fresh < other) & ~waits]
        if links.shape[0]:
            return self._merge(links)
        if (waiting := fresh[waits]).shape[0]:
            link = self._first_links(waiting)[:1]
            tip = self.neighbour[link]
            # If the neighbour's bound does not come before the link, nothing nearer to it can.
            if xp.any(self._first_links(xp.concat([link, tip])) == link):
                return self._merge(link)
            put(self.gap, tip, -xp.inf)
        elif not xp.any(self.stale):
            # Sums taken in different orders can close a ring of ties. Its first link is as good
            # as reciprocal.
            links = self._first_links(fresh)[:1]
        return self._merge(links)


class ClosestFirst(_Pairwise):
    """For centroid and median linkage, where a merge can create a closer pair: one at a time.

    A pair is seen by whichever of the two was searched later, so the first link bounds every pair
    from below and is certain unless stale (Müllner 2011).
    """

    def merge_certain(self) -> tuple[Array, Array]:
        first = self.xp.nonzero(self.gap == self.gap[self.xp.argmin(self.gap)])[0]
        first = self._first_of_tied(first)
        link = first[~self.stale[first]]
        if not link.shape[0]:
            put(self.gap, first, -self.xp.inf)
        return self._merge(link[: min(link.shape[0], 1)])


class Spanning(Schedule):
    """For single linkage, each cluster takes its shortest link out (Borůvka 1926).

    Queries are rows. The largest cluster sits each round out: the others' links are enough.
    """

    def _first_of_each(self, rows: Array, values: Array) -> tuple[Array, Array]:
        """Those of `rows` with the least of the values in their cluster; and that, by label."""
        label = self.clusters.gauge.label[rows]
        least = scatter_min(self.gap.shape[0], label, values)
        return rows[values == least[label]], least

    def to_search(self) -> Array:
        xp, label = self.xp, self.clusters.gauge.label
        labels, counts = xp.unique_counts(label)
        self.taking_part = label != xp.max(xp.where(counts == xp.max(counts), labels, -1))
        fresh = xp.nonzero(self.taking_part & ~self.stale)[0]
        known = self._first_of_each(fresh, self.gap[fresh])[1]
        return xp.nonzero(self.taking_part & self.stale & (self.gap <= known[label]))[0]

    def merge_certain(self) -> tuple[Array, Array]:
        xp, label = self.xp, self.clusters.gauge.label
        links = xp.nonzero(self.taking_part & ~self.stale)[0]
        links = self._first_of_each(links, self.gap[links])[0]
        for rank in (lambda tie: tie // RANKS, lambda tie: tie % RANKS):
            links = self._first_of_each(links, xp.astype(rank(self.tie[links]), xp.float64))[0]
        source, target = label[links], label[self.neighbour[links]]
        # A link is followed only towards an earlier one. That takes a mutual link once, and lets no
        # ring form where rounding makes a distance differ by direction.
        chosen = xp.full_like(label, -1)
        put(chosen, source, links)
        theirs = xp.maximum(chosen[target], 0)
        earlier = target < source
        for key in (self.tie, self.gap):
            earlier = (key[theirs] < key[links]) | ((key[theirs] == key[links]) & earlier)
        follow = xp.nonzero(earlier | (chosen[target] < 0))[0]
        links = links[follow]
        self.clusters.merge(target[follow], source[follow], self.gap[links])
        self.stale |= label[self.neighbour] == label
        self.remaining -= links.shape[0]
        return self.tie[links], self.gap[links]
