"""The schedule for centroid and median linkage."""

import heapq

import numpy as np

from arrayclust.backend.arrays import Array, to_host, together_on_host
from arrayclust.backend.selection import backend_of
from arrayclust.hierarchy.clusters.base import Clusters
from arrayclust.hierarchy.schedules.base import RANKS, Schedule

# Each merge is a round. The loop hears of them after this many, so that the progress bar moves.
MOST_MERGES = 256

# Height, tie, the cluster's rank, its neighbour's, and the number of merges before its search.
# A plain tuple, as one is made and compared several times for each merge.
Link = tuple[float, int, int, int, int]


class ClosestFirst(Schedule):
    """For centroid and median linkage, where a merge can create a closer pair: one at a time.

    Every pair is covered by the link of whichever cluster was searched later. So the first link is
    a lower bound on all pairs, and is the closest pair unless it is stale (Müllner 2011).

    Links are kept in a heap on the host, and name clusters by rank, which outlasts compaction.
    """

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        self.n, self.place = self.remaining, backend_of(clusters.terms.rank).asarray
        self.links: list[Link] = []
        # By rank: the number of merges when a cluster last changed, and whether it still exists.
        self.changed, self.is_alive = [0] * self.n, [True] * self.n
        self._renumber()
        self._search_all_next()

    def _renumber(self) -> None:
        self.rank: list[int] = to_host(self.clusters.terms.rank).tolist()
        self.number = {rank: at for at, rank in enumerate(self.rank)}

    def _search_all_next(self) -> None:
        self.due = [at for at, rank in enumerate(self.rank) if self.is_alive[rank]]
        self.links, self.searched_all, self.refreshes = [], self.n - self.remaining, 0

    def to_search(self) -> Array:
        due, self.due = self.due, []
        if due:
            self.rounds += 1
        return self.place(np.array(due, dtype=np.int64))

    def set_links(self, queries: Array, neighbour: Array, height: Array) -> None:
        found = (field.tolist() for field in together_on_host(queries, neighbour, height))
        for own, other, apart in zip(*found, strict=True):
            self._link(int(own), int(other), apart)

    def _link(self, own: int, other: int, height: float) -> None:
        a, b = self.rank[own], self.rank[other]
        tie = a * RANKS + b if a < b else b * RANKS + a
        heapq.heappush(self.links, (height, tie, a, b, self.n - self.remaining))
        self.searches += 1

    def merge_certain(self) -> tuple[Array, Array]:
        clusters, changed, heights = self.clusters, self.changed, []
        ties: list[int] = []
        while len(ties) < MOST_MERGES and self.remaining > 1 and self.refreshes <= self.remaining:
            height, tie, own, other, searched = self.links[0]
            if changed[own] > searched:
                heapq.heappop(self.links)
            elif changed[other] > searched:
                self._refresh()
            else:
                heapq.heappop(self.links)
                ties.append(tie)
                heights.append(height)
                self.remaining, (a, b) = self.remaining - 1, divmod(tie, RANKS)
                changed[a] = changed[b] = self.n - self.remaining
                self.is_alive[b], a = False, self.number[a]
                self._link(a, *clusters.merge_one(a, self.number[b], height))
        self.rounds += len(ties)
        if 1 < self.remaining < clusters.compact_below * len(self.rank):
            clusters.compact(self.place(np.flatnonzero([self.is_alive[r] for r in self.rank])))
            self._renumber()
        # Searching all clusters tightens the tie bounds of `_refresh`. It takes `remaining`
        # searches and each refresh took at least one, so the work at most doubles.
        if self.refreshes > self.remaining > 1:
            self._search_all_next()
        return np.array(ties, dtype=np.int64), np.array(heights)

    def _refresh(self) -> None:
        """Search the first link's cluster again, and others that are stale and come soon after."""
        links, changed = self.links, self.changed
        stale: list[int] = []
        fresh: list[Link] = []
        while links and max(len(stale), len(fresh) // 8) < self.clusters.spare_searches:
            height, tie, own, other, searched = link = heapq.heappop(links)
            if changed[own] > searched:
                continue
            if changed[other] <= searched:
                fresh.append(link)
                if not stale:
                    break
            elif tie < own * RANKS and changed[own] <= self.searched_all:
                # The other end's link covers the pairs in which this cluster has the higher rank,
                # unless it was made since the last search of all. Without this, tied clusters that
                # all link to the earliest would each be searched again whenever that one merged.
                heapq.heappush(links, (height, own * RANKS, own, other, searched))
            else:
                stale.append(self.number[own])
        for link in fresh:
            heapq.heappush(links, link)
        if stale:
            queries = self.place(np.sort(stale))
            self.set_links(queries, *self.clusters.nearest(queries))
            self.refreshes, self.rounds = self.refreshes + 1, self.rounds + 1
