"""Measures: the distance formulas that kernels apply to a pair of prepared rows.

`between` takes x as (columns, m, 1) and y as (columns, 1, n), and gives (m, n). NumPy adds the
columns in order (except for a lone pair), which the CPU kernels match bit for bit. Algorithms must
not rely on that.
"""

import math
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from arrayclust.backend.arrays import Array, to_host


class Measure(Protocol):
    """A named tuple of `width`, the number of columns, and any parameters.

    It may declare shortcuts. Without them, every pair of rows is looked at.

    - `box_bound()`: a measure that, between lower bounds on the columns' absolute differences and a
      row of zeros, is never above this one. Searches may then skip whole boxes of rows. A measure
      that is its own bound must never fall as a difference grows.
    - `convex()`: the columns in which the box bound is convex. There, the difference of two groups'
      means bounds the mean and the largest distance between their rows.
    - `by_columns()`: the measure as a sum over `Columns`. Sorting a column then gives all its sums.
    """

    @property
    def width(self) -> int: ...

    def between(self, xp: ModuleType, x: Array, y: Array, /) -> Array: ...


class Columns(NamedTuple):
    """The sum of `weight` * |x - y| over `total`; where a column `is_level`, x != y instead."""

    weight: np.ndarray
    is_level: np.ndarray
    total: float


def _declared(measure: Measure, shortcut: str) -> Any:
    # An inherited shortcut is ignored, since it was proved for another formula.
    declared = vars(type(measure)).get(shortcut)
    return None if declared is None else declared(measure)


def box_bound(measure: Measure) -> Measure | None:
    return _declared(measure, "box_bound")


def convex(measure: Measure) -> np.ndarray:
    declared = _declared(measure, "convex")
    return np.zeros(measure.width, bool) | (False if declared is None else declared)


def by_columns(measure: Measure) -> Columns | None:
    return _declared(measure, "by_columns")


def own_box_bound(kind: type) -> type:
    """Declare that this measure's `box_bound()` is the measure itself."""
    kind.box_bound = lambda self: self  # type: ignore[attr-defined]
    return kind


@own_box_bound
class Squares(NamedTuple):
    """Squared Euclidean distance."""

    width: int

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        diff = x - y
        diff *= diff
        return xp.sum(diff, axis=0)

    def convex(self) -> bool:
        return True


class UnsignedSquares(NamedTuple):
    """Squared Euclidean distance from x to the nearer of y and -y."""

    width: int

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        squares = Squares(self.width).between
        return xp.minimum(squares(xp, x, y), squares(xp, x, -y))


class CentreSquares(NamedTuple):
    """Squared distance between means, each stored as `width` values and their rounding errors.

    Far from the origin, a mean rounded to one float has lost the digits that tell neighbours apart.
    """

    width: int

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        d = self.width
        diff = x[:d, ...] - y[:d, ...]
        diff += x[d:, ...] - y[d:, ...]
        diff *= diff
        return xp.sum(diff, axis=0)

    def box_bound(self) -> Measure:
        return Squares(self.width)


@own_box_bound
class Manhattan(NamedTuple):
    width: int

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        return xp.sum(xp.abs(x - y), axis=0)

    def convex(self) -> bool:
        return True

    def by_columns(self) -> Columns:
        return Columns(np.ones(self.width), np.zeros(self.width, bool), 1.0)


@own_box_bound
class Chebyshev(NamedTuple):
    width: int

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        return xp.max(xp.abs(x - y), axis=0)

    def convex(self) -> bool:
        return True


@own_box_bound
class Minkowski(NamedTuple):
    width: int
    p: float

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        diff = xp.abs(x - y)
        # Relative to the largest difference, no power overflows.
        largest = xp.max(diff, axis=0)
        total = xp.sum((diff / xp.where(largest > 0, largest, 1.0)) ** self.p, axis=0)
        return largest * total ** (1 / self.p)

    def convex(self) -> bool:
        return self.p >= 1


class Canberra(NamedTuple):
    width: int

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        size = xp.abs(x) + xp.abs(y)
        return xp.sum(xp.abs(x - y) / xp.where(size > 0, size, 1.0), axis=0)


@own_box_bound
class Hamming(NamedTuple):
    width: int

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        return xp.sum(xp.astype(x != y, xp.float64), axis=0) / float(self.width)

    def by_columns(self) -> Columns:
        return Columns(np.ones(self.width), np.ones(self.width, bool), float(self.width))


class Jaccard(NamedTuple):
    """For rows of zeros and ones."""

    width: int

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        either = xp.sum(xp.maximum(x, y), axis=0)
        return xp.sum(xp.abs(x - y), axis=0) / xp.maximum(either, 1.0)


