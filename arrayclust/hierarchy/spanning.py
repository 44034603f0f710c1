"""The schedule for single linkage."""

from arrayclust.backend.arrays import Array, filled, put, run_starts, scatter_min
from arrayclust.backend.waits import Subset, if_valid, positions, subset
from arrayclust.hierarchy.clusters import Forest
from arrayclust.hierarchy.schedules import RANKS, Batched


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
        xp, label, n = self.xp, self.clusters.terms.label, self.height.shape[0]
        links, valid = self._shortest_links()
        source, target = label[links], label[self.neighbour[links]]
        # A link is followed only if its target's own link comes earlier, or it has none. So a
        # mutual link is taken once, and no cycle forms if rounding makes a distance asymmetric.
        chosen = filled(n + 1, -1, label)
        put(chosen, if_valid(valid, source, n), links)
        theirs = xp.maximum(chosen[target], 0)
        earlier = target < source
        for key in (self.tie, self.height):
            earlier = (key[theirs] < key[links]) | ((key[theirs] == key[links]) & earlier)
        follow = if_valid(valid, earlier | (chosen[target] < 0), False)
        at, valid = subset(follow)
        self.clusters.merge(target[at], source[at], self.height[links[at]], valid)
        self.stale |= label[self.neighbour] == label
        due = self._due()
        merges, queries = self.clusters.counted(follow, due)
        self.remaining -= merges
        links, self.queries = links[positions(follow, merges)], positions(due, queries)
        return self.tie[links], self.height[links]

    def _least(self, rows: Subset, values: Array) -> Array:
        """By label, the least of the values of these rows."""
        label, values = self.clusters.terms.label, if_valid(rows.valid, values, self.xp.inf)
        return scatter_min(label.shape[0], label[rows.at], values)

    def _shortest_links(self) -> Subset:
        """For each cluster that takes part, the row whose link comes first."""
        xp, label = self.xp, self.clusters.terms.label
        rows = subset(self.taking_part & ~self.stale)
        for key in (
            lambda at: self.height[at],
            lambda at: xp.astype(self.tie[at] // RANKS, xp.float64),
            lambda at: xp.astype(self.tie[at] % RANKS, xp.float64),
        ):
            values = key(rows.at)
            is_least = values == self._least(rows, values)[label[rows.at]]
            at, valid = subset(if_valid(rows.valid, is_least, False))
            rows = Subset(rows.at[at], valid)
        return rows

    def _due(self) -> Array:
        """Choose the next round's clusters; mark their stale rows that may beat a known link."""
        xp, label = self.xp, self.clusters.terms.label
        ordered = xp.sort(label, stable=False)
        starts = subset(run_starts(ordered)).at
        counts = xp.searchsorted(ordered, ordered[starts], side="right") - starts
        self.taking_part = label != xp.max(xp.where(counts == xp.max(counts), ordered[starts], -1))
        fresh = subset(self.taking_part & ~self.stale)
        known = self._least(fresh, self.height[fresh.at])
        return self.taking_part & self.stale & (self.height <= known[label])
