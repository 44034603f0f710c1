"""The schedule for centroid and median linkage."""

from arrayclust.backend.arrays import Array, filled, put
from arrayclust.backend.waits import if_valid, known_true, positions, subset
from arrayclust.hierarchy.clusters import Clusters
from arrayclust.hierarchy.schedules import FEW_STALE, RANKS, Pairwise

# A round makes one merge at most, so this many are counted together.
ROUNDS_PER_COUNT = 256


class ClosestFirst(Pairwise):
    """For centroid and median linkage, where a merge can create a closer pair: one at a time.

    A pair is seen by whichever of the two was searched later, so the first link bounds every pair
    from below and is certain unless stale (Müllner 2011). A round's shapes do not depend on
    whether it is, so many rounds pass before their merges are counted and handed over.
    """

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.uncounted: list[tuple[Array, Array, Array]] = []
        self.merged = filled(1, False, self.height)
        # By rank: whether a cluster was made after all were last searched.
        self.is_recent = filled(self.remaining, False, self.height)
        self._search_all_next()

    def _search_all_next(self) -> None:
        self.newest = positions(self.height < self.xp.inf, self.remaining)
        self.is_recent[...], self.idle_rounds = False, 0

    def _tie_bound(self, some: Array) -> Array:
        """Unless one is recent, a pair is seen by both. So each bound need cover only later ranks.

        Among ties, all link to the earliest, and would otherwise each be searched once it merged.
        """
        xp, tie, rank = self.xp, self.tie[some], self.clusters.terms.rank[some]
        rises = self.stale[some] & ~self.is_recent[rank]
        return xp.where(rises, xp.maximum(tie, rank * RANKS), tie)

    def to_search(self) -> Array:
        if self.newest.shape[0] > 1:
            return self.newest
        if known_true(self.merged) and self.xp.count_nonzero(self.stale) > FEW_STALE:
            return self.newest
        surely_left = self.remaining - len(self.uncounted)
        return self._most_urgent(subset(self.stale), min(self.clusters.spare_searches, surely_left))

    def merge_certain(self) -> tuple[Array, Array]:
        xp, link = self.xp, self._first_link(self.height)
        self.merged, height = ~self.stale[link], self.height[link]
        self.uncounted.append((self.tie[link], height, self.merged))
        # Unless it is merged away, it is searched next.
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
        # By now that costs no more than the idle rounds have.
        if self.idle_rounds > self.remaining:
            self._search_all_next()
        return tie[made], height[made]
