"""Clusters whose distances are a maximum or a sum over pairs of rows.

A small cluster recomputes its distances to the others from its rows at each search. From some
size on, a cluster gets a slot: one row of a stored matrix, which merges then update. That size is
the least that lets the slots fit the memory limit, so one mechanism covers everything from no
matrix to the whole. After a merge, only the rows not yet folded into the slot are measured.
"""

import math
from functools import partial

from arrayclust.backend.arrays import (
    Array,
    count_true,
    filled,
    indices,
    is_on_host,
    positions,
    put,
    redirected,
    spans,
)
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.common.progress import Advance
from arrayclust.distance.tiles import Tiles, fill_square, product_error, tiles_of
from arrayclust.hierarchy.clusters.base import Clusters
from arrayclust.hierarchy.clusters.folding import fold_by_columns, most_rows, nearest_by_tiles
from arrayclust.hierarchy.clusters.row_lists import RowLists
from arrayclust.hierarchy.engine import plan
from arrayclust.hierarchy.engine.row_order import Arranged
from arrayclust.hierarchy.linkages import Linkage, merged_spread
from arrayclust.kernels.boxes import suits_cores
from arrayclust.kernels.measures import Columns
from arrayclust.kernels.operands import Joins, LinkageTerms, Members, Reduction, SortedColumns


