"""The clusters of single linkage in a graph."""

import numpy as np

from arrayclust.backend.arrays import Array, positions, scatter_min
from arrayclust.backend.selection import backend_of
from arrayclust.hierarchy.clusters.base import Clusters
from arrayclust.hierarchy.clusters.forest import Forest
from arrayclust.hierarchy.engine.row_order import Arranged
from arrayclust.hierarchy.graph.edges import Edges
from arrayclust.hierarchy.linkages import Linkage


class EdgeForest(Forest):
    """Each row searches only its own edges, which are listed in both directions."""

    path = "graph of distances"
    books = ("terms", "source", "target", "length")

    def __init__(self, start: Arranged, linkage: Linkage, edges: Edges) -> None:
        Clusters.__init__(self, start, linkage)
        self.lists, place = None, backend_of(self.points).asarray
        self.source = place(np.append(edges.lower, edges.higher))
        self.target = place(np.append(edges.higher, edges.lower))
        self.length = self.xp.tile(
            start.space.paired(place(edges.lower), place(edges.higher)), (2,)
        )

    def batch_size(self) -> int:
        return self.points.shape[0]

    def nearest(self, queries: Array) -> tuple[Array, Array]:
        """A row with no edge out of its cluster links to itself, at infinity."""
        xp, label, n = self.xp, self.terms.label, self.points.shape[0]
        out = positions(label[self.source] != label[self.target])
        self.source, self.target, self.length = self.source[out], self.target[out], self.length[out]
        height = scatter_min(n, self.source, self.length)
        tied = positions(self.length == height[self.source])
        first = scatter_min(n, self.source[tied], xp.astype(self.target[tied], xp.float64))[queries]
        first = xp.where(first < xp.inf, first, xp.astype(queries, xp.float64))
        return xp.astype(first, xp.int64), height[queries]
