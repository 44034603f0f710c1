"""The schedule for Ward's method in a graph."""

import numpy as np

from arrayclust.hierarchy.clusters.regions import Regions
from arrayclust.hierarchy.graph.turns import Turns
from arrayclust.hierarchy.schedules.base import RANKS, Schedule

# A round looks at about this many of the earliest links.
FRONT_LINKS = 8000
# A merge waits while there are this many unsettled merges in a chain below it. That bounds what a
# search visits, what is undone at once, and the memory of the lists.
MOST_UNSETTLED = 6


class Tentative(Schedule):
    """Merges pairs ahead of their time, and undoes those that an earlier merge turns out to spoil.

    In a graph Ward's method is not reducible: a merged cluster may be nearer to a neighbour than
    the part that touched it was. That can start a run of merges of any length, so no reciprocal
    pair is safe. Yet few are spoilt. So every link that is first at both its ends is merged, in
    place of any later merge of those ends (as in Jefferson 1985).

    Each open pair comes no earlier than the link of one of its ends. So the merges before the first
    link are those that one pair at a time would make, and are settled. A round looks only at the
    `front`: the links whose `bound` is within the `horizon`.
    """

    clusters: Regions

    def __init__(self, clusters: Regions) -> None:
        super().__init__(clusters)
        n = self.remaining
        self.neighbour, self.links = np.arange(2 * n), Turns.at(np.inf, 2 * n)
        # The height of each link's level; -inf before a search, and inf for no link.
        self.bound = np.repeat([-np.inf, np.inf], n)
        # The last round in which each cluster was searched, and in which it merged or was freed.
        self.searched, self.changed = np.zeros(2 * n, np.int64), np.zeros(2 * n, np.int64)
        self.unsettled, self.is_unsettled = np.arange(0), np.zeros(2 * n, bool)
        self.front, self.horizon = np.arange(0), -np.inf

    def to_search(self) -> np.ndarray:
        self.rounds += 1
        front = np.flatnonzero(self.bound <= self.horizon)
        if self.rounds > 1 and len(front) + len(self.unsettled) < FRONT_LINKS // 2:
            bounds = self.bound[self.bound < np.inf]
            if bounds.size:
                last = min(FRONT_LINKS, len(bounds)) - 1
                self.horizon = max(self.horizon, np.partition(bounds, last)[last])
            front = np.flatnonzero(self.bound <= self.horizon)
        self.front = front
        changed = np.maximum(self.changed[front], self.changed[self.neighbour[front]])
        stale = front[changed >= self.searched[front]]
        # To the merge loop, a round that neither searches nor settles anything is a fault.
        return stale if stale.size else front[:1]

    def set_links(self, queries: np.ndarray, neighbour: np.ndarray, height: np.ndarray) -> None:
        self.links.put(queries, when := self.clusters.turns(queries, neighbour, height))
        self.neighbour[queries], self.bound[queries] = neighbour, when.level.real
        self.searched[queries] = self.rounds
        self.searches += len(queries)

    def merge_certain(self) -> tuple[np.ndarray, np.ndarray]:
        front = self.front[self.bound[self.front] <= self.horizon]
        ends = np.column_stack([front, self.neighbour[front]])
        wins = self.links.take(np.repeat(front, 2)).firsts(ends.ravel(), len(self.bound))
        links = front[np.bincount(wins // 2, minlength=len(front)) == 2]
        settled = self._settle(links)
        self._merge(links[self._may_merge(links)])
        self.remaining -= len(settled)
        ranks = self.clusters.rank[self.clusters.parts[settled]]
        return ranks[:, 0] * RANKS + ranks[:, 1], self.clusters.made.pair[settled].real

    def _settle(self, links: np.ndarray) -> np.ndarray:
        """Settle the merges before the first link, and return their clusters in order."""
        made = self.clusters.made.take(self.unsettled)
        is_due = np.ones(len(self.unsettled), bool)
        if links.size:
            first = links[self.links.take(links).firsts(0 * links, 1)]
            is_due = made.before(self.links.take(first))
        due, self.unsettled = self.unsettled[is_due], self.unsettled[~is_due]
        if due.size:
            self.is_unsettled[due] = False
            self.clusters.settle(due)
        return due[made.take(is_due).order()]

    def _may_merge(self, links: np.ndarray) -> np.ndarray:
        """Which links have no chain of `MOST_UNSETTLED` merges below them."""
        at, below = np.arange(len(links)), np.column_stack([links, self.neighbour[links]])
        for _ in range(MOST_UNSETTLED):
            row, side = np.nonzero(self.is_unsettled[below])
            at, below = at[row], self.clusters.parts[below[row, side]]
        return np.bincount(at, minlength=len(links)) == 0

    def _merge(self, links: np.ndarray) -> None:
        clusters, others = self.clusters, self.neighbour[links]
        undone, freed = clusters.undo(np.append(links, others))
        self.is_unsettled[undone], self.bound[undone], self.bound[freed] = False, np.inf, -np.inf
        # A link is void if another one has just undone one of its ends.
        stands = ~np.isin(np.column_stack([links, others]), undone).any(axis=1)
        links, others = links[stands], others[stands]
        a = np.where(clusters.rank[links] < clusters.rank[others], links, others)
        b = links + others - a
        clusters.merge(a, b, self.links.pair[links].real)
        new = clusters.parent[a]
        self.unsettled = np.append(self.unsettled[self.is_unsettled[self.unsettled]], new)
        self.is_unsettled[new], self.bound[new] = True, -np.inf
        self.bound[a] = self.bound[b] = np.inf
        self.changed[np.concatenate([undone, freed, a, b, new])] = self.rounds
