"""Tiles of the distances among a table's own rows, for methods that reduce them.

Wide rows go through matrix products, which BLAS and cuBLAS run near the machine's limit.
"""

from collections.abc import Callable
from math import isqrt

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, put, raised, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.common.progress import Advance
from arrayclust.distance.space import Space
from arrayclust.kernels.interface import Searches
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import float64_error

# Gives the tile of these rows and columns. Either may also be an array of numbers.
Tiles = Callable[[slice | np.ndarray, slice | np.ndarray], Array]

# Products pay from this many columns and rows.
FEWEST_COLUMNS, FEWEST_PRODUCT_ROWS = 32, 100
# A product is off by some roundings of |x|² + |y|². A squared distance below this share of that sum
# would lose more than 6 further bits, so it is computed again from differences.
NEAR = 2.0**-6
# With a larger share of near pairs, computing the whole tile again is quicker than picking them.
MOST_NEAR = 1 / 32
PROBED_ROWS, PROBED_NEIGHBOURS = 48, 100


def is_wide(space: Space) -> bool:
    n, d = space.points.shape
    return type(space.measure) is Squares and d >= FEWEST_COLUMNS and n >= FEWEST_PRODUCT_ROWS


def product_error(width: int) -> float:
    """A bound on the relative difference between a product's value and that of differences."""
    return float64_error(width) / NEAR


def tiles_of(space: Space, kernels: Searches, power: float, *, exact: bool = False) -> Tiles:
    """Tiles of the measure to this power: within `product_error` of it, or `exact` to the bit."""
    points = space.points
    if not exact and is_wide(space):
        products = _Products(points, kernels, power)
        if products.keeps_ties():
            return products.tile
    return lambda rows, columns: kernels.distances(
        space.measure, points[rows, :], points[columns, :], power
    )


def fill_square(
    out: Array, space: Space, kernels: Searches, power: float, advance: Advance, *, exact: bool
) -> None:
    """Write all the tiles into `out`, which comes out symmetric. It advances by rows."""
    points, n, side = space.points, out.shape[0], isqrt(2 * tile_cells(out))
    if kernels.TRAITS.is_fused and space.measure.width < FEWEST_COLUMNS:
        # Kernels compute a tile in less time than it takes to copy its mirror image.
        for rows in spans(n, 2 * side):
            kernels.distances(space.measure, points[rows, :], points, power, out[rows, :])
            advance(rows.stop - rows.start)
        return
    xp, tile_at = array_namespace(out), tiles_of(space, kernels, power, exact=exact)
    # A tile on the diagonal is half wasted.
    for rows in spans(n, min(side, max(n // 8, 128))):
        tile = tile_at(rows, rows)
        out[rows, rows] = xp.maximum(tile, tile.T)
        for columns in spans(n, 2 * side, rows.stop):
            out[rows, columns] = tile = tile_at(rows, columns)
            out[columns, rows] = tile.T
        advance(rows.stop - rows.start)


class _Products:
    """|x - y|² as the product of (-2 x, 1, |x|²) and (y, |y|², 1), for centred x and y."""

    def __init__(self, points: Array, kernels: Searches, power: float) -> None:
        xp = self.xp = array_namespace(points)
        (n, d), self.points, self.kernels, self.power = points.shape, points, kernels, power
        self.measure, self.step = Squares(d), max(n // PROBED_ROWS, 1)
        # Medians: outliers do not move them, and whole numbers stay whole and so exact.
        some = xp.sort(points[:: self.step, :], axis=0)
        self.right = filled((n, d + 2), 1.0, points)
        for rows in spans(n, tile_cells(points) // d):
            centred = points[rows, :] - some[some.shape[0] // 2, :]
            self.right[rows, :d], self.right[rows, d] = centred, xp.vecdot(centred, centred)

    def keeps_ties(self) -> bool:
        """Whether equal distances from a few rows to their nearest stay equal."""
        xp, some = self.xp, slice(0, None, 4 * self.step)
        direct = self.kernels.distances(self.measure, self.points, self.points[some, :]).T
        nearest = xp.argsort(direct, axis=1, stable=False)[:, :PROBED_NEIGHBOURS]
        direct, found = (
            xp.take_along_axis(x, nearest, axis=1)
            for x in (direct, self._squares(some, slice(None)))
        )
        return not xp.any((direct[:, 1:] == direct[:, :-1]) & (found[:, 1:] != found[:, :-1]))

    def tile(self, rows: slice | np.ndarray, columns: slice | np.ndarray) -> Array:
        return raised(self._squares(rows, columns), self.power)

    def _squares(self, rows: slice | np.ndarray, columns: slice | np.ndarray) -> Array:
        xp, d = self.xp, self.measure.width
        x, y = self.right[rows, :], self.right[columns, :]
        tile = xp.concat([-2 * x[:, :d], x[:, d + 1 :], x[:, d : d + 1]], axis=1) @ y.T
        # The two rows of a near pair have about the same length, so one of them sets the limit.
        near = xp.reshape(tile < (2 * NEAR) * x[:, d : d + 1], (-1,))
        at, x, y = xp.nonzero(near)[0], self.points[rows, :], self.points[columns, :]
        if at.shape[0] > MOST_NEAR * near.shape[0]:
            return self.kernels.distances(self.measure, x, y)
        exact = xp.empty_like(at, dtype=xp.float64)
        for part in spans(at.shape[0], tile_cells(x) // d):
            diff = xp.take(x, at[part] // y.shape[0], axis=0)
            diff -= xp.take(y, at[part] % y.shape[0], axis=0)
            exact[part] = xp.vecdot(diff, diff)
        put(flat := xp.reshape(tile, (-1,)), at, exact)
        return xp.reshape(flat, tile.shape)
