"""Rounding rows to float32 or float16, so that their products still bound their distances.

In float16, rounding moves two rows by r and s, which are measured, so neither underflow nor
overflow needs more care. If the rounded rows are D apart, the true distance is within r + s of D.
Since 2 D (r + s) <= e D² + (r + s)² / e for any e, and (r + s)² <= 2 (r² + s²), its square is
between (1 - e) (D² - P) and (1 + e) (D² + P), where P = 2 (r² + s²) / e. A row's part of P and
of the error in the sums is its *slack*, and its floor is its squared length less that.
"""

from typing import Any, NamedTuple

from arrayclust.backend.arrays import Array, put
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import row_tiles, widened
from arrayclust.kernels.operands import Sketch, float32_error, float32_frame

# The e above. It balances the two terms for rows about as far apart as they are long.
EASE = 2.0**-10
# Rows are brought to this size, so that float16's range reaches far below them.
HALF_UNIT = 2.0**14
# Tensor cores promise nothing for smaller numbers, so those become 0.
SMALLEST_HALF, LARGEST_HALF = 2.0**-14, 65504.0
# Rows in float16 are padded with zeros to a multiple of this many columns.
HALF_COLUMNS = 32


def half_error(width: int) -> float:
    """`float32_error`, for the float32 sums of tensor cores.

    Their products are exact. But they cut off, and do not round, each term of a group of four or
    more, the sum so far, and the new sum. That is three times the error of rounding each addition.
    """
    return 4 * float32_error(width)


def is_half(sketch: Sketch) -> bool:
    return bool(array_namespace(sketch.rows).finfo(sketch.rows.dtype).bits == 16)


class Rounding(NamedTuple):
    """The first `width` columns of a point, less the `origin` and times the `unit`, are rounded."""

    origin: Array
    unit: float
    width: int
    in_half: bool

    @classmethod
    def of(cls, points: Array, width: int, *, in_half: bool) -> "Rounding":
        origin, unit = float32_frame(points, width)
        return cls(origin, unit * HALF_UNIT if in_half else unit, width, in_half)

    @property
    def low(self) -> float:
        """The `scale` of a `Sketch`."""
        return self.unit**-2 * (1 - EASE if self.in_half else 1)

    @property
    def high(self) -> float:
        """In float16: a sketch's value plus twice both slacks, times this, is an upper bound."""
        return self.unit**-2 * (1 + EASE)

    def rounded(self, points: Array, offset: Array | None = None) -> "RoundedRows":
        """All the points, with their linkage terms' `offset`, which is inf if merged away."""
        xp, n, place = array_namespace(points), points.shape[0], {"device": points.device}
        if self.in_half:
            rows = xp.zeros((n, self.width + -self.width % HALF_COLUMNS), dtype=xp.float16, **place)
        else:
            rows = xp.empty((n, self.width), dtype=xp.float32, **place)
        floors, slack = (xp.empty(n, dtype=xp.float32, **place) for _ in range(2))
        for part in row_tiles(points):
            own = None if offset is None else offset[part]
            rows[part, : self.width], floors[part], slack[part] = self._tile(points[part, :], own)
        return RoundedRows(Sketch(rows, floors, self.low), slack, self)

    def update(self, sketch: Sketch, points: Array, offset: Array, which: Array) -> None:
        """Round the points with these numbers again."""
        own = array_namespace(points).take(points, which, axis=0)
        rows, floors, _ = self._tile(own, offset[which])
        put(sketch.rows[:, : self.width], which, rows)
        put(sketch.floors, which, floors)

    def _tile(self, points: Array, offset: Array | None) -> tuple[Array, Array, Array]:
        xp: Any = array_namespace(points)
        d, exact = self.width, widened(points[:, : self.width]) - self.origin
        if points.shape[1] > d:
            # A mean's rounding error.
            exact += points[:, d:]
        exact *= self.unit
        if self.in_half:
            rows = xp.where(xp.abs(exact) < SMALLEST_HALF, 0.0, exact)
            rows = xp.astype(rows.clip(-LARGEST_HALF, LARGEST_HALF), xp.float16)
            moved, exact, error = exact, widened(rows), half_error(d + HALF_COLUMNS)
            moved -= exact
            allowance = xp.sum(moved * moved, axis=1) * (2 / EASE * (1 + error))
        else:
            rows, error, allowance = xp.astype(exact, xp.float32), float32_error(d), None
        lengths = xp.sum(exact * exact, axis=1)
        floors = (lengths if offset is None else lengths + offset * self.unit**2) * (1 - error)
        slack = lengths * error
        if allowance is not None:
            floors, slack = floors - allowance, slack + allowance
        return rows, xp.astype(floors, xp.float32), xp.astype(slack, xp.float32)


class RoundedRows(NamedTuple):
    """Rows as a `sketch`, each one's `slack`, and the `rounding` to give any others."""

    sketch: Sketch
    slack: Array
    rounding: Rounding
