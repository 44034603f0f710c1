"""The schedule for single linkage."""

import numpy as np

from arrayclust.backend.arrays import (
    Array,
    filled,
    positions,
    put,
    scatter_min,
    to_host,
)
from arrayclust.backend.blocks import in_blocks, rowwise
from arrayclust.hierarchy.clusters.forest import Forest
from arrayclust.hierarchy.schedules.base import RANKS, Batched

# The largest cluster is told from about this many rows.
POLLED_ROWS = 2000


class Spanning(Batched):
    """For single linkage, each cluster takes its shortest link out (Borůvka 1926).

    Queries are rows. The largest cluster is not searched, since the others' links reach it.
    """

    clusters: Forest

    def __init__(self, clusters: Forest) -> None:
        super().__init__(clusters)
        self.queries = self.neighbour + 0
        # The rows whose links were their clusters' shortest before these queries were searched.
        self.leaders = self.queries[:0]

    def to_search(self) -> Array:
        self.rounds += 1
        return self.queries

    def merge_certain(self) -> tuple[Array, Array]:
        xp, label = self.xp, self.label
        links = self._shortest_links(xp.concat([self.leaders, self.queries]))
        put(chosen := filled(self.remaining, -1, label), label[links], links)

        def is_followed(link: Array) -> Array:
            """If its target's own link comes earlier, or it has none.

            So a mutual link is taken once, and no cycle forms if rounding makes a distance
            asymmetric.
            """
            target = label[self.neighbour[link]]
            theirs, earlier = chosen[target], target < label[link]
            has_none, theirs = theirs < 0, xp.maximum(theirs, 0)
            for key in (self.tie, self.height):
                other, own = key[theirs], key[link]
                earlier = (other < own) | ((other == own) & earlier)
            return earlier | has_none

        links = links[positions(rowwise(is_followed, links))]
        height, self.remaining = self.height[links], self.remaining - links.shape[0]
        self.clusters.merge(label[self.neighbour[links]], label[links], height)
        if self.remaining > 1:
            self._plan_round()
        return self.tie[links], height

    def _shortest_links(self, rows: Array) -> Array:
        """For each cluster among these rows, the row whose link comes first."""
        xp, count = self.xp, self.remaining
        if count == self.label.shape[0]:
            return rows
        for key in (
            lambda at: self.height[at],
            lambda at: xp.astype(self.tie[at] // RANKS, xp.float64),
            lambda at: xp.astype(self.tie[at] % RANKS, xp.float64),
        ):
            own, values = self.label[rows], key(rows)
            rows = rows[positions(values == scatter_min(count, own, values)[own])]
        return rows

    def _plan_round(self) -> None:
        """Find the leaders, and the stale rows that may beat them, outside the largest cluster."""
        label, stale, height = self.label, self.stale, self.height
        found, times = np.unique(
            to_host(label[:: label.shape[0] // POLLED_ROWS + 1]), return_counts=True
        )
        largest = int(found[times.argmax()])

        def mark_stale(rows: slice) -> None:
            stale[rows] |= label[self.neighbour[rows]] == label[rows]

        in_blocks(mark_stale, label)
        fresh = positions(~stale)
        own, heights = label[fresh], height[fresh]
        known = scatter_min(self.remaining, own, heights)
        known[largest] = -self.xp.inf
        self.leaders = fresh[positions(heights == known[own])]
        self.queries = positions(rowwise(lambda own, low: low <= known[own], label, height) & stale)
