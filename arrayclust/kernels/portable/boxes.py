"""Boxes around runs of points, tested against a whole tile of queries at once.

NumPy jobs large enough for boxes have kernels. These serve where kernels have failed or are turned
off, and other array libraries, which would otherwise measure every pair of a narrow table.
"""

from arrayclust.backend.arrays import Array, indices
from arrayclust.backend.namespace import array_namespace
from arrayclust.kernels.boxes import LEAF, SHRINK, SLACK
from arrayclust.kernels.measures import CentreSquares, Measure, box_bound
from arrayclust.kernels.operands import LinkageTerms, ward_factor


class LeafBoxes:
    """The bounding box of each run of `leaf` points. `columns` holds the points, transposed."""

    def __init__(
        self, measure: Measure, columns: Array, terms: LinkageTerms, leaf: int = LEAF
    ) -> None:
        xp = self.xp = array_namespace(columns)
        self.measure, self.terms = box_bound(measure) or measure, terms
        # Only means have a rounding error that their boxes leave out.
        self.slack = SLACK if isinstance(measure, CentreSquares) else 0.0
        self.columns, n = columns[: measure.width, :], columns.shape[1]
        # One row for each place in a leaf; the last leaf repeats its last point.
        runs = indices(leaf, columns)[:, None] + leaf * indices(-(-n // leaf), columns)
        self.runs = xp.minimum(runs, n - 1)
        self.low, self.high = self._corners(self.runs)
        self.offset, self.size, self.label = self._least_terms(self.runs)

    def _corners(self, points: Array) -> tuple[Array, Array]:
        """A missing value makes its column's corners NaN, so that the column bounds nothing."""
        xp = self.xp
        values = xp.take(self.columns, xp.reshape(points, (-1,)), axis=1)
        values = xp.reshape(values, (-1, *points.shape))
        return xp.min(values, axis=1), xp.max(values, axis=1)

    def _least_terms(self, points: Array) -> tuple[Array, Array, Array]:
        """The least offset, the least size, and the label if all share it or else -1."""
        xp, terms = self.xp, self.terms
        offset, size, label = (
            xp.min(x[points], axis=0) for x in (terms.offset, terms.size, terms.label)
        )
        return offset, size, xp.where(label == xp.max(terms.label[points], axis=0), label, -1)

    def bounds(self, queries: Array) -> Array:
        """For each box, a lower bound on the height between any of its points and any query."""
        xp, queries = self.xp, queries[:, None]
        (low, high), (offset, size, label) = self._corners(queries), self._least_terms(queries)
        diffs = xp.maximum(self.low - high, low - self.high)
        diffs = xp.where(diffs > 0, diffs, 0.0)[:, None, :]
        bound = self.measure.between(xp, diffs, xp.zeros_like(diffs[..., :1]))[0, :] * SHRINK
        bound += offset + self.offset
        if self.slack:
            bound -= self.slack * xp.sum(xp.maximum(low * low, high * high))
        if self.terms.ward:
            bound = xp.maximum(bound, 0.0) * (ward_factor(size, self.size) * SHRINK)
        return xp.where((self.label == label) & (label >= 0), xp.inf, bound)

    def points_in(self, chosen: Array) -> Array:
        xp = self.xp
        return xp.reshape(xp.take(self.runs, xp.nonzero(chosen)[0], axis=1), (-1,))
