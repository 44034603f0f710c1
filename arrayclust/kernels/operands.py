"""What the primitives take, and the formulas that all their implementations share."""

import math
from types import ModuleType
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, down_rows, row_major
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import widened
from arrayclust.kernels.measures import Columns

# An absolute margin in float32 bounds, larger than anything lost to underflow.
TINY = 1e-30
# A relative margin for the float64 rounding of a shortlist's bound.
SHORTLIST_MARGIN = 1 - 2.0**-40
# The same for the bounds of `reassign`.
BOUND_MARGIN = 1 + 1e-9
# `nearest_centre` may read a whole vector from the last of its float32 means.
SPARE_COLUMNS = 32


def float32_error(width: int) -> float:
    """In float32, |x|² + |y|² - 2 x.y is within this share of |x|² + |y|² of the truth.

    In units of 2^-24 of that sum, rounding the inputs costs at most 3, and each of the width + 2
    additions at most 2, in whatever order. The rest covers second-order terms and float64.
    """
    return (width + 8) * 2.0**-23 * (1 + width * 2.0**-22)


def float32_frame(points: Array, width: int | None = None) -> tuple[Array, float]:
    """An origin, so that an offset costs no digits; and a factor that brings the rows near 1.

    Both are for the first `width` columns.
    """
    xp = array_namespace(points)
    low, high = (widened(down_rows(end, points)[:width]) for end in (xp.min, xp.max))
    reach = float(xp.max(high - low))
    # Medians of a few rows, since one outlier would drag the means far from all the others.
    some = xp.sort(points[:: points.shape[0] // 64 + 1, :width], axis=0)
    return xp.astype(some[some.shape[0] // 2, :], xp.float64), 2.0 ** -max(
        math.frexp(reach)[1], -400
    )


def float64_error(width: int) -> float:
    """The same for float64, and enough to cover the rounding of the direct formula too."""
    return (width + 8) * 2.0**-50


def rough_limit(squares: float, size: float, width: int) -> float:
    """Given a squared distance or its value from float32 differences, a bound on the other.

    `size` is the squared length of one row. Rounding moves a row by 2^-24 of its length, and the
    rest follows as for `boxes.SHRINK`, with h = 2^-11.
    """
    return squares * (1 + 2.0**-9 + width * 2.0**-22) + 2.0**-33 * size + TINY


def ward_factor(size_a: Array, size_b: Array) -> Array:
    return (2 * size_a * size_b) / (size_a + size_b)


def merged_raw(xp: ModuleType, largest: bool, halves: bool, raw_a: Array, raw_b: Array) -> Array:
    """A merged cluster's raw values (maxima or sums over pairs of rows) from its parts'.

    Sums are divided by the sizes only when compared, so whole-number distances tie exactly.
    """
    if largest:
        return xp.maximum(raw_a, raw_b)
    return (raw_a + raw_b) / 2 if halves else raw_a + raw_b


class LinkageTerms(NamedTuple):
    """What turns a raw value for clusters a and b into their height, the linkage distance.

    The height is::

        (raw / (mass[a] mass[b]) + offset[a] + offset[b]) * 2 size[a] size[b] / (size[a] + size[b])

    The last factor is Ward's and applies only if `ward`. Clusters with the same `label` are
    infinitely far apart, and so is one with an infinite offset, which marks it as merged away.
    Of equally near clusters the one of lowest `rank` wins. `boxed` says that the clusters are
    numbered in spatial order, and that boxes around them are worth building.

    If `floored`, the clusters are points whose sizes are radii, and a height is at least the size
    of each. That only raises heights, so every bound on them holds still.
    """

    label: Array
    offset: Array
    mass: Array
    size: Array
    rank: Array
    ward: bool
    boxed: bool
    floored: bool = False


class Members(NamedTuple):
    """Rows with their `owner`, and the `weight` that each has in a sum."""

    points: Array
    owner: Array
    weight: Array

    def by_owner(self, xp: ModuleType) -> "Members":
        order = xp.argsort(self.owner, stable=True)
        return Members(*(xp.take(field, order, axis=0) for field in self))


class Sketch(NamedTuple):
    """Points as `rounding` makes them, which give lower bounds by a matrix product.

    (floors[a] + floors[b] - 2 rows[a].rows[b]) * `scale` is at most the squared distance of a and b
    plus their offsets.
    """

    rows: Array
    floors: Array
    scale: float


class Reduction(NamedTuple):
    """How pairs of rows make one raw value: measure ** `power`, then the largest or the sum."""

    largest: bool
    power: float


class SortedColumns(NamedTuple):
    """Each column's `values` in ascending `order`, both (columns, rows), and `measures.Columns`."""

    order: Array
    values: Array
    weight: np.ndarray
    is_level: np.ndarray
    total: float

    @classmethod
    def of(cls, xp: ModuleType, points: Array, columns: Columns) -> "SortedColumns":
        values = row_major(points.T)
        order = xp.argsort(values, axis=1, stable=True)
        return cls(order, xp.take_along_axis(values, order, axis=1), *columns)


class Joins(NamedTuple):
    """Merges of each cluster `b` into its `a`, by `merged_raw`.

    If both parts had a stored row, `other` is the one that the new cluster does not keep.
    Otherwise it is -1, and the part without a row counts as zeros.
    """

    a: Array
    b: Array
    other: Array
    largest: bool
    halves: bool


class Densities(NamedTuple):
    """F mixtures of up to G components in d columns, ready to evaluate.

    A component's log density and proportion are `constant` - |whiten (x - centre) - bias|² / 2.
    `whiten` is (F, G, d, d) and lower triangular, or (F, G, d) for diagonal covariances. Mixtures
    with fewer components end in constants of -inf. `noise` (F,) is the uniform part's log density.
    """

    centre: Array
    whiten: Array
    bias: Array
    constant: Array
    noise: Array


class Extras(NamedTuple):
    """What `Densities` lack for mixed rows, which have categories or missing values.

    `levels` (F, G, L) is the log probability of each level of each category. `widths` is, for each
    column, the log of the range or number of levels over which the noise is uniform. `blur` (d,)
    is each number's variance about its given value. Its cost is in `Densities.constant`, and a row
    that lacks the number gets that back.
    """

    levels: Array
    widths: Array
    blur: Array


class Moments(NamedTuple):
    """Sums over rows for each mixture, which add up across tiles.

    `count`, `first` and `second` are the moments of x - centre under each component's
    probabilities; `second` has the shape of `whiten`. `classified` is the log-likelihood with every
    row given wholly to its likeliest component.
    """

    count: Array  # type: ignore[assignment]
    first: Array
    second: Array
    noise: Array
    loglik: Array
    classified: Array


class Drift(NamedTuple):
    """For each centre: how far it has moved since the last pass, and the most that another has."""

    own: Array
    others: Array
    changes_only: bool


class Tally(NamedTuple):
    """For each centre, the moments of x - centre by column. They add up across tiles."""

    count: Array  # type: ignore[assignment]
    first: Array
    second: Array
