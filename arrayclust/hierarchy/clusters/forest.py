"""The clusters of single linkage, as the trees of a growing spanning forest."""

from arrayclust.backend.arrays import Array, indices, put, roots
from arrayclust.hierarchy.clusters.points import PointClusters


class Forest(PointClusters):
    """For single linkage: every row stays a query of its own, labelled with its cluster."""

    path = "spanning tree"

    def merge(self, a: Array, b: Array, height: Array) -> None:
        """Merge the cluster labelled b into that labelled a, which may be another pair's b."""
        label = self.terms.label
        put(parent := indices(label.shape[0], label), b, a)
        label[...] = roots(parent, b)[label]
