"""The clusters of a density tree: single linkage under mutual reachability.

A row's radius, or core distance, is the least that takes in `min_samples` rows, itself included.
Two rows merge at their distance, but at no less than either's radius (Campello et al. 2013).
"""

import math

from arrayclust.backend.arrays import Array, indices, positions, put, spans, to_host
from arrayclust.backend.memory import tile_cells
from arrayclust.hierarchy.clusters import shortlists
from arrayclust.hierarchy.clusters.forest import Forest
from arrayclust.hierarchy.engine import plan
from arrayclust.hierarchy.engine.row_order import Arranged
from arrayclust.hierarchy.linkages import Linkage
from arrayclust.hierarchy.tree.outliers import SIZE_ROUNDING

# The neighbours that are held at once take up to this many tiles.
NEIGHBOUR_TILES = 32
# Shortlists serve while they are at most this many times as long as a row.
LISTED_WIDTHS = 4


class DensityForest(Forest):
    """`min_samples` is in the units of the weights."""

    def __init__(self, start: Arranged, linkage: Linkage, min_samples: float) -> None:
        super().__init__(start, linkage)
        self.needed = min_samples * (1 - SIZE_ROUNDING)
        self._find_radii()

    def _find_radii(self) -> None:
        """They become the rows' sizes."""
        xp, weight = self.xp, self.terms.size
        n, radii, todo = weight.shape[0], xp.zeros_like(weight), positions(weight < self.needed)
        # Enough neighbours for rows of the usual weight. Lighter rows get twice as many in turn.
        count = max(math.ceil(self.needed / float(xp.sort(weight)[n // 2])) - 1, 1)
        if self.lists and count + shortlists.LENGTH <= LISTED_WIDTHS * self.measure.width:
            todo = self._by_lists(todo, count + shortlists.LENGTH, radii)
        while todo.shape[0] and (count := min(count, n - 1)):
            for part in spans(todo.shape[0], self._batch(count)):
                some = todo[part]
                found = self.kernels.nearest_several(
                    self.measure, self.points, self.terms, some, count
                )
                put(radii, some, self._radii(some, *found, are_all=count == n - 1))
                # Wait for the GPU, so that Ctrl-C works between batches.
                to_host(radii[:1])
            todo, count = todo[positions(xp.isinf(radii[todo]))], 2 * count
        self.terms = self.terms._replace(size=radii, floored=True)

    def _batch(self, count: int) -> int:
        return min(self.batch_size(), NEIGHBOUR_TILES * tile_cells(self.points) // count)

    def _radii(self, queries: Array, index: Array, value: Array, *, are_all: bool = False) -> Array:
        """By these neighbours and their values; inf where they weigh too little."""
        xp, weight = self.xp, self.terms.size
        others, lacking = weight[index], self.needed - weight[queries][:, None]
        if are_all or xp.any(others[:, 1:] != others[:, :-1]):
            order = xp.argsort(value, axis=1, stable=False)
            value, others = (xp.take_along_axis(x, order, axis=1) for x in (value, others))
        else:
            value = xp.sort(value, axis=1, stable=False)
        is_enough = xp.cumulative_sum(others, axis=1) >= lacking
        if are_all:
            is_enough[:, -1] = True
        return xp.min(xp.where(is_enough, value, xp.inf), axis=1)

    def _by_lists(self, todo: Array, length: int, radii: Array) -> Array:
        """Fill in the radii that shortlists decide, and return the other rows.

        The lists are kept. They reach beyond the radii, so they decide the first searches too.
        """
        xp, lists, search = self.xp, self.lists, (self.points, self.terms)
        assert lists is not None
        lists.lengthen(length)
        put(radii, todo, xp.inf)
        for part in spans(todo.shape[0], self._batch(length)):
            some = todo[part]
            listed, bound = self.kernels.shortlist(lists.sketch, *search, some, length)
            listed = xp.sort(listed, axis=1)
            # A list of one gives that candidate's exact value.
            alone = (xp.reshape(listed[:, at], (-1, 1)) + 0 for at in range(length))
            exact = [self.kernels.nearest_listed(self.measure, *search, some, x)[1] for x in alone]
            # A padded list has repeats.
            is_repeat = (listed == xp.roll(listed, 1, axis=1)) & (indices(length, listed) > 0)
            found = self._radii(some, listed, xp.where(is_repeat, xp.inf, xp.stack(exact, axis=1)))
            put(radii, some, xp.where(is_decided := found <= bound, found, xp.inf))
            put(lists.candidates, some, listed)
            put(lists.bound, some, bound)
            left = int(xp.count_nonzero(~is_decided))
            if lists.refine(*search, asked=some.shape[0], left=left):
                return self._by_lists(positions(xp.isinf(radii)), length, radii)
            if 2 * left > some.shape[0] + plan.SPARE_LISTS:
                break
        return positions(xp.isinf(radii))
