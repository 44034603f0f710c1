"""What the merge loop asks of a set of clusters, and the two sets that need no pairs stored."""

from abc import ABC, abstractmethod

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, indices, put, roots, together_on_host, two_sum
from arrayclust.common.progress import Advance
from arrayclust.hierarchy.clusters.shortlists import Shortlists
from arrayclust.hierarchy.engine import plan
from arrayclust.hierarchy.engine.row_order import Arranged
from arrayclust.hierarchy.linkages import Linkage, merged_spread
from arrayclust.kernels.measures import CentreSquares
from arrayclust.kernels.operands import SPARE_COLUMNS, LinkageTerms, float32_frame
from arrayclust.kernels.work import pair_work


class NearTieError(Exception):
    """Two heights are too close to be told apart by the matrix products that gave them."""


class Clusters(ABC):
    """Numbered clusters. Each one's rank is its first row, and a merge keeps the lower rank."""

    path: str
    # This many queries in one batch cost little more than one, so a round may always make them.
    spare_searches = 32
    # They are renumbered when fewer than this share of the numbers are in use.
    compact_below = 0.75
    # If heights come from products and must order exactly: the share within which they may not.
    doubt = 0.0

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
        return max(int(self.kernels.batch_work() / self.search_work()), 256)

    def prepare(self, advance: Advance) -> None:  # noqa: B027
        """Do any long work that comes before the first search, advancing by rows."""

    @abstractmethod
    def nearest(self, queries: Array) -> tuple[Array, Array]:
        """The nearest other cluster to each of `queries` (ascending), and the pair's height."""

    @abstractmethod
    def merge(self, a: Array, b: Array, height: Array) -> None:
        """Merge each b into its a at `height`."""

    def merge_one(self, a: int, b: int, height: float) -> tuple[int, float]:
        """`merge` one pair, and then give the new cluster's `nearest`."""
        label = self.terms.label
        self.merge(label[a : a + 1], label[b : b + 1], filled(1, height, label))
        index, found = together_on_host(*self.nearest(label[a : a + 1]))
        return int(index[0]), float(found[0])

    def require_apart(self, lower: Array, higher: Array) -> None:
        if self.doubt and array_namespace(lower).any(higher <= lower * (1 + self.doubt)):
            raise NearTieError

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
        if linkage.reducible and plan.worth_listing(
            self.measure, start.weight, self.kernels, self.opened
        ):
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

    def merge(self, a: Array, b: Array, height: Array) -> None:
        xp, offset, size = self.xp, self.terms.offset, self.terms.size
        share = self.linkage.share(size[a], size[b])
        first, second = xp.take(self.points, a, axis=0), xp.take(self.points, b, axis=0)
        *mean, diff = self._joined(first, second, share[:, None])
        put(self.points, a, xp.concat(mean, axis=1))
        if not self.linkage.centred:
            apart = xp.sum(diff * diff, axis=1)
            put(offset, a, merged_spread(share, offset[a], offset[b], apart))
        put(size, a, size[a] + size[b])
        put(offset, b, xp.inf)
        if self.lists:
            self.lists.merged(self.points, self.terms, a, b)

    def _joined(self, first: Array, second: Array, share: Array) -> tuple[Array, Array, Array]:
        """The merged mean, its rounding error, and the difference of the two parts' means."""
        d, diff = self.measure.width, second - first
        diff = diff[..., :d] + diff[..., d:]
        return *two_sum(first[..., :d], first[..., d:] + share * diff), diff

    def compact(self, keep: Array) -> None:
        super().compact(keep)
        self.points = self.xp.take(self.points, keep, axis=0)
        if self.lists:
            self.lists.compact(keep)


class LoneCentres(Centres):
    """For centroid and median linkage, whose time goes into merging and searching one at a time."""

    def __init__(self, start: Arranged, linkage: Linkage) -> None:
        super().__init__(start, linkage)
        self.origin, self.unit = float32_frame(start.space.points)
        self._round_means()

    def _round_means(self) -> None:
        xp, d, n = self.xp, self.measure.width, self.points.shape[0]
        self.rough = xp.zeros((d, n + SPARE_COLUMNS), dtype=xp.float32, device=self.points.device)
        rows = (self.points[:, :d] - self.origin + self.points[:, d:]) * self.unit
        self.rough[:, :n] = xp.astype(rows, xp.float32).T

    def merge_one(self, a: int, b: int, height: float) -> tuple[int, float]:
        xp, points, d, size = self.xp, self.points, self.measure.width, self.terms.size
        share = self.linkage.share(size[a], size[b])
        mean, error, _ = self._joined(points[a, :], points[b, :], share)
        points[a, :d], points[a, d:], size[a] = mean, error, size[a] + size[b]
        self.rough[:, a] = xp.asarray((mean - self.origin + error) * self.unit, dtype=xp.float32)
        self.terms.offset[b] = self.rough[0, b] = xp.inf
        return self.kernels.nearest_centre(points, self.terms, self.rough, self.unit**-2, a)

    def compact(self, keep: Array) -> None:
        super().compact(keep)
        self._round_means()


class Forest(_Points):
    """For single linkage: every row stays a query of its own, labelled with its cluster."""

    path = "spanning tree"

    def merge(self, a: Array, b: Array, height: Array) -> None:
        """Merge the cluster labelled b into that labelled a, which may be another pair's b."""
        label = self.terms.label
        put(parent := indices(label.shape[0], label), b, a)
        label[...] = roots(parent, b)[label]
