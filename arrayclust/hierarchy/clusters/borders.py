"""Clusters in a graph whose heights come from the edges between them alone."""

from typing import Any

import numpy as np

from arrayclust.backend.arrays import raised, to_host
from arrayclust.backend.row_tiles import scratch_cells
from arrayclust.backend.selection import backend_of
from arrayclust.hierarchy.clusters.base import Clusters
from arrayclust.hierarchy.engine.row_order import Arranged
from arrayclust.hierarchy.graph.edges import Edges
from arrayclust.hierarchy.linkages import Linkage

# What lies between two neighbouring clusters: their height, and their first edge, which settles
# ties. A plain tuple, as one is made and compared for each edge.
Border = tuple[float, int]


class Borders(Clusters):
    """For complete and average linkage. Queries are edges, measured once on the backend.

    A merge changes only the borders with the clusters that both parts touch. So the part with fewer
    `borders` hands them to the other, and a region that grows by single rows costs no more for its
    size. `changed` gathers the new borders.
    """

    path = "graph of distances"

    def __init__(self, start: Arranged, linkage: Linkage, edges: Edges) -> None:
        super().__init__(start, linkage)
        self.edges, self.space, self.place = edges, start.space, backend_of(self.points).asarray
        self.size: list[float] = to_host(start.weight).tolist()
        self.borders: list[dict[int, Border]] = [{} for _ in self.size]
        self.changed: list[Border] = []
        # The two clusters that each edge lies between, for as long as it stands for their border.
        self.ends = list(zip(edges.lower.tolist(), edges.higher.tolist(), strict=True))

    def batch_size(self) -> int:
        return scratch_cells(self.points) // self.points.shape[1]

    def nearest(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The higher end of each edge, and the distance along it."""
        lower, higher = self.edges.lower[queries], self.edges.higher[queries]
        values = self.space.paired(self.place(lower), self.place(higher))
        height = to_host(raised(values, self.space.power))
        for border in zip(height.tolist(), queries.tolist(), strict=True):
            a, b = self.ends[border[1]]
            self.borders[a][b] = self.borders[b][a] = border
            self.changed.append(border)
        return higher, height

    def merge(self, a: Any, b: Any, height: Any) -> None:
        """One pair, as plain numbers. Either may be the one that is kept."""
        borders, size = self.borders, self.size
        if len(borders[a]) < len(borders[b]):
            a, b = b, a
        kept, handed, borders[b] = borders[a], borders[b], {}
        del kept[b], handed[a]
        for other, border in handed.items():
            theirs = borders[other]
            del theirs[b]
            if other in kept:
                self.changed.append(border := self._joined(kept[other], border, size[a], size[b]))
            kept[other] = theirs[a] = border
            self.ends[border[1]] = a, other
        size[a] += size[b]

    def _joined(self, one: Border, other: Border, size_one: Any, size_other: Any) -> Border:
        if other < one:
            one, other, size_one, size_other = other, one, size_other, size_one
        if self.linkage.reduction == "max":
            return other[0], min(one[1], other[1])
        # Up from the lower height, so that rounding makes no inversion.
        share = self.linkage.share(size_one, size_other)
        return one[0] + share * (other[0] - one[0]), min(one[1], other[1])
