"""Distances that are stored, as a square matrix or in the condensed order, and only looked up."""

import math

import numpy as np

from arrayclust.backend.arrays import Array, indices
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import Backend
from arrayclust.common.types import TableLike
from arrayclust.distance.space import Coder, Space, working_exponent
from arrayclust.kernels.measures import Lookup
from arrayclust.results.records import Record


def condensed_start(n: int, i: int | Array) -> int | Array:
    """Pair (i, j) with i < j has this index plus j in the condensed order."""
    return i * (2 * n - i - 3) // 2 - 1


def condensed_pair(n: int, at: int) -> tuple[int, int]:
    """The two rows whose distance has this index in the condensed order."""
    i = n - 2 - (math.isqrt(8 * (n * (n - 1) // 2 - 1 - at) + 1) - 1) // 2
    return i, at - condensed_start(n, i)


def rows_with(pairs: int) -> int:
    """The most rows that have no more than this many pairs."""
    return (1 + math.isqrt(1 + 8 * pairs)) // 2


def lookup_space(distances: Array) -> Space:
    """The space of checked distances, square or condensed. A row-major array is not copied."""
    xp, is_square = array_namespace(distances), distances.ndim == 2
    n = distances.shape[0] if is_square else rows_with(distances.shape[0])
    rows, values = indices(n, distances), xp.reshape(distances, (-1,))
    if isinstance(values, np.ndarray):
        # Kernels read the buffer directly, and a slice with a step is not one.
        values = np.ascontiguousarray(values)
    shift = min(working_exponent(float(xp.max(values))), 1000) if n > 1 else 0
    points = xp.stack([rows, rows * n if is_square else condensed_start(n, rows)], axis=1)
    return Space(xp.astype(points, xp.float64), Lookup(2, values, 2.0**shift), exponent=-shift)


def stored_values(space: Space) -> Array:
    assert isinstance(space.measure, Lookup)
    return space.measure.values


class LookupCoder(Coder):
    def new_rows(self, data: TableLike, space: Space, backend: Backend) -> tuple[Space, Backend]:
        raise TypeError(
            "Precomputed distances have no rows to compare new ones with. Use dist() or gower()."
        )

    def record(self, space: Space) -> Record:
        n, values = space.points.shape[0], stored_values(space)
        shape = (n, n) if values.shape[0] == n * n else values.shape
        return {"distances": array_namespace(values).reshape(values, shape)}

    @classmethod
    def from_record(cls, record: Record) -> tuple["LookupCoder", Space]:
        return cls(), lookup_space(record["distances"])
