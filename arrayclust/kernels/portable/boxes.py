"""Boxes around runs of points, tested against a whole tile of queries at once."""

from typing import Any

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, indices
from arrayclust.kernels.boxes import LEAF, SHRINK, SLACK, gap_measure
from arrayclust.kernels.measures import CentreSquares, Measure
from arrayclust.kernels.operands import Gauge, ward_factor


class Boxes:
    """`columns` holds the points, transposed."""

    def __init__(self, measure: Measure, columns: Array, gauge: Gauge, leaf: int = LEAF) -> None:
        xp = self.xp = array_namespace(columns)
        self.measure, self.gauge = gap_measure(measure) or measure, gauge
        # Only means have a rounding error that their boxes leave out.
        self.slack = SLACK * isinstance(measure, CentreSquares)
        self.columns, n = columns[: measure.width, :], columns.shape[1]
        # One row for each place in a leaf; the last leaf repeats its last point.
        runs = indices(leaf, columns)[:, None] + leaf * indices(-(-n // leaf), columns)
        self.runs = xp.minimum(runs, n - 1)
        self.low, self.high = self._corners(self.runs)
        self.offset, self.size, self.label = self._facts(self.runs)

    def _corners(self, points: Array) -> tuple[Array, Array]:
        """A gap could be anywhere, and makes its column's corners NaN."""
        xp = self.xp
        values = xp.take(self.columns, xp.reshape(points, (-1,)), axis=1)
        values = xp.reshape(values, (-1, *points.shape))
        return xp.min(values, axis=1), xp.max(values, axis=1)

    def _facts(self, points: Array) -> tuple[Any, ...]:
        """The least offset, the least size, and the label if all share it or else -1."""
        xp, gauge = self.xp, self.gauge
        offset, size, label = (
            xp.min(x[points], axis=0) for x in (gauge.offset, gauge.size, gauge.label)
        )
        return offset, size, xp.where(label == xp.max(gauge.label[points], axis=0), label, -1)

    def bounds(self, queries: Array) -> Array:
        """For each box, a value that none of its points undercuts for any of the queries."""
        xp, queries = self.xp, queries[:, None]
        (low, high), (offset, size, label) = self._corners(queries), self._facts(queries)
        gaps = xp.maximum(self.low - high, low - self.high)
        gaps = xp.where(gaps > 0, gaps, 0.0)[:, None, :]
        bound = self.measure.between(xp, gaps, xp.zeros_like(gaps[..., :1]))[0, :] * SHRINK
        bound += offset + self.offset
        if self.slack:
            bound -= self.slack * xp.sum(xp.maximum(low * low, high * high))
        if self.gauge.ward:
            bound = xp.maximum(bound, 0.0) * (ward_factor(size, self.size) * SHRINK)
        return xp.where((self.label == label) & (label >= 0), xp.inf, bound)

    def points_in(self, chosen: Array) -> Array:
        xp = self.xp
        return xp.reshape(xp.take(self.runs, xp.nonzero(chosen)[0], axis=1), (-1,))