class MemberClusters(Clusters):
    spare_searches, compact_below = 2, 0.6
    books = ("terms", "count", "slot", "searched")

    def __init__(self, start: Arranged, linkage: Linkage, memory_limit: int, exact: bool) -> None:
        super().__init__(start, linkage)
        xp, space, weight, n = self.xp, start.space, start.weight, start.weight.shape[0]
        largest = linkage.reduction == "max"
        self.reduction = Reduction(largest, 1.0 if largest else space.power * linkage.power)
        if not (largest or linkage.halves):
            self.terms.mass[...] = weight
        # The stored matrix, and what has an entry for each row, stay with the table.
        self.table_xp = array_namespace(self.points)
        # For each row: its cluster, its weight in sums, and whether its cluster's slot includes it.
        self.owner, self.weight = indices(n, weight), self.terms.mass + 0.0
        self.folded, self.all_folded = filled(n, False, weight), False
        # For each cluster: its number of rows, and its row of `stored` or -1.
        self.count, self.slot = filled(n, 1, weight), filled(n, -1, weight)
        # A cluster gets a slot from this many rows on, if it also has `fewest_fitting`.
        self.fewest_paying = plan.worth_storing(space, self.reduction, start.kernels, start.opened)
        # For each cluster: how often its rows have been searched for without a slot, in all.
        self.searched, self.most_searches = filled(n, 0, weight), plan.most_searches(start.opened)
        # The host commits only the pages that are written, but a GPU all that is asked for.
        cells = min(memory_limit // 8, n * (n if is_on_host(weight) else n // self.fewest_paying))
        self.buffer = xp.empty(cells, dtype=xp.float64, device=weight.device)
        # The number of slots handed out, and the most cells that they have ever taken.
        self.used = self.most_cells = 0
        self._lay_out(n)
        self.space, self.exact = space, exact
        self.short_searches = 0
        self.most_short_searches = plan.most_short_searches(space, start.kernels)
        self.summed = plan.summed_columns(space, self.reduction)
        self.multiplies = plan.multiplies(space, self.reduction, start.kernels, start.opened)
        self.sorted_columns: SortedColumns | None = None
        self.tiles: Tiles | None = None
        self.lists: RowLists | None = None

    def prepare(self, advance: Advance) -> None:
        """If every row is to have a slot, fill them all at once, with each pair measured once."""
        weight, n, space = self.weight, self.weight.shape[0], self.space
        if self.fewest_fitting > 1 and plan.lists_rows(
            space, self.linkage, self.kernels, self.opened
        ):
            self.lists = RowLists(self.points, self.terms, self.reduction, self.kernels)
            self.lists.draw(self.batch_size(), advance)
        is_whole = self.fewest_fitting == self.fewest_paying == 1
        if not (is_whole and plan.fills_at_once(space, self.kernels, exact=self.exact)):
            return
        exact = self.exact or not plan.fills_by_products(space, self.reduction, self.kernels)
        fill_square(self.stored, space, self.kernels, self.reduction.power, advance, exact=exact)
        if count_true(weight != 1):
            for rows in spans(n, tile_cells(weight) // n):
                self.stored[rows, :] *= weight[rows, None] * weight
        self.slot, self.used, self.most_cells = indices(n, self.slot), n, n * n
        self.folded[...], self.all_folded = True, True
        if self.reduction.largest and not exact:
            self.doubt = 2 * product_error(space.measure.width)

    @property
    def path(self) -> str:  # type: ignore[override]
        if self.most_cells >= self.owner.shape[0] ** 2:
            return "stored matrix"
        return "partly stored matrix" if self.most_cells else "matrix-free"

    @property
    def skips_pairs(self) -> bool:
        """Whether, given boxes, most pairs of rows are never visited."""
        return suits_cores(self.measure) and (bool(self.summed) or not self.most_cells)

    def _lay_out(self, clusters: int) -> None:
        n, rows = self.owner.shape[0], min(self.buffer.shape[0] // clusters, clusters)
        # A view: the slice is contiguous.
        self.stored = self.table_xp.reshape(self.buffer[: rows * clusters], (rows, clusters))
        # At most n / least disjoint clusters have `least` rows, so the slots cannot run out.
        self.fewest_fitting = 1 if rows == clusters else n // (rows + 1) + 1

    def search_work(self) -> float:
        return super().search_work() * math.ceil(self.owner.shape[0] / self.slot.shape[0])

    def nearest(self, queries: Array) -> tuple[Array, Array]:
        if not self.lists:
            return self._nearest_by_rows(queries)
        # Every row is folded into a slot in the end, so a cluster that may have one need not wait.
        unstored = positions((self.slot[queries] < 0) & (self.count[queries] < self.fewest_fitting))
        if unstored.shape[0] <= plan.SHORT_SEARCH:
            return self._nearest_by_rows(queries)
        index, height = queries + 0, filled(queries.shape[0], math.inf, queries)
        found = self.lists.nearest(self._everyone(), self.terms.rank, queries[unstored])
        index[unstored], height[unstored] = found
        if (left := positions(height == math.inf)).shape[0]:
            index[left], height[left] = self._nearest_by_rows(queries[left])
        return index, height

    def _nearest_by_rows(self, queries: Array) -> tuple[Array, Array]:
        if queries.shape[0] <= plan.SHORT_SEARCH:
            self.short_searches += 1
        if (
            self.short_searches > self.most_short_searches
            and self.fewest_fitting == 1
            and not self.all_folded
        ):
            self._store_all()
        if not self.all_folded:
            self._give_slots(queries)
        return self.call(self._search, queries, self.slot[queries], self.terms)

    def _search(self, queries: Array, slots: Array, terms: LinkageTerms) -> tuple[Array, Array]:
        (rows, query), everyone = self._pending(queries, slots), self._everyone()
        rest = everyone, self.stored, slots, terms, queries
        if self.multiplies and plan.folds_by_tiles(query, most_rows(self.owner.shape[0])):
            self.tiles = self.tiles or tiles_of(self.space, self.kernels, 1.0)
            pending = Members(rows, query, self.weight[rows])
            return nearest_by_tiles(self.kernels, self.tiles, self.reduction, pending, *rest)
        pending = Members(self.table_xp.take(self.points, rows, axis=0), query, self.weight[rows])
        search = partial(self.kernels.nearest_cluster, self.measure, self.reduction, pending, *rest)
        index, height = search()
        if self.doubt:
            # Search again with the winners hidden, for the runners-up.
            cells = slots * self.stored.shape[1] + index
            winners = self.buffer[cells]
            put(self.buffer, cells, math.inf)
            self.require_apart(height, search()[1])
            put(self.buffer, cells, winners)
        return index, height

    def _everyone(self) -> Members:
        return Members(self.points, self.owner, self.weight)

    def _store_all(self) -> None:
        self.most_short_searches, self.fewest_paying = math.inf, 1
        alive = positions(self.terms.offset < math.inf)
        for part in spans(alive.shape[0], self.batch_size()):
            self._nearest_by_rows(alive[part])
        self.all_folded = True

    def _pending(self, queries: Array, slots: Array) -> tuple[Array, Array]:
        """The queries' rows that no slot includes yet; and the place of each one's query."""
        xp, count = self.table_xp, queries.shape[0]
        if self.all_folded:
            return self.owner[:0], self.owner[:0]
        place = filled(self.slot.shape[0], count, queries)
        put(place, queries, indices(count, queries))
        place = place[self.owner]
        if self.summed and self.used:
            self._fold_by_columns(self.summed, (place < count) & ~self.folded, count)
        rows = positions((place < count) & ~self.folded)
        query = place[rows]
        put(self.folded, rows, slots[query] >= 0)
        order = xp.argsort(query, stable=True)
        return rows[order], query[order]

    def _fold_by_columns(self, columns: Columns, pending: Array, queries: int) -> None:
        xp = self.xp
        slot = xp.where(pending, self.slot[self.owner], -1)
        if plan.folds_by_columns(int(xp.count_nonzero(slot >= 0)), min(queries, self.used)):
            self.sorted_columns = self.sorted_columns or SortedColumns.of(xp, self.points, columns)
            fold_by_columns(self.kernels, self.sorted_columns, slot, self._everyone(), self.stored)
            self.folded |= slot >= 0

    def _give_slots(self, queries: Array) -> None:
        count, searched = self.count[queries], self.searched[queries]
        put(self.searched, queries, searched + count)
        pays = (count >= self.fewest_paying) | (searched >= count * self.most_searches)
        wanting = (self.slot[queries] < 0) & (count >= self.fewest_fitting) & pays
        if (new := queries[wanting]).shape[0]:
            first, self.used = self.used, self.used + new.shape[0]
            put(self.slot, new, first + indices(new.shape[0], new))
            self.stored[first : self.used, :] = 0.0
            self.most_cells = max(self.most_cells, self.used * self.stored.shape[1])

    def merge(self, a: Array, b: Array, height: Array) -> None:
        xp, linkage = self.xp, self.linkage
        offset, mass, size = self.terms.offset, self.terms.mass, self.terms.size
        self._update_stored(a, b)
        size_a, size_b = size[a], size[b]
        if linkage.centred:
            apart = height * (size_a + size_b) / (2 * size_a * size_b) if linkage.ward else height
            share = linkage.share(size_a, size_b)
            put(offset, a, -merged_spread(share, -offset[a], -offset[b], apart))
        put(offset, b, xp.inf)
        put(size, a, size_a + size_b)
        if not (self.reduction.largest or linkage.halves):
            put(mass, a, mass[a] + mass[b])
        if self.all_folded:
            return
        put(self.count, a, self.count[a] + self.count[b])
        put(self.searched, a, self.searched[a] + self.searched[b])
        self.call(self._move_rows, a, b)

    def _move_rows(self, a: Array, b: Array) -> None:
        clusters = self.slot.shape[0]
        self.owner = redirected(self.owner, clusters, b, a)
        if self.linkage.halves:
            factor = filled(clusters, 1.0, a)
            put(factor, a, 0.5)
            self.weight *= factor[self.owner]

    def _update_stored(self, a: Array, b: Array) -> None:
        xp, slot_a, slot_b = self.xp, self.slot[a], self.slot[b]
        put(self.slot, a, xp.maximum(slot_a, slot_b))
        put(self.slot, b, -1)
        if self.used:
            # An unstored part's rows are folded in at the next search.
            other, largest = xp.minimum(slot_a, slot_b), self.reduction.largest
            joins = Joins(a, b, other, largest, self.linkage.halves)
            self.call(self.kernels.join_stored, self.stored[: self.used, :], self.slot, joins)

    def compact(self, keep: Array) -> None:
        xp = self.xp
        super().compact(keep)
        number = filled(self.slot.shape[0], -1, keep)
        put(number, keep, indices(keep.shape[0], keep))
        self.count, self.searched, slot = self.count[keep], self.searched[keep], self.slot[keep]
        live = xp.sort(slot[slot >= 0])
        self.slot = xp.where(slot >= 0, xp.searchsorted(live, slot), -1)
        self.used = live.shape[0]
        self.call(self._renumber, keep, number, live)

    def _renumber(self, keep: Array, number: Array, live: Array) -> None:
        """Give each row its cluster's new `number`, and store only the `live` slots."""
        xp, old = self.table_xp, self.stored
        self.owner = number[self.owner]
        self._lay_out(keep.shape[0])
        # In place: each row moves towards the front of the buffer, onto rows already moved.
        for rows in spans(self.used, tile_cells(keep) // old.shape[1]):
            self.stored[rows, :] = xp.take(xp.take(old, live[rows], axis=0), keep, axis=1)
