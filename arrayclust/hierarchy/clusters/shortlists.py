"""Searching many columns: a matrix product in low precision shortlists, and float64 decides.

Each cluster's list of candidates comes with a lower bound on its height to any unlisted cluster.
Under a reducible linkage that bound survives merges among the unlisted. So the list decides a
search whenever its nearest candidate, followed through any merges, is below the bound. An answer
is never taken from the product.

Among near-copies a short list holds no point that is clearly beyond the nearest, so a longer one is
drawn. Where float16 leaves too much in doubt even so, the sketch is made again in float32. What no
list decides is measured against all the points.
"""

from dataclasses import dataclass
from functools import partial

from arrayclust.backend.arrays import Array, filled, indices, positions, put, redirected, spans
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import compacted, scratch_cells
from arrayclust.hierarchy.clusters.near_copies import NearCopies
from arrayclust.hierarchy.engine import plan
from arrayclust.kernels.interface import Searches
from arrayclust.kernels.measures import Measure
from arrayclust.kernels.operands import LinkageTerms, Sketch
from arrayclust.kernels.rounding import Rounding

LENGTH, LONGER = 10, (32, 128)
# Float16 may leave this share of the searches in doubt. Each then takes float64 many times as long.
MOST_LEFT_BY_HALF = 1 / 16


@dataclass
class _Draws:
    """How many lists of this `length` have been `drawn`, and how many left their query in doubt."""

    length: int
    # If lists are lent among these.
    copies: NearCopies | None = None
    drawn: int = 0
    undecided: int = 0

    @property
    def pays(self) -> bool:
        """Among many ties, or in tight groups far apart, lists decide too little."""
        return 2 * self.undecided <= self.drawn + plan.SPARE_LISTS


@dataclass
class _Search:
    """The `queries` of one call, the best link so far of each, and how many are `undecided`."""

    measure: Measure
    points: Array
    terms: LinkageTerms
    queries: Array
    index: Array
    height: Array
    undecided: int = 0

    def keep(self, places: Array, found: tuple[Array, Array]) -> None:
        put(self.index, places, found[0])
        put(self.height, places, found[1])


