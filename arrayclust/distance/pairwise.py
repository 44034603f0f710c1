"""Metrics over the columns that both rows have, as in R's `dist` and `cor`.

Each function here takes a metric's measure for whole rows, and the value to give where a pair has
none. It returns the measure for rows with missing values.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from arrayclust.backend.arrays import Array
from arrayclust.backend.namespace import array_namespace
from arrayclust.distance.formulas import Between
from arrayclust.kernels import measures as m

Pairwise = Callable[[Any, float], m.Measure]


class PartialFormula(NamedTuple):
    """`formula` gets the columns of each pair, with NaN in both rows if it is in either."""

    width: int
    formula: Between
    undefined: float

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        missing = xp.isnan(x) | xp.isnan(y)
        values = self.formula(xp, xp.where(missing, xp.nan, x), xp.where(missing, xp.nan, y))
        return xp.where(xp.isnan(values) | xp.all(missing, axis=0), self.undefined, values)


def by_norm(whole: m.Squares | m.Manhattan, undefined: float) -> m.Measure:
    return m.PartialNorm(whole.width, isinstance(whole, m.Squares), undefined)


def by_cosine(whole: m.Measure, undefined: float) -> m.Measure:
    return m.PartialAngle(whole.width, m.COSINE, undefined)


def by_correlation(whole: m.Measure, undefined: float) -> m.Measure:
    return m.PartialAngle(whole.width, m.CORRELATION, undefined)


def by_abs_correlation(whole: m.Measure, undefined: float) -> m.Measure:
    return m.PartialAngle(whole.width, m.ABS_CORRELATION, undefined)


def by_ranks(whole: m.Measure, undefined: float) -> m.Measure:
    """Each pair ranks its shared columns afresh."""
    angle = m.PartialAngle(whole.width, m.CORRELATION, float("nan"))

    def formula(xp: ModuleType, x: Array, y: Array) -> Array:
        return angle.between(xp, ranks(x, axis=0), ranks(y, axis=0))

    return PartialFormula(whole.width, formula, undefined)


def by_zeros(whole: Any, undefined: float) -> m.Measure:
    """For a measure to which two zeros add nothing. A sum is scaled up to all the columns."""
    is_sum = isinstance(whole, m.Canberra | m.Hamming)
    power = 1 / whole.p if isinstance(whole, m.Minkowski) else float(is_sum)

    def formula(xp: ModuleType, x: Array, y: Array) -> Array:
        missing = xp.isnan(x)
        shared = xp.sum(xp.astype(~missing, xp.float64), axis=0)
        values = whole.between(xp, xp.where(missing, 0.0, x), xp.where(missing, 0.0, y))
        return values * (float(whole.width) / xp.maximum(shared, 1.0)) ** power

    return PartialFormula(whole.width, formula, undefined)


def ranks(values: Array, axis: int) -> Array:
    """From 0 along the axis, with equal values sharing their mean rank. NaN stays NaN."""
    xp = array_namespace(values)

    def places(x: Array) -> Array:
        order = xp.argsort(xp.where(xp.isnan(x), xp.inf, x), axis=axis, stable=True)
        return xp.astype(xp.argsort(order, axis=axis), xp.float64)

    # Equal values take their places in one order, and then in the other.
    both = places(values) + xp.flip(places(xp.flip(values, axis=axis)), axis=axis)
    return xp.where(xp.isnan(values), xp.nan, both / 2)
