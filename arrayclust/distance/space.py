"""Rows prepared for a measure, and the interface of whatever prepares them."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from arrayclust.backend.arrays import Array, filled, indices, powers_of_two, spans
from arrayclust.backend.blocks import taken
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import Backend, is_backend_array
from arrayclust.common.types import TableLike
from arrayclust.distance.borrowed import BorrowedPoints
from arrayclust.distance.unshared import Unshared
from arrayclust.kernels.measures import Measure
from arrayclust.results.records import Record

# Values are brought to about 2**200 by an exact power of two. Sums of their fourth powers, which
# Ward's method can need, then cannot overflow, and squares of small differences do not underflow.
WORKING_EXPONENT = 200


def working_exponent(largest: float) -> int:
    """The power of two that brings `largest` to the working size."""
    return WORKING_EXPONENT - math.frexp(largest)[1] if largest else 0


@dataclass(frozen=True)
class Space:
    """The distance between two `points` is `measure ** power * 2 ** exponent`.

    While `hclust` sets its work up, they may be `BorrowedPoints`, of which only the shape can be
    read. `made` turns those into an array.
    """

    points: Array
    measure: Measure
    power: float = 1.0
    exponent: int = 0

    def on(self, backend: Backend) -> "Space":
        own: Any = self.measure
        measure = type(own)(*(backend.asarray(x) if is_backend_array(x) else x for x in own))
        points: Any = self.points
        points = points.on(backend) if self.is_borrowed else backend.asarray(points)
        return replace(self, points=points, measure=measure)

    @property
    def is_borrowed(self) -> bool:
        return isinstance(self.points, BorrowedPoints)

    @property
    def held(self) -> Array:
        """The array behind the points, which shows where they are."""
        return cast(BorrowedPoints, self.points).table if self.is_borrowed else self.points

    def made(self, zeros: int = 0) -> "Space":
        """With the points as a float64 array of its own, and this many further columns of zeros."""
        if self.is_borrowed:
            return replace(self, points=cast(BorrowedPoints, self.points).made(zeros))
        if not zeros:
            return self
        n, d = self.points.shape
        points = filled((n, d + zeros), 0.0, self.points)
        points[:, :d] = self.points
        return replace(self, points=points)

    def rows(self, which: Array) -> "Space":
        if self.is_borrowed:
            return replace(self, points=cast(Any, self.points).rows(which))
        return replace(self, points=taken(self.points, which))

    def own_values(self) -> Array:
        """The measure between each row and a copy of it, which is 0 unless it is `undefined`."""
        return self.paired(rows := indices(self.points.shape[0], self.points), rows)

    def paired(self, first: Array, second: Array) -> Array:
        """The measure between each of the `first` rows and its row among the `second`."""
        xp, values = array_namespace(self.points), filled(first.shape[0], 0.0, self.points)
        for part in spans(first.shape[0], tile_cells(self.points) // self.points.shape[1]):
            x, y = (self.rows(own[part]).points.T[..., None] for own in (first, second))
            values[part] = self.measure.between(xp, x, y)[:, 0]
        return values

    def to_distances(self, values: Array, power: float | None = None) -> Array:
        """Distances in the user's units, from values of the measure (or another power of it)."""
        is_square = (power or self.power) == 0.5
        self.to_units(distances := array_namespace(values).sqrt(values) if is_square else +values)
        return distances

    def to_units(self, distances: Array) -> None:
        """Bring values of the measure, raised to `power`, to the user's units in place."""
        xp = array_namespace(distances)
        positive = distances > 0 if self.exponent < -600 else None
        with np.errstate(over="ignore"):
            for factor in powers_of_two(self.exponent):
                distances *= factor
        lost = positive is not None and xp.any(positive & (distances == 0))
        if lost or xp.any(xp.isinf(distances)):
            raise ValueError(
                f"Some distances are too {'small' if lost else 'large'} for float64. "
                "Rescale the columns."
            )


class Coder(ABC):
    """Turns rows into the points of a `Space`, by the scaling or levels learnt from a table."""

    @abstractmethod
    def new_rows(self, data: TableLike, space: Space, backend: Backend) -> tuple[Space, Backend]:
        """New rows prepared like those of `space`, on `backend`; and the backend of `data`."""

    def is_regular(self, space: Space) -> bool:
        """Whether identical rows are 0 apart, and `unshared` finds any undefined distance."""
        return True

    def unshared(self, space: Space) -> Unshared | None:
        """The rows to drop, if some pairs have no distance for lack of a column in common."""
        return None

    @abstractmethod
    def record(self, space: Space) -> Record:
        """What the class's `from_record` rebuilds the coder and the space from."""