class Shortlists:
    def __init__(self, points: Array, terms: LinkageTerms, width: int, kernels: Searches) -> None:
        self.xp, n = array_namespace(points), points.shape[0]
        self.width, self.kernels, self.cells = width, kernels, scratch_cells(points)
        # Lists hold the clusters' original numbers. `current` maps those to present numbers,
        # through merges and compaction, and `first` maps back.
        self.current, self.first = indices(n, points), indices(n, points)
        self.candidates, self.bound = filled((n, LENGTH), 0, points), filled(n, 0.0, points)
        self.draws = [_Draws(length) for length in (LENGTH, *LONGER)]
        self._round(points, terms, in_half=kernels.screens_in_half("shortlist", width))

    def _round(self, points: Array, terms: LinkageTerms, *, in_half: bool) -> None:
        self.rounding = Rounding.of(points, self.width, in_half=in_half)
        self.sketch = self.rounding.rounded(points, terms.offset).sketch
        self.draws = [_Draws(draws.length, draws.copies) for draws in self.draws]
        # The queries that needed a new list, and those of them that none decided.
        self.asked = self.left = 0

    def lend_among(self, copies: NearCopies) -> None:
        """Try lent lists first. They are the longer ones, which must reach beyond a clump."""
        self.draws = [*(_Draws(length, copies) for length in LONGER), *self.draws]

    def lengthen(self, length: int) -> None:
        """Make this the shortest list from now on."""
        self.candidates = self._padded(self.candidates, self.first, length)
        self.draws = [_Draws(length), *(draws for draws in self.draws if draws.length > length)]

    def refine(self, points: Array, terms: LinkageTerms, *, asked: int, left: int) -> bool:
        """Count the queries that new lists `left` in doubt. True if the sketch is now finer.

        It goes from float16 to float32 once they are too many. Old lists still hold.
        """
        self.asked, self.left = self.asked + asked, self.left + left
        is_coarse = self.left > MOST_LEFT_BY_HALF * self.asked + plan.SPARE_LISTS
        if not (is_coarse and self.rounding.in_half):
            return False
        del self.sketch
        self._round(points, terms, in_half=False)
        return True

    def nearest(
        self, measure: Measure, points: Array, terms: LinkageTerms, queries: Array
    ) -> tuple[Array, Array]:
        index, height = self.xp.zeros_like(queries), filled(queries.shape[0], self.xp.inf, queries)
        search = _Search(measure, points, terms, queries, index, height)
        todo = self._undecided_after(search, positions(self.bound[queries] > 0))
        if (asked := todo.shape[0]) >= plan.FEWEST_TO_LIST:
            todo = self._by_new_lists(search, todo)
            if self.refine(points, terms, asked=asked, left=todo.shape[0]):
                todo = self._by_new_lists(search, todo)
        if todo.shape[0]:
            search.keep(todo, self.kernels.nearest(measure, points, terms, queries[todo]))
        return index, height

    def _by_new_lists(self, search: _Search, todo: Array) -> Array:
        """Draw ever longer lists for these places among the queries. Gives those still in doubt."""
        for draws in self.draws:
            step = todo.shape[0] // (2 * plan.SPARE_LISTS + 1)
            if step > 1 and not draws.drawn:
                # A sample shows whether it pays.
                todo = self._draw(search, todo[::step], draws)
            if draws.pays and todo.shape[0] >= plan.FEWEST_TO_LIST:
                todo = self._draw(search, todo, draws)
            # A few queries do not repay making everyone's list longer.
            if draws.undecided <= plan.SPARE_LISTS:
                break
        return todo

    def _draw(self, search: _Search, todo: Array, draws: _Draws) -> Array:
        some, length = search.queries[todo], draws.length
        draw = (
            partial(draws.copies.shortlist, self.kernels)
            if draws.copies
            else self.kernels.shortlist
        )
        listed, bound = draw(self.sketch, search.points, search.terms, some, length)
        self.candidates = self._padded(self.candidates, self.first, length)
        listed = self._padded(listed, some, self.candidates.shape[1])
        put(self.candidates, some, self.first[listed])
        put(self.bound, some, bound)
        others, left = search.undecided - todo.shape[0], self._undecided_after(search, todo)
        draws.drawn += todo.shape[0]
        draws.undecided += left.shape[0] - others
        return left

    def _padded(self, lists: Array, own: Array, length: int) -> Array:
        """The lists at this length or more, filled with their `own` clusters, which never win."""
        if (lacking := length - lists.shape[1]) <= 0:
            return lists
        padding = self.xp.broadcast_to(own[:, None], (own.shape[0], lacking))
        return self.xp.concat([lists, padding], axis=1)

    def _undecided_after(self, search: _Search, todo: Array) -> Array:
        """Search the lists of these places among the queries. Gives all the places in doubt."""
        for part in spans(todo.shape[0], self.cells // self.candidates.shape[1]):
            some = search.queries[todo[part]]
            listed = self.current[self.xp.take(self.candidates, some, axis=0)]
            found = self.kernels.nearest_listed(
                search.measure, search.points, search.terms, some, listed
            )
            search.keep(todo[part], found)
        undecided = positions(~(search.height < self.bound[search.queries]))
        search.undecided = undecided.shape[0]
        return undecided

    def merged(self, points: Array, terms: LinkageTerms, a: Array, b: Array) -> None:
        """Each b has joined its a, whose centre has moved."""
        for part in spans(a.shape[0], self.cells // points.shape[1]):
            self.rounding.update(self.sketch, points, terms.offset, a[part])
        put(self.sketch.floors, b, self.xp.inf)
        put(self.bound, a, 0.0)
        self.current = redirected(self.current, self.bound.shape[0], b, a)

    def compact(self, keep: Array) -> None:
        rows, floors, scale = self.sketch
        self.sketch = Sketch(compacted(rows, keep, 2 * self.cells), floors[keep], scale)
        self.candidates, self.bound = compacted(self.candidates, keep, self.cells), self.bound[keep]
        self.current, self.first = self.xp.searchsorted(keep, self.current), self.first[keep]
