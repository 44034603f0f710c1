"""Searching many columns: a float32 matrix product shortlists, and float64 decides.

Each list comes with a bound that no unlisted cluster undercuts. Under a reducible linkage, merging
unlisted clusters cannot undercut it either, so the list goes on answering while the nearest of what
its candidates have become is below the bound. An answer is never taken from float32.
"""

import math
import os
from types import ModuleType

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, indices, put, redirected, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.waits import subset
from arrayclust.hierarchy.start import Start
from arrayclust.kernels.measures import Measure, Squares
from arrayclust.kernels.operands import Gauge, Sketch, float32_error

LENGTH = 10
FEWEST_COLUMNS, FEWEST_ROWS = 12, 1000
# A product for fewer queries than this is mostly waste.
FEWEST_QUERIES = 3


def worth_listing(start: Start) -> bool:
    """Sizes go into float32 too. With TF32, CuPy's products are rougher than the bound allows."""
    xp, measure = array_namespace(start.weight), start.space.measure
    return (
        isinstance(measure, Squares)
        and measure.width >= FEWEST_COLUMNS
        and start.weight.shape[0] >= FEWEST_ROWS
        and bool(xp.min(start.weight) > 1e-10)
        and not int(os.environ.get("CUPY_TF32") or 0)
    )


class Shortlists:
    def __init__(self, points: Array, gauge: Gauge, width: int, run: ModuleType) -> None:
        xp = self.xp = array_namespace(points)
        n, self.width, self.run = points.shape[0], width, run
        # Centred, so that an offset costs no digits; and scaled to about 1, to fit float32.
        self.origin = xp.mean(points[:, :width], axis=0)
        reach = xp.max(points[:, :width], axis=0) - xp.min(points[:, :width], axis=0)
        self.unit = 2.0 ** -max(math.frexp(float(xp.max(reach)))[1], -400)
        rows = xp.empty((n, width), dtype=xp.float32, device=points.device)
        self.sketch = Sketch(rows, xp.empty_like(rows[:, 0]), self.unit**-2)
        # Candidates keep their first numbers; `current` says what each has become.
        self.current, self.first = indices(n, points), indices(n, points)
        self.candidates, self.bound = filled((n, LENGTH), 0, points), filled(n, 0.0, points)
        self.drawn = self.undecided = filled((), 0, points)
        for some in spans(n, tile_cells(points) // width):
            self._redraw(points, gauge, self.first[some])

    def _redraw(self, points: Array, gauge: Gauge, which: Array) -> None:
        xp, d = self.xp, self.width
        own = xp.take(points, which, axis=0)
        rows = own[:, :d] - self.origin
        if own.shape[1] > d:
            rows += own[:, d:]
        rows *= self.unit
        floors = xp.sum(rows * rows, axis=1) + gauge.offset[which] * self.unit**2
        put(self.sketch.rows, which, xp.astype(rows, xp.float32))
        put(self.sketch.floors, which, xp.astype(floors * (1 - float32_error(d)), xp.float32))

    def nearest(
        self, measure: Measure, points: Array, gauge: Gauge, queries: Array
    ) -> tuple[Array, Array]:
        xp = self.xp
        index, gap = xp.zeros_like(queries), filled(queries.shape[0], xp.inf, queries)

        def undecided_after(todo: Array) -> Array:
            listed = self.current[xp.take(self.candidates, queries[todo], axis=0)]
            found = self.run.nearest_listed(measure, points, gauge, queries[todo], listed)
            put(index, todo, found[0])
            put(gap, todo, found[1])
            return ~(gap < self.bound[queries])

        undecided = undecided_after(subset(self.bound[queries] > 0).at)
        count = xp.count_nonzero(undecided)
        # Among many ties, or in tight groups far apart, float32 decides too little to pay.
        pays = (count >= FEWEST_QUERIES) & (2 * self.undecided <= self.drawn + FEWEST_ROWS // 4)
        todo, real = subset(undecided & pays)
        if todo.shape[0]:
            some = queries[todo]
            listed, bound = self.run.shortlist(self.sketch, points, gauge, some, LENGTH, real)
            put(self.candidates, some, self.first[listed], only=real)
            put(self.bound, some, bound, only=real)
            undecided = undecided_after(todo)
            self.drawn = self.drawn + xp.where(pays, count, 0)
            self.undecided = self.undecided + xp.count_nonzero(undecided & pays)
        todo, real = subset(undecided)
        if todo.shape[0]:
            found = self.run.nearest(measure, points, gauge, queries[todo], real)
            put(index, todo, found[0], only=real)
            put(gap, todo, found[1], only=real)
        return index, gap

    def merged(self, points: Array, gauge: Gauge, a: Array, b: Array) -> None:
        """Each b has joined its a, whose centre has moved."""
        self._redraw(points, gauge, a)
        put(self.sketch.floors, b, self.xp.inf)
        put(self.bound, a, 0.0)
        self.current = redirected(self.current, self.bound.shape[0], b, a)

    def compact(self, keep: Array) -> None:
        xp, (rows, floors, scale) = self.xp, self.sketch
        self.sketch = Sketch(xp.take(rows, keep, axis=0), floors[keep], scale)
        self.candidates, self.bound = xp.take(self.candidates, keep, axis=0), self.bound[keep]
        self.current, self.first = xp.searchsorted(keep, self.current), self.first[keep]
