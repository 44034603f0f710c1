"""The schedule for complete, average, weighted and Ward linkage."""

from arrayclust.backend.arrays import Array, put
from arrayclust.backend.waits import Subset, if_valid, known_true, positions, subset
from arrayclust.hierarchy.clusters import Clusters
from arrayclust.hierarchy.schedules import FEW_STALE, Pairwise

# A round may search this many stale clusters for each merge of the round before.
SEARCHES_PER_MERGE = 6


class Reciprocal(Pairwise):
    """For reducible linkages, all reciprocal nearest pairs merge at once (Murtagh 1983).

    A round without one extends the chain of nearest neighbours from the first link, which reaches
    a reciprocal pair in O(1) amortised steps.
    """

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.newest, self.stale_count = self.neighbour, self.remaining

    def set_links(self, queries: Array, neighbour: Array, height: Array) -> None:
        super().set_links(queries, neighbour, height)
        self.stale_count -= queries.shape[0]

    def to_search(self) -> Array:
        merges = self.newest.shape[0]
        if merges == 1 and self.stale_count > FEW_STALE:
            return self.newest
        budget = self.clusters.spare_searches + SEARCHES_PER_MERGE * merges
        return self._most_urgent(Subset(positions(self.stale, self.stale_count), None), budget)

    def merge_certain(self) -> tuple[Array, Array]:
        xp, other, own = self.xp, self.neighbour, self.clusters.terms.label
        waits = self.stale[other]
        # A cluster that was merged away is its own neighbour, which `own != other` excludes.
        merging = (other[other] == own) & (own != other) & ~(self.stale | waits)
        links, idle = merging & (own < other), xp.count_nonzero(merging) == 0
        if not known_true(~idle):
            self._extend_chain(waits, idle, links, merging)
        self.stale |= merging | merging[other]
        merges, stale = self.clusters.counted(links, self.stale)
        self.remaining, self.stale_count = self.remaining - merges, stale - merges
        links = self.newest = positions(links, merges)
        tie, height = self.tie[links], self.height[links]
        if merges:
            self._join(*self._ends(links), height)
            self._compact_if_sparse()
        return tie, height

    def _extend_chain(self, waits: Array, idle: Array, links: Array, merging: Array) -> None:
        """If the round is `idle` (has no merge), follow the first link to a stale cluster.

        `waits` marks such links. The two clusters are marked in `links` and `merging` if their
        merge is certain, and otherwise the stale one is searched next. If none is stale, rounding
        has made a cycle of tied links, and the first of them is taken as reciprocal.
        """
        xp, height, tie = self.xp, self.height, self.tie
        among = ~self.stale & (waits if self.stale_count else height < xp.inf)
        at, valid = subset(among)
        if not at.shape[0]:
            return
        link = self._first_link(if_valid(valid, height[at], xp.inf), at)
        tip, found = self.neighbour[link], idle & among[link]
        # The tip's link is a lower bound on its pairs. Unless that comes before this link, the two
        # are reciprocal.
        first = (height[link] < height[tip]) | (
            (height[link] == height[tip]) & (tie[link] <= tie[tip])
        )
        put(height, tip, xp.where(found & ~first, -xp.inf, height[tip]))
        certain = found & first
        for mask, place in ((links, link), (merging, link), (merging, tip)):
            put(mask, place, mask[place] | certain)
