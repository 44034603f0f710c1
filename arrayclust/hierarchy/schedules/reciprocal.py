"""The schedule for complete, average, weighted and Ward linkage."""

import operator

from array_api_compat import is_cupy_array

from arrayclust.backend.arrays import Array, count_true, counting, least_places, positions, put
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.transfers import fetched, relayed
from arrayclust.hierarchy.clusters.base import Clusters
from arrayclust.hierarchy.engine import plan
from arrayclust.hierarchy.schedules.base import Batched

# A round may search this many stale clusters for each merge of the round before.
SEARCHES_PER_MERGE = 6
# After a lone merge, only the new cluster is searched if more than this many are stale.
FEW_STALE = 3


class Reciprocal(Batched):
    """For reducible linkages, all reciprocal nearest pairs merge at once (Murtagh 1983).

    A round without one extends the chain of nearest neighbours from the first link, which reaches
    a reciprocal pair in O(1) amortised steps. Searching every stale cluster in every round would
    take cubic time when one hub is everyone's neighbour, so a round's searches are limited in
    proportion to the merges just made.

    A cluster that was merged away has height inf, and a new one -inf.
    """

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.newest, self.stale_count = self.neighbour, self.remaining
        self._follow_clusters()

    def _follow_clusters(self) -> None:
        """Take their present numbers; and move to the host once they are few, or are there."""
        clusters = self.clusters
        self.label, self.rank = clusters.terms.label, clusters.terms.rank
        if clusters.is_on_gpu and self.label.shape[0] > plan.MOST_HOST_CLUSTERS:
            return
        if clusters.is_on_gpu or is_cupy_array(self.height):
            for name in ("label", "rank", "neighbour", "height", "tie", "stale", "newest"):
                setattr(self, name, fetched(getattr(self, name)))
            self.xp = array_namespace(self.height)
        self.call = relayed if clusters.is_on_gpu else operator.call

    def set_links(self, queries: Array, neighbour: Array, height: Array) -> None:
        super().set_links(queries, neighbour, height)
        self.stale_count -= queries.shape[0]

    def to_search(self) -> Array:
        merges, self.rounds = self.newest.shape[0], self.rounds + 1
        if merges == 1 and self.stale_count > FEW_STALE:
            return self.newest
        budget = self.clusters.spare_searches + SEARCHES_PER_MERGE * merges
        return self._most_urgent(budget)

    def merge_certain(self) -> tuple[Array, Array]:
        other, own = self.neighbour, self.label
        waits = self.stale[other]
        # A cluster that was merged away is its own neighbour, which `own != other` excludes.
        merging = (other[other] == own) & (own != other) & ~(self.stale | waits)
        if not (links := positions(merging & (own < other))).shape[0]:
            links = self._extend_chain(waits)
            put(merging, links, True)
            put(merging, other[links], True)
        self.stale |= merging | merging[other]
        self.newest, merges = links, links.shape[0]
        self.remaining -= merges
        self.stale_count = count_true(self.stale) - merges
        tie, height = self.tie[links], self.height[links]
        if merges:
            self._join(*self._ends(links), height)
            self._compact_if_sparse()
        return tie, height

    def _extend_chain(self, waits: Array) -> Array:
        """Follow the first link to a stale cluster, and return the link if its merge is certain.

        `waits` marks such links. If the merge is not certain, the stale cluster is searched next.
        If none is stale, rounding has made a cycle of tied links, and the first of them is taken as
        reciprocal.
        """
        xp, height, tie = self.xp, self.height, self.tie
        links = positions(~self.stale & (waits if self.stale_count else height < xp.inf))
        if not links.shape[0]:
            return links
        heights = height[links]
        tied = links[heights == xp.min(heights)]
        link = tied[xp.argmin(tie[tied], keepdims=True)]
        tip = self.neighbour[link]
        # The tip's link is a lower bound on its pairs. Unless that comes before this link, the two
        # are reciprocal.
        own, theirs = height[link], height[tip]
        if ((own < theirs) | ((own == theirs) & (tie[link] <= tie[tip])))[0]:
            return link
        put(height, tip, -xp.inf)
        return link[:0]

    def _most_urgent(self, budget: int) -> Array:
        """Up to `budget` stale clusters, those with the lowest bounds."""
        stale = positions(self.stale)
        if self.stale_count <= budget:
            return stale
        return self.xp.sort(stale[least_places(self.height[stale], budget)])

    def _ends(self, links: Array) -> tuple[Array, Array]:
        """The two clusters of each link: that of lower rank, then the other."""
        rank, other = self.rank, self.neighbour[links]
        a = self.xp.where(rank[links] < rank[other], links, other)
        return a, links + other - a

    def _join(self, a: Array, b: Array, height: Array) -> None:
        """Merge each b into its a. The caller marks a, and all that link to a or b, as stale."""
        self.call(self.clusters.merge, a, b, height)
        self.newest = a
        put(self.height, a, -self.xp.inf)
        put(self.stale, b, False)
        put(self.height, b, self.xp.inf)
        put(self.neighbour, b, b)

    def _compact_if_sparse(self) -> None:
        if not 1 < self.remaining < self.clusters.compact_below * self.height.shape[0]:
            return
        alive = self.height < self.xp.inf
        keep, number = positions(alive), self.xp.maximum(counting(alive), 0)
        self.call(self.clusters.compact, keep)
        # A link to a cluster that was merged away is stale, so any number in range will do for it.
        self.neighbour, self.newest = number[self.neighbour[keep]], number[self.newest]
        self.height, self.tie, self.stale = self.height[keep], self.tie[keep], self.stale[keep]
        if self.clusters.is_on_gpu:
            self.clusters.leave_gpu_if_small()
        self._follow_clusters()
