"""Tiles of the distances among a table's own rows, for methods that reduce them.

Wide rows go through matrix products, which BLAS and cuBLAS run near the machine's limit.
"""

from collections.abc import Callable
from functools import partial
from math import isqrt

import numpy as np

from arrayclust.backend.arrays import Array, count_true, filled, is_on_host, put, raised, spans
from arrayclust.backend.blocks import at_once, product
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import is_float32, row_tiles, widened
from arrayclust.common.progress import Advance
from arrayclust.common.threads import side_by_side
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
# So many tiles of float32 rows may be widened at once.
MOST_WIDENED = 8
PROBED_ROWS, PROBED_NEIGHBOURS = 48, 100


def is_wide(space: Space) -> bool:
    n, d = space.points.shape
    return type(space.measure) is Squares and d >= FEWEST_COLUMNS and n >= FEWEST_PRODUCT_ROWS


def product_error(width: int) -> float:
    """A bound on the relative difference between a product's value and that of differences."""
    return float64_error(width) / NEAR


def tiles_of(space: Space, kernels: Searches, power: float, *, exact: bool = False) -> Tiles:
    """Tiles of the measure to this power: within `product_error` of it, or `exact` to the bit.

    The points may be float32.
    """
    points = space.points
    if not exact and is_wide(space):
        products = _Products(points, kernels, power)
        if products.keeps_ties():
            return products.tile
    points = widened(points)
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

    def fill_band(rows: slice) -> None:
        tile = tile_at(rows, rows)
        out[rows, rows] = xp.maximum(tile, tile.T)
        for columns in spans(n, 2 * side, rows.stop):
            out[rows, columns] = tile = tile_at(rows, columns)
            out[columns, rows] = tile.T
        advance(rows.stop - rows.start)

    # A tile on the diagonal is half wasted.
    bands = spans(n, min(side, max(n // 8, 128)))
    side_by_side(fill_band, bands, at_once(out) if is_wide(space) else 1)


class _Products:
    """|x - y|² as the product of (-2 x, 1, |x|²) and (y, |y|², 1), for centred x and y.

    The second factors are kept, unless they would be twice the size of the points.
    """

    def __init__(self, points: Array, kernels: Searches, power: float) -> None:
        xp = self.xp = array_namespace(points)
        (n, d), self.points, self.kernels, self.power = points.shape, points, kernels, power
        self.measure, self.step = Squares(d), max(n // PROBED_ROWS, 1)
        # Medians: outliers do not move them, and whole numbers stay whole and so exact.
        some = xp.sort(points[:: self.step, :], axis=0)
        self.centre, self.lengths = widened(some[some.shape[0] // 2, :]), filled(n, 0.0, points)
        self.right = None if is_float32(points) else filled((n, d + 2), 1.0, points)
        for rows in row_tiles(points):
            centred = widened(points[rows, :]) - self.centre
            self.lengths[rows] = xp.vecdot(centred, centred)
            if self.right is not None:
                self.right[rows, :d], self.right[rows, d] = centred, self.lengths[rows]

    def _factors(self, points: Array, lengths: Array) -> Array:
        (n, d), xp = points.shape, self.xp
        right = xp.empty((n, d + 2), dtype=xp.float64, device=points.device)
        right[:, :d] = points
        right[:, :d] -= self.centre
        right[:, d], right[:, d + 1] = lengths, 1.0
        return right

    def _product(self, rows: slice | np.ndarray, columns: slice | np.ndarray) -> Array:
        xp, d, right = self.xp, self.measure.width, self.right
        x = (
            self._factors(self.points[rows, :], self.lengths[rows])
            if right is None
            else right[rows, :]
        )
        left = xp.concat([-2 * x[:, :d], x[:, d + 1 :], x[:, d : d + 1]], axis=1)
        if right is not None:
            return product(left, right[columns, :].T)
        y, lengths = self.points[columns, :], self.lengths[columns]
        return self._in_parts(y, lambda part: left @ self._factors(y[part, :], lengths[part]).T)

    def _differences(self, x: Array, y: Array) -> Array:
        distances = partial(self.kernels.distances, self.measure, widened(x))
        if self.right is not None:
            return distances(y)
        return self._in_parts(y, lambda part: distances(widened(y[part, :])))

    def _in_parts(self, y: Array, tile: Callable[[slice], Array]) -> Array:
        most = MOST_WIDENED if is_on_host(y) else 1
        return self.xp.concat(side_by_side(tile, row_tiles(y), most), axis=1)

    def keeps_ties(self) -> bool:
        """Whether equal distances from a few rows to their nearest stay equal."""
        xp, some = self.xp, slice(0, None, 4 * self.step)
        direct = self._differences(self.points[some, :], self.points)
        nearest = xp.argsort(direct, axis=1, stable=False)[:, :PROBED_NEIGHBOURS]
        direct, found = (
            xp.take_along_axis(x, nearest, axis=1)
            for x in (direct, self._squares(some, slice(None)))
        )
        return not count_true((direct[:, 1:] == direct[:, :-1]) & (found[:, 1:] != found[:, :-1]))

    def tile(self, rows: slice | np.ndarray, columns: slice | np.ndarray) -> Array:
        return raised(self._squares(rows, columns), self.power)

    def _squares(self, rows: slice | np.ndarray, columns: slice | np.ndarray) -> Array:
        xp = self.xp
        tile = self._product(rows, columns)
        # The two rows of a near pair have about the same length, so one of them sets the limit.
        near = xp.reshape(tile < (2 * NEAR) * self.lengths[rows][:, None], (-1,))
        at, x, y = xp.nonzero(near)[0], self.points[rows, :], self.points[columns, :]
        if at.shape[0] > MOST_NEAR * near.shape[0]:
            return self._differences(x, y)
        exact = xp.empty_like(at, dtype=xp.float64)
        for part in row_tiles(self.points, at.shape[0]):
            diff = widened(xp.take(x, at[part] // y.shape[0], axis=0))
            diff -= xp.take(y, at[part] % y.shape[0], axis=0)
            exact[part] = xp.vecdot(diff, diff)
        put(flat := xp.reshape(tile, (-1,)), at, exact)
        return xp.reshape(flat, tile.shape)
