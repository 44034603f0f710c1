"""Searching many columns: a float32 matrix product shortlists, and float64 decides.

Each cluster's list of candidates comes with a lower bound on its height to any unlisted cluster.
Under a reducible linkage that bound survives merges among the unlisted. So the list decides a
search whenever its nearest candidate, followed through any merges, is below the bound. An answer
is never taken from float32.
"""

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, indices, positions, put, redirected
from arrayclust.backend.row_tiles import compacted, row_tiles
from arrayclust.hierarchy.engine import plan
from arrayclust.kernels.interface import Searches
from arrayclust.kernels.measures import Measure
from arrayclust.kernels.operands import LinkageTerms, Sketch, float32_error, float32_frame

LENGTH = 10


class Shortlists:
    def __init__(self, points: Array, terms: LinkageTerms, width: int, kernels: Searches) -> None:
        xp = self.xp = array_namespace(points)
        n, self.width, self.kernels = points.shape[0], width, kernels
        self.origin, self.unit = float32_frame(points, width)
        rows = xp.empty((n, width), dtype=xp.float32, device=points.device)
        self.sketch = Sketch(rows, xp.empty_like(rows[:, 0]), self.unit**-2)
        # Lists hold the clusters' original numbers. `current` maps those to present numbers,
        # through merges and compaction, and `first` maps back.
        self.current, self.first = indices(n, points), indices(n, points)
        self.candidates, self.bound = filled((n, LENGTH), 0, points), filled(n, 0.0, points)
        self.drawn = self.undecided = 0
        for some in row_tiles(points):
            self._update_sketch(points, terms, self.first[some])

    def _update_sketch(self, points: Array, terms: LinkageTerms, which: Array) -> None:
        xp, d = self.xp, self.width
        own = xp.take(points, which, axis=0)
        rows = own[:, :d] - self.origin
        if own.shape[1] > d:
            rows += own[:, d:]
        rows *= self.unit
        floors = xp.sum(rows * rows, axis=1) + terms.offset[which] * self.unit**2
        put(self.sketch.rows, which, xp.astype(rows, xp.float32))
        put(self.sketch.floors, which, xp.astype(floors * (1 - float32_error(d)), xp.float32))

    def nearest(
        self, measure: Measure, points: Array, terms: LinkageTerms, queries: Array
    ) -> tuple[Array, Array]:
        xp = self.xp
        index, height = xp.zeros_like(queries), filled(queries.shape[0], xp.inf, queries)

        def undecided_after(todo: Array) -> Array:
            if todo.shape[0]:
                some = queries[todo]
                listed = self.current[xp.take(self.candidates, some, axis=0)]
                found = self.kernels.nearest_listed(measure, points, terms, some, listed)
                put(index, todo, found[0])
                put(height, todo, found[1])
            return positions(~(height < self.bound[queries]))

        todo = undecided_after(positions(self.bound[queries] > 0))
        # Among many ties, or in tight groups far apart, float32 decides too little to pay.
        pays = 2 * self.undecided <= self.drawn + plan.SPARE_LISTS
        if pays and todo.shape[0] >= plan.FEWEST_TO_LIST:
            some = queries[todo]
            length = self.candidates.shape[1]
            listed, bound = self.kernels.shortlist(self.sketch, points, terms, some, length)
            put(self.candidates, some, self.first[listed])
            put(self.bound, some, bound)
            todo = undecided_after(todo)
            self.drawn, self.undecided = self.drawn + some.shape[0], self.undecided + todo.shape[0]
        if todo.shape[0]:
            found = self.kernels.nearest(measure, points, terms, queries[todo])
            put(index, todo, found[0])
            put(height, todo, found[1])
        return index, height

    def merged(self, points: Array, terms: LinkageTerms, a: Array, b: Array) -> None:
        """Each b has joined its a, whose centre has moved."""
        for part in row_tiles(points, a.shape[0]):
            self._update_sketch(points, terms, a[part])
        put(self.sketch.floors, b, self.xp.inf)
        put(self.bound, a, 0.0)
        self.current = redirected(self.current, self.bound.shape[0], b, a)

    def compact(self, keep: Array) -> None:
        xp, (rows, floors, scale) = self.xp, self.sketch
        self.sketch = Sketch(compacted(rows, keep), floors[keep], scale)
        self.candidates, self.bound = xp.take(self.candidates, keep, axis=0), self.bound[keep]
        self.current, self.first = xp.searchsorted(keep, self.current), self.first[keep]
