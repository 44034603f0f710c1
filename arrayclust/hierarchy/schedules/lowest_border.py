"""The schedule for complete and average linkage in a graph."""

import heapq

import numpy as np

from arrayclust.hierarchy.clusters.borders import Border, Borders
from arrayclust.hierarchy.schedules.base import RANKS, Schedule
from arrayclust.hierarchy.schedules.closest_first import MOST_MERGES


class LowestBorder(Schedule):
    """One merge at a time, from a heap of all the borders.

    Reciprocal pairs cannot merge together: where edges are missing, the average between two merged
    clusters depends on which was made first.
    """

    clusters: Borders

    def __init__(self, clusters: Borders) -> None:
        super().__init__(clusters)
        self.heap: list[Border] = []

    def to_search(self) -> np.ndarray:
        return np.arange(self.searches, len(self.clusters.ends))

    def set_links(self, queries: np.ndarray, neighbour: np.ndarray, height: np.ndarray) -> None:
        self.searches += len(queries)

    def merge_certain(self) -> tuple[np.ndarray, np.ndarray]:
        clusters, heap, ties, heights = self.clusters, self.heap, [], []
        for _ in range(min(MOST_MERGES, self.remaining - 1)):
            while clusters.changed:
                heapq.heappush(heap, clusters.changed.pop())
            # A border that has changed leaves its old entry in the heap.
            while True:
                border = heapq.heappop(heap)
                a, b = clusters.ends[border[1]]
                if clusters.borders[a].get(b) is border:
                    break
            clusters.merge(a, b, border[0])
            ties.append(a * RANKS + b)
            heights.append(border[0])
        self.remaining, self.rounds = self.remaining - len(ties), self.rounds + len(ties)
        return np.array(ties, dtype=np.int64), np.array(heights)
