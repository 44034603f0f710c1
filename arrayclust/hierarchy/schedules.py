"""Which clusters to search in a round, and which merges are then certain.

Pairs are ordered by distance, then by lower and higher rank. Each schedule makes the merges that
taking the first pair in that order, one at a time, would make.

A round is decided in masks. Counting them, by `Clusters.counted`, is its only wait for a GPU.
"""

from abc import ABC, abstractmethod

from arrayclust.backend.arrays import Array, counting, filled, indices, put, run_starts, scatter_min
from arrayclust.backend.waits import Subset, if_real, least_places, positions, subset, surely
from arrayclust.hierarchy.clusters import Clusters

# Searches that a round may spend on a guess, for each recent merge.
SEARCHES_PER_MERGE = 6
# After a lone merge, only the new cluster is searched if more than this many are stale.
FEW_STALE = 3
# Clusters are renumbered when fewer than this share of the numbers are in use.
COMPACT_BELOW = 0.75
# Where a round makes one merge at most, this many are counted together.
ROUNDS_PER_COUNT = 256
RANKS = 2**32
LAST_TIE = 2**63 - 1
# Beyond any gap, as the rows have been scaled.
FAR = 1e280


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

    def _most_urgent(self, stale: Subset, budget: int) -> Array:
        """Those with the least bounds. Where they are padded, small clusters make up the budget."""
        if stale.at.shape[0] <= budget:
            return stale.at
        xp, bound = self.xp, self.gap[stale.at]
        if stale.real is not None:
            size = self.clusters.gauge.size[stale.at]
            bound = xp.where(stale.real, bound, bound + FAR * (1 + size))
        return xp.sort(stale.at[least_places(bound, budget)])

    def _first_link(self, gap: Array, of: Array = None) -> Array:
        """The one cluster whose link comes first, given the gaps of all or `of` some.

        Of the two ends of a pair, a fresh one.
        """
        xp = self.xp
        tied, real = subset(gap == gap[xp.argmin(gap)])
        tied = tied if of is None else of[tied]
        if tied.shape[0] == 1:
            return tied
        order = 2 * self.tie[tied] + xp.astype(self.stale[tied], xp.int64)
        return tied[xp.argmin(if_real(real, order, LAST_TIE), keepdims=True)]

    def _ends(self, links: Array) -> tuple[Array, Array]:
        """The clusters of lower rank, and the others."""
        rank, other = self.clusters.gauge.rank, self.neighbour[links]
        a = self.xp.where(rank[links] < rank[other], links, other)
        return a, links + other - a

    def _join(self, a: Array, b: Array, gap: Array, real: Array | None = None) -> None:
        """Each a must be stale already, as must whoever had it or its b for a neighbour."""
        self.clusters.merge(a, b, gap, real)
        self.newest = a
        put(self.gap, a, -self.xp.inf)
        put(self.stale, b, False, only=real)
        put(self.gap, b, self.xp.inf, only=real)
        put(self.neighbour, b, b, only=real)

    def _compact_if_sparse(self) -> None:
        if not 1 < self.remaining < COMPACT_BELOW * self.gap.shape[0]:
            return
        alive = self.gap < self.xp.inf
        keep, number = positions(alive, self.remaining), self.xp.maximum(counting(alive), 0)
        self.clusters.compact(keep)
        # A neighbour that was merged away is stale, and may become any valid number.
        self.neighbour, self.newest = number[self.neighbour[keep]], number[self.newest]
        self.gap, self.tie, self.stale = self.gap[keep], self.tie[keep], self.stale[keep]


class Reciprocal(_Pairwise):
    """For reducible linkages, all reciprocal nearest pairs merge at once (Murtagh 1983).

    A round without one extends the chain of nearest neighbours from the first link, which reaches
    a reciprocal pair in O(1) amortised steps.
    """

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.newest, self.stale_count = self.neighbour, self.remaining

    def record(self, queries: Array, neighbour: Array, gap: Array) -> None:
        super().record(queries, neighbour, gap)
        self.stale_count -= queries.shape[0]

    def to_search(self) -> Array:
        merges = self.newest.shape[0]
        if merges == 1 and self.stale_count > FEW_STALE:
            return self.newest
        budget = self.clusters.spare_searches + SEARCHES_PER_MERGE * merges
        return self._most_urgent(Subset(positions(self.stale, self.stale_count), None), budget)

    def merge_certain(self) -> tuple[Array, Array]:
        xp, other, own = self.xp, self.neighbour, self.clusters.gauge.label
        waits = self.stale[other]
        # One merged away is its own neighbour.
        merging = (other[other] == own) & (own != other) & ~(self.stale | waits)
        links, idle = merging & (own < other), xp.count_nonzero(merging) == 0
        if not surely(~idle):
            self._extend_chain(waits, idle, links, merging)
        self.stale |= merging | merging[other]
        merges, stale = self.clusters.counted(links, self.stale)
        self.remaining, self.stale_count = self.remaining - merges, stale - merges
        links = self.newest = positions(links, merges)
        tie, gap = self.tie[links], self.gap[links]
        if merges:
            self._join(*self._ends(links), gap)
            self._compact_if_sparse()
        return tie, gap

    def _extend_chain(self, waits: Array, idle: Array, links: Array, merging: Array) -> None:
        """If `idle`, take the first link that `waits` for a stale cluster. Mark the two for merging
        if that is certain, and otherwise have the stale one searched next.

        With none stale, sums taken in different orders have closed a ring of ties, whose first
        link is as good as reciprocal.
        """
        xp, gap, tie = self.xp, self.gap, self.tie
        among = ~self.stale & (waits if self.stale_count else gap < xp.inf)
        at, real = subset(among)
        if not at.shape[0]:
            return
        link = self._first_link(if_real(real, gap[at], xp.inf), at)
        tip, found = self.neighbour[link], idle & among[link]
        # If the neighbour's bound does not come before the link, nothing nearer to it can.
        first = (gap[link] < gap[tip]) | ((gap[link] == gap[tip]) & (tie[link] <= tie[tip]))
        put(gap, tip, xp.where(found & ~first, -xp.inf, gap[tip]))
        certain = found & first
        for mask, place in ((links, link), (merging, link), (merging, tip)):
            put(mask, place, mask[place] | certain)


