"""The schedule for single linkage."""

from arrayclust.backend.arrays import Array, filled, positions, put, run_starts, scatter_min
from arrayclust.hierarchy.clusters.forest import Forest
from arrayclust.hierarchy.schedules.base import RANKS, Batched


class Spanning(Batched):
    """For single linkage, each cluster takes its shortest link out (Borůvka 1926).

    Queries are rows. The largest cluster is not searched, since the others' links reach it.
    """

    clusters: Forest

    def __init__(self, clusters: Forest) -> None:
        super().__init__(clusters)
        self.taking_part, self.queries = ~self.xp.zeros_like(self.stale), self.neighbour + 0

    def to_search(self) -> Array:
        self.rounds += 1
        return self.queries

    def merge_certain(self) -> tuple[Array, Array]:
        xp, label, n = self.xp, self.label, self.height.shape[0]
        links = self._shortest_links()
        source, target = label[links], label[self.neighbour[links]]
        # A link is followed only if its target's own link comes earlier, or it has none. So a
        # mutual link is taken once, and no cycle forms if rounding makes a distance asymmetric.
        chosen = filled(n, -1, label)
        put(chosen, source, links)
        theirs = xp.maximum(chosen[target], 0)
        earlier = target < source
        for key in (self.tie, self.height):
            earlier = (key[theirs] < key[links]) | ((key[theirs] == key[links]) & earlier)
        at = positions(earlier | (chosen[target] < 0))
        links, self.remaining = links[at], self.remaining - at.shape[0]
        self.clusters.merge(target[at], source[at], self.height[links])
        self.stale |= label[self.neighbour] == label
        self.queries = positions(self._due())
        return self.tie[links], self.height[links]

    def _least(self, rows: Array, values: Array) -> Array:
        """By label, the least of the values of these rows."""
        return scatter_min(self.label.shape[0], self.label[rows], values)

    def _shortest_links(self) -> Array:
        """For each cluster that takes part, the row whose link comes first."""
        xp, label = self.xp, self.label
        rows = positions(self.taking_part & ~self.stale)
        for key in (
            lambda at: self.height[at],
            lambda at: xp.astype(self.tie[at] // RANKS, xp.float64),
            lambda at: xp.astype(self.tie[at] % RANKS, xp.float64),
        ):
            values = key(rows)
            rows = rows[positions(values == self._least(rows, values)[label[rows]])]
        return rows

    def _due(self) -> Array:
        """Choose the next round's clusters; mark their stale rows that may beat a known link."""
        xp, label = self.xp, self.label
        ordered = xp.sort(label, stable=False)
        starts = positions(run_starts(ordered))
        counts = xp.searchsorted(ordered, ordered[starts], side="right") - starts
        self.taking_part = label != xp.max(xp.where(counts == xp.max(counts), ordered[starts], -1))
        fresh = positions(self.taking_part & ~self.stale)
        known = self._least(fresh, self.height[fresh])
        return self.taking_part & self.stale & (self.height <= known[label])
