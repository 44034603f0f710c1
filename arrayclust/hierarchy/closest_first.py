"""The schedule for centroid and median linkage."""

from arrayclust.backend.arrays import Array, filled, put
from arrayclust.backend.waits import if_valid, known_true, positions, subset
from arrayclust.hierarchy.clusters import Clusters
from arrayclust.hierarchy.schedules import FEW_STALE, RANKS, Pairwise

# Counting merges waits for a GPU, so it is done only once in this many rounds.
ROUNDS_PER_COUNT = 256


class ClosestFirst(Pairwise):
    """For centroid and median linkage, where a merge can create a closer pair: one at a time.

    Every pair is covered by the link of whichever cluster was searched later. So the first link is
    a lower bound on all pairs, and is the closest pair unless it is stale (Müllner 2011). If it is
    stale, the round is idle: its merge is masked out. Array shapes are the same either way, so a
    GPU runs many rounds before their merges are counted and returned.
    """

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.uncounted: list[tuple[Array, Array, Array]] = []
        self.merged = filled(1, False, self.height)
        # By rank: whether a cluster was made since the last search of all clusters.
        self.is_recent = filled(self.remaining, False, self.height)
        self._search_all_next()

    def _search_all_next(self) -> None:
        self.newest = positions(self.height < self.xp.inf, self.remaining)
        self.is_recent[...], self.idle_rounds = False, 0

    def _tie_bound(self, some: Array) -> Array:
        """A stale link's `tie`, raised to cover only the pairs in which it has the lower rank.

        That is enough unless the cluster is recent, because the other cluster's link covers the
        rest. Without it, tied clusters that all link to the earliest would each be searched again
        whenever that one merged.
        """
        xp, tie, rank = self.xp, self.tie[some], self.clusters.terms.rank[some]
        rises = self.stale[some] & ~self.is_recent[rank]
        return xp.where(rises, xp.maximum(tie, rank * RANKS), tie)

    def to_search(self) -> Array:
        if self.newest.shape[0] > 1:
            return self.newest
        if known_true(self.merged) and self.xp.count_nonzero(self.stale) > FEW_STALE:
            return self.newest
        fewest_left = self.remaining - len(self.uncounted)
        return self._most_urgent(subset(self.stale), min(self.clusters.spare_searches, fewest_left))

    def merge_certain(self) -> tuple[Array, Array]:
        xp, link = self.xp, self._first_link(self.height)
        self.merged, height = ~self.stale[link], self.height[link]
        self.uncounted.append((self.tie[link], height, self.merged))
        # A height of -inf has this cluster searched next, unless `_join` merges it away.
        put(self.height, link, -xp.inf)
        self.newest = link
        if not known_true(~self.merged):
            valid = None if known_true(self.merged) else self.merged
            a, b = (if_valid(valid, end, link) for end in self._ends(link))
            self.stale |= if_valid(valid, (self.neighbour == a) | (self.neighbour == b), False)
            put(self.stale, a, True)
            put(self.is_recent, self.clusters.terms.rank[a], True, valid=valid)
            self._join(a, b, height, valid)
        if len(self.uncounted) < min(ROUNDS_PER_COUNT, self.remaining - 1):
            return link[:0], height[:0]
        tie, height, merged = map(xp.concat, zip(*self.uncounted, strict=True))
        made = positions(merged, *self.clusters.counted(merged))
        self.idle_rounds += len(self.uncounted) - made.shape[0]
        self.remaining, self.uncounted = self.remaining - made.shape[0], []
        self._compact_if_sparse()
        # Searching all clusters clears `is_recent`, which tightens the tie bounds. It takes
        # `remaining` searches and each idle round took at least one, so the work at most doubles.
        if self.idle_rounds > self.remaining:
            self._search_all_next()
        return tie[made], height[made]