class ClosestFirst(_Pairwise):
    """For centroid and median linkage, where a merge can create a closer pair: one at a time.

    A pair is seen by whichever of the two was searched later, so the first link bounds every pair
    from below and is certain unless stale (Müllner 2011). A round's shapes do not depend on
    whether it is, so many rounds pass before their merges are counted and handed over.
    """

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.newest, self.merged = self.neighbour + 0, filled(1, False, self.gap)
        self.uncounted: list[tuple[Array, Array, Array]] = []

    def to_search(self) -> Array:
        if self.newest.shape[0] > 1:
            return self.newest
        if surely(self.merged) and self.xp.count_nonzero(self.stale) > FEW_STALE:
            return self.newest
        surely_left = self.remaining - len(self.uncounted)
        return self._most_urgent(subset(self.stale), min(self.clusters.spare_searches, surely_left))

    def merge_certain(self) -> tuple[Array, Array]:
        xp, link = self.xp, self._first_link(self.gap)
        self.merged, gap = ~self.stale[link], self.gap[link]
        self.uncounted.append((self.tie[link], gap, self.merged))
        # Unless it is merged away, it is searched next.
        put(self.gap, link, -xp.inf)
        self.newest = link
        if not surely(~self.merged):
            real = None if surely(self.merged) else self.merged
            a, b = (if_real(real, end, link) for end in self._ends(link))
            self.stale |= if_real(real, (self.neighbour == a) | (self.neighbour == b), False)
            put(self.stale, a, True)
            self._join(a, b, gap, real)
        if len(self.uncounted) < min(ROUNDS_PER_COUNT, self.remaining - 1):
            return link[:0], gap[:0]
        tie, gap, merged = map(xp.concat, zip(*self.uncounted, strict=True))
        made = positions(merged, *self.clusters.counted(merged))
        self.remaining, self.uncounted = self.remaining - made.shape[0], []
        self._compact_if_sparse()
        return tie[made], gap[made]


class Spanning(Schedule):
    """For single linkage, each cluster takes its shortest link out (Borůvka 1926).

    Queries are rows. The largest cluster sits each round out: the others' links are enough.
    """

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.taking_part, self.queries = ~self.xp.zeros_like(self.stale), self.neighbour + 0

    def to_search(self) -> Array:
        return self.queries

    def merge_certain(self) -> tuple[Array, Array]:
        xp, label, n = self.xp, self.clusters.gauge.label, self.gap.shape[0]
        links, real = self._shortest_links()
        source, target = label[links], label[self.neighbour[links]]
        # A link is followed only towards an earlier one. That takes a mutual link once, and lets no
        # ring form where rounding makes a distance differ by direction.
        chosen = filled(n + 1, -1, label)
        put(chosen, if_real(real, source, n), links)
        theirs = xp.maximum(chosen[target], 0)
        earlier = target < source
        for key in (self.tie, self.gap):
            earlier = (key[theirs] < key[links]) | ((key[theirs] == key[links]) & earlier)
        follow = if_real(real, earlier | (chosen[target] < 0), False)
        at, real = subset(follow)
        self.clusters.merge(target[at], source[at], self.gap[links[at]], real)
        self.stale |= label[self.neighbour] == label
        due = self._due()
        merges, queries = self.clusters.counted(follow, due)
        self.remaining -= merges
        links, self.queries = links[positions(follow, merges)], positions(due, queries)
        return self.tie[links], self.gap[links]

    def _least(self, rows: Subset, values: Array) -> Array:
        """By label, the least of the values of these rows."""
        label, values = self.clusters.gauge.label, if_real(rows.real, values, self.xp.inf)
        return scatter_min(label.shape[0], label[rows.at], values)

    def _shortest_links(self) -> Subset:
        """For each cluster that takes part, the row whose link comes first."""
        xp, label = self.xp, self.clusters.gauge.label
        rows = subset(self.taking_part & ~self.stale)
        for key in (
            lambda at: self.gap[at],
            lambda at: xp.astype(self.tie[at] // RANKS, xp.float64),
            lambda at: xp.astype(self.tie[at] % RANKS, xp.float64),
        ):
            values = key(rows.at)
            is_least = values == self._least(rows, values)[label[rows.at]]
            at, real = subset(if_real(rows.real, is_least, False))
            rows = Subset(rows.at[at], real)
        return rows

    def _due(self) -> Array:
        """Choose who takes part next, and mark the rows whose bounds undercut the known links."""
        xp, label = self.xp, self.clusters.gauge.label
        ordered = xp.sort(label, stable=False)
        starts = subset(run_starts(ordered)).at
        counts = xp.searchsorted(ordered, ordered[starts], side="right") - starts
        self.taking_part = label != xp.max(xp.where(counts == xp.max(counts), ordered[starts], -1))
        fresh = subset(self.taking_part & ~self.stale)
        known = self._least(fresh, self.gap[fresh.at])
        return self.taking_part & self.stale & (self.gap <= known[label])
