"""Clusters that are known by their means, so that no pairs are stored."""

from arrayclust.backend.arrays import Array, put, spans, two_sum
from arrayclust.backend.blocks import in_blocks
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import compacted, scratch_cells
from arrayclust.hierarchy.clusters.points import PointClusters
from arrayclust.hierarchy.engine.row_order import Arranged
from arrayclust.hierarchy.linkages import Linkage, merged_spread
from arrayclust.kernels.measures import CentreSquares
from arrayclust.kernels.operands import SPARE_COLUMNS, float32_frame


def means_apart(first: Array, second: Array) -> Array:
    """The difference of two means, each followed by its rounding error."""
    d, diff = first.shape[-1] // 2, second - first
    return diff[..., :d] + diff[..., d:]


def moved_mean(mean: Array, step: Array) -> tuple[Array, Array]:
    """Such a mean after a `step`, which is overwritten; and its new rounding error."""
    step += mean[..., step.shape[-1] :]
    return two_sum(mean[..., : step.shape[-1]], step)


class Centres(PointClusters):
    """Clusters as means, for sum-based linkages of squared Euclidean distances."""

    path = "centres"
    books = ("terms", "points")

    def __init__(self, start: Arranged, linkage: Linkage) -> None:
        # Each mean is followed by its rounding error, so that a large offset costs no digits.
        super().__init__(start, linkage, zeros=start.space.measure.width)
        self.measure = CentreSquares(self.measure.width)
        # Tiles keep their size as the clusters become fewer, and so most rounds take only one.
        self.cells = scratch_cells(self.points)

    def merge(self, a: Array, b: Array, height: Array) -> None:
        def merge_block(block: slice) -> None:
            for part in spans(block.stop, self.cells // self.points.shape[1], block.start):
                self._merge_means(a[part], b[part])

        in_blocks(merge_block, a)
        if self.lists:
            self.lists.merged(self.points, self.terms, a, b)

    def _merge_means(self, a: Array, b: Array) -> None:
        xp, offset, size = self.xp, self.terms.offset, self.terms.size
        share = self.linkage.share(size[a], size[b])
        d, means = self.measure.width, xp.take(self.points, a, axis=0)
        diff = means_apart(means, xp.take(self.points, b, axis=0))
        if not self.linkage.centred:
            # Beside the table, since each backend adds in its own order.
            apart = self.call(lambda x: array_namespace(x).sum(x, axis=1), diff * diff)
            put(offset, a, merged_spread(share, offset[a], offset[b], apart))
        diff *= share[:, None]
        means[:, :d], means[:, d:] = moved_mean(means, diff)
        put(self.points, a, means)
        put(size, a, size[a] + size[b])
        put(offset, b, xp.inf)

    def compact(self, keep: Array) -> None:
        super().compact(keep)
        self.points = compacted(self.points, keep, self.cells)
        if self.lists:
            self.lists.compact(keep)


class LoneCentres(Centres):
    """For centroid and median linkage, whose time goes into merging and searching one at a time."""

    def __init__(self, start: Arranged, linkage: Linkage) -> None:
        super().__init__(start, linkage)
        self.origin, self.unit = float32_frame(self.points, self.measure.width)
        self._round_means()

    def _round_means(self) -> None:
        xp, d, n = self.xp, self.measure.width, self.points.shape[0]
        self.rough = xp.zeros((d, n + SPARE_COLUMNS), dtype=xp.float32, device=self.points.device)
        rows = (self.points[:, :d] - self.origin + self.points[:, d:]) * self.unit
        self.rough[:, :n] = xp.astype(rows, xp.float32).T

    def merge_one(self, a: int, b: int, height: float) -> tuple[int, float]:
        xp, points, d, size = self.xp, self.points, self.measure.width, self.terms.size
        share = self.linkage.share(size[a], size[b])
        own = points[a, :]
        mean, error = moved_mean(own, share * means_apart(own, points[b, :]))
        points[a, :d], points[a, d:], size[a] = mean, error, size[a] + size[b]
        self.rough[:, a] = xp.asarray((mean - self.origin + error) * self.unit, dtype=xp.float32)
        self.terms.offset[b] = self.rough[0, b] = xp.inf
        return self.kernels.nearest_centre(points, self.terms, self.rough, self.unit**-2, a)

    def compact(self, keep: Array) -> None:
        super().compact(keep)
        self._round_means()