@own_box_bound
class Gower(NamedTuple):
    """The weighted mean of |x - y|, where every column counts for every pair.

    Ranges are already 1. A `cap` of 1 turns the difference of two category codes into 0 or 1.
    """

    width: int
    weight: Array
    cap: Array
    total: float

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        term = xp.minimum(xp.abs(x - y), self.cap[:, None, None]) * self.weight[:, None, None]
        return xp.sum(term, axis=0) / self.total

    def convex(self) -> np.ndarray:
        return np.isinf(to_host(self.cap))

    def by_columns(self) -> Columns:
        return Columns(to_host(self.weight), ~self.convex(), self.total)


class PartialGower(NamedTuple):
    """Gower's mean over the columns where x + y > `floor`; `undefined` if there are none.

    That test drops missing values (NaN), and with a floor of 0 a binary trait that both rows lack.
    """

    width: int
    weight: Array
    cap: Array
    total: float
    floor: Array
    undefined: float = math.nan

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        counts, weight = x + y > self.floor[:, None, None], self.weight[:, None, None]
        term = xp.minimum(xp.abs(x - y), self.cap[:, None, None]) * weight
        total = xp.sum(xp.where(counts, weight, 0.0), axis=0)
        mean = xp.sum(xp.where(counts, term, 0.0), axis=0) / xp.where(total > 0, total, 1.0)
        return xp.where(total > 0, mean, self.undefined)

    def box_bound(self) -> Measure:
        return Gower(*self[:4])

    def convex(self) -> np.ndarray:
        return np.isinf(to_host(self.cap))


class PartialNorm(NamedTuple):
    """The sum of |x - y|, or its `squares`, where neither is NaN; scaled up to all the columns."""

    width: int
    squares: bool
    undefined: float

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        diff = xp.abs(x - y)
        shared = ~xp.isnan(diff)
        total = xp.sum(xp.where(shared, diff * diff if self.squares else diff, 0.0), axis=0)
        count = xp.sum(xp.astype(shared, xp.float64), axis=0)
        scaled = total * (float(self.width) / xp.maximum(count, 1.0))
        return xp.where(count > 0, scaled, self.undefined)


# The kinds of `PartialAngle`, as in measures.cuh.
COSINE, CORRELATION, ABS_CORRELATION = range(3)


class PartialAngle(NamedTuple):
    """2 - 2 cos, as `Squares` gives between unit rows, over the columns where neither is NaN.

    By its `kind`, their correlation or its absolute value stands for the cosine.
    """

    width: int
    kind: int
    undefined: float

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        shared = ~(xp.isnan(x) | xp.isnan(y))
        if self.kind != COSINE:
            # From one of their own values, so that no offset cancels and constant ones give 0.
            x, y = (z - xp.max(xp.where(shared, z, -1e100), axis=0) for z in (x, y))
        x, y = xp.where(shared, x, 0.0), xp.where(shared, y, 0.0)
        xx, xy, yy = (xp.sum(z, axis=0) for z in (x * x, x * y, y * y))
        if self.kind != COSINE:
            count = xp.maximum(xp.sum(xp.astype(shared, xp.float64), axis=0), 1.0)
            x, y = xp.sum(x, axis=0), xp.sum(y, axis=0)
            xx, xy, yy = xx - x * x / count, xy - x * y / count, yy - y * y / count
        is_defined = xx * yy > 0
        cosine = xy / xp.sqrt(xp.where(is_defined, xx * yy, 1.0))
        if self.kind == ABS_CORRELATION:
            cosine = xp.abs(cosine)
        return xp.where(is_defined, xp.maximum(2 - 2 * cosine, 0.0), self.undefined)


@own_box_bound
class Arc(NamedTuple):
    """The way along a sphere of this `diameter`, between rows of length 1."""

    width: int
    diameter: float

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        half_chord = xp.sqrt(Squares(self.width).between(xp, x, y)) / 2
        return xp.asin(xp.minimum(half_chord, 1.0)) * self.diameter

    def convex(self) -> bool:
        return True


class Lookup(NamedTuple):
    """Given distances, times `factor`. A row is its number i and the `start` of its distances.

    The distance from i to a later row j is `values[start + j]`.
    """

    width: int
    values: Array
    factor: float

    def between(self, xp: ModuleType, x: Array, y: Array) -> Array:
        i, j = x[0, ...], y[0, ...]
        at = xp.where(i < j, x[1, ...] + j, y[1, ...] + i)
        found = self.values[xp.astype(xp.where(i == j, 0.0, at), xp.int64)]
        return xp.where(i == j, 0.0, xp.maximum(found, 0.0) * self.factor)


class Formula(NamedTuple):
    """Any other measure, as a portable function `between(xp, x, y)`. It has no shortcuts."""

    width: int
    between: Callable[[ModuleType, Array, Array], Array]


# Those that the Numba and CUDA kernels have a body for, in the order of the enum in measures.cuh.
FUSED_MEASURES = (
    *(Squares, CentreSquares, Manhattan, Chebyshev, Minkowski, Canberra),
    *(Hamming, Jaccard, Gower, PartialGower, Lookup, PartialNorm, PartialAngle, Arc),
    UnsignedSquares,
)
