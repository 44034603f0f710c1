"""What the merge loop asks of a set of clusters, and the two sets that need no pairs stored."""

from abc import ABC, abstractmethod

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, indices, put, roots, two_sum
from arrayclust.backend.waits import counted, if_valid
from arrayclust.hierarchy import plan
from arrayclust.hierarchy.linkages import Linkage, merged_spread
from arrayclust.hierarchy.shortlists import Shortlists
from arrayclust.hierarchy.start import Arranged
from arrayclust.kernels.measures import CentreSquares
from arrayclust.kernels.operands import LinkageTerms
from arrayclust.kernels.work import pair_work


class Clusters(ABC):
    """Numbered clusters. Each one's rank is its first row, and a merge keeps the lower rank."""

    path: str
    # This many queries in one batch cost little more than one, so a round may always make them.
    spare_searches = 32

    def __init__(self, start: Arranged, linkage: Linkage) -> None:
        space, weight, rank, kernels, self.opened = start
        self.xp = array_namespace(weight)
        self.points, self.measure = space.points, space.measure
        self.linkage, self.kernels = linkage, kernels
        n = weight.shape[0]
        self.terms = LinkageTerms(
            label=indices(n, weight),
            offset=filled(n, 0.0, weight),
            mass=filled(n, 1.0, weight),
            size=weight + 0.0,
            rank=rank,
            ward=linkage.ward,
            boxed=start.opened < 1,
        )

    def search_work(self) -> float:
        """About how much arithmetic one query takes."""
        return self.opened * pair_work(self.points.shape[0], self.measure.width)

    def batch_size(self) -> int:
        """Queries for a second or two, so that the progress bar moves and Ctrl-C gets through."""
        return max(int(self.kernels.BATCH_WORK / self.search_work()), 256)

    @abstractmethod
    def nearest(self, queries: Array) -> tuple[Array, Array]:
        """The nearest other cluster to each of `queries` (ascending), and the pair's height."""

    @abstractmethod
    def merge(self, a: Array, b: Array, height: Array, valid: Array | None) -> None:
        """Merge each b into its a at `height`; if `valid` is given, only where that is true."""

    def counted(self, *masks: Array) -> list[int]:
        """The number of true cells in each mask. This waits for a GPU."""
        return counted(*masks)

    def compact(self, keep: Array) -> None:
        """Forget all clusters but `keep`, and number those afresh."""
        _, offset, mass, size, rank, ward, boxed = self.terms
        label = indices(keep.shape[0], keep)
        self.terms = LinkageTerms(
            label, offset[keep], mass[keep], size[keep], rank[keep], ward, boxed
        )


class _Points(Clusters):
    """Clusters that are searched as single points: their means, or each of their rows."""

    def __init__(self, start: Arranged, linkage: Linkage) -> None:
        super().__init__(start, linkage)
        self.lists: Shortlists | None = None
        if linkage.reducible and plan.worth_listing(start.space.measure, start.weight):
            self.lists = Shortlists(self.points, self.terms, self.measure.width, self.kernels)

    def nearest(self, queries: Array) -> tuple[Array, Array]:
        return (self.lists or self.kernels).nearest(self.measure, self.points, self.terms, queries)


class Centres(_Points):
    """Clusters as means, for sum-based linkages of squared Euclidean distances."""

    path = "centres"

    def __init__(self, start: Arranged, linkage: Linkage) -> None:
        super().__init__(start, linkage)
        # Each mean is followed by its rounding error, so that a large offset costs no digits.
        self.points = self.xp.concat([self.points, self.xp.zeros_like(self.points)], axis=1)
        self.measure = CentreSquares(self.measure.width)

    def merge(self, a: Array, b: Array, height: Array, valid: Array | None) -> None:
        xp, d, offset, size = self.xp, self.measure.width, self.terms.offset, self.terms.size
        first = xp.take(self.points, a, axis=0)
        diff = xp.take(self.points, b, axis=0) - first
        diff = diff[:, :d] + diff[:, d:]
        share = self.linkage.share(xp, size[a], size[b])
        mean = two_sum(first[:, :d], first[:, d:] + share[:, None] * diff)
        put(self.points, a, xp.concat(mean, axis=1), valid=valid)
        if not self.linkage.centred:
            apart = xp.sum(diff * diff, axis=1)
            put(offset, a, merged_spread(share, offset[a], offset[b], apart), valid=valid)
        put(size, a, size[a] + size[b], valid=valid)
        put(offset, b, xp.inf, valid=valid)
        if self.lists:
            assert valid is None
            self.lists.merged(self.points, self.terms, a, b)

    def compact(self, keep: Array) -> None:
        super().compact(keep)
        self.points = self.xp.take(self.points, keep, axis=0)
        if self.lists:
            self.lists.compact(keep)


class Forest(_Points):
    """For single linkage: every row stays a query of its own, labelled with its cluster."""

    path = "spanning tree"

    def merge(self, a: Array, b: Array, height: Array, valid: Array | None) -> None:
        """Merge the cluster labelled b into that labelled a, which may be another pair's b."""
        label, n = self.terms.label, self.terms.label.shape[0]
        parent = indices(n + 1, label)
        put(parent, if_valid(valid, b, n), a)
        label[...] = roots(parent)[label]
