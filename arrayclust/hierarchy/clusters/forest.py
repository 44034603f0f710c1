"""The clusters of single linkage, as the trees of a growing spanning forest."""

from arrayclust.backend.arrays import Array, counting, indices, put, roots
from arrayclust.backend.blocks import in_blocks
from arrayclust.common.progress import Advance
from arrayclust.hierarchy.clusters.near_copies import NearCopies
from arrayclust.hierarchy.clusters.points import PointClusters


class Forest(PointClusters):
    """For single linkage: every row stays a query of its own, labelled with its cluster."""

    path = "spanning tree"

    def prepare(self, advance: Advance) -> None:
        if self.lists and (copies := NearCopies.among(self.points)):
            self.lists.lend_among(copies)

    def merge(self, a: Array, b: Array, height: Array) -> None:
        """Merge the cluster labelled b into that labelled a, which may be another pair's b.

        The clusters are then labelled afresh from 0, which keeps arrays by label short.
        """
        label = self.terms.label
        old = indices(int(self.xp.max(label)) + 1, a)
        put(parent := old + 0, b, a)
        new = counting(parent == old)[roots(parent)]

        def relabel(rows: slice) -> None:
            label[rows] = new[label[rows]]

        in_blocks(relabel, label)
