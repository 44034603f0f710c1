"""What `Centres` and `Forest` share: the search for a point's nearest point."""

from arrayclust.backend.arrays import Array
from arrayclust.hierarchy.clusters.base import Clusters
from arrayclust.hierarchy.clusters.shortlists import Shortlists
from arrayclust.hierarchy.engine import plan
from arrayclust.hierarchy.engine.row_order import Arranged
from arrayclust.hierarchy.linkages import Linkage


class PointClusters(Clusters):
    """Clusters that are searched as single points: their means, or each of their rows."""

    def __init__(self, start: Arranged, linkage: Linkage, zeros: int = 0) -> None:
        """The points are followed by this many columns of `zeros`."""
        super().__init__(start._replace(space=start.space.made(zeros)), linkage)
        self.lists: Shortlists | None = None
        if linkage.reducible and plan.worth_listing(
            self.measure, start.weight, self.kernels, self.opened
        ):
            self.lists = Shortlists(self.points, self.terms, self.measure.width, self.kernels)

    def nearest(self, queries: Array) -> tuple[Array, Array]:
        search = (self.lists or self.kernels).nearest
        return self.call(search, self.measure, self.points, self.terms, queries)

    def leave_gpu_if_small(self) -> None:
        if not plan.keeps_lists(self.terms.label.shape[0], self.measure.width, self.kernels):
            self.lists = None
        # Lists follow the points through their merges, so the two must stay together.
        if not (self.lists and "points" in self.books):
            super().leave_gpu_if_small()
