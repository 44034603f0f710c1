"""Clusters whose distances are a maximum or a sum over pairs of rows.

A small cluster recomputes its distances to the others from its rows at each search. From some
size on, a cluster gets a slot: one row of a stored matrix, which merges then update. That size is
the least that lets the slots fit the memory limit, so one mechanism covers everything from no
matrix to the whole. After a merge, only the rows not yet folded into the slot are measured.
"""

import math

from arrayclust.backend.arrays import Array, counting, filled, indices, put, redirected, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.waits import Subset, counted, if_valid, subset
from arrayclust.hierarchy import plan
from arrayclust.hierarchy.clusters import Clusters
from arrayclust.hierarchy.linkages import Linkage, merged_spread
from arrayclust.hierarchy.start import Arranged
from arrayclust.kernels.operands import Members, Reduction


class MemberClusters(Clusters):
    spare_searches = 2

    def __init__(self, start: Arranged, linkage: Linkage, memory_limit: int) -> None:
        super().__init__(start, linkage)
        xp, space, weight, n = self.xp, start.space, start.weight, start.weight.shape[0]
        largest = linkage.reduction == "max"
        self.reduction = Reduction(largest, 1.0 if largest else space.power * linkage.power)
        if not (largest or linkage.halves):
            self.terms.mass[...] = weight
        # For each row: its cluster, its weight in sums, and whether its cluster's slot includes it.
        self.owner, self.weight = indices(n, weight), self.terms.mass + 0.0
        self.folded = filled(n, False, weight)
        # For each cluster: its number of rows, and its row of `stored` or -1.
        self.count, self.slot = filled(n, 1, weight), filled(n, -1, weight)
        self.least_wanted = plan.worth_storing(space.measure, start.kernels, start.opened)
        cells = min(memory_limit // 8, n * (n // self.least_wanted))
        self.buffer = xp.empty(cells, dtype=xp.float64, device=weight.device)
        # The number of slots handed out, and an upper bound on it that is known without waiting
        # for a GPU. The rows of `stored` between the two hold zeros.
        self.next_slot, self.used = filled(1, 0, weight), 0
        self.most_cells = 0
        self._lay_out(n)

    @property
    def path(self) -> str:  # type: ignore[override]
        if self.most_cells >= self.owner.shape[0] ** 2:
            return "stored matrix"
        return "partly stored matrix" if self.most_cells else "matrix-free"

    def _lay_out(self, clusters: int) -> None:
        n, rows = self.owner.shape[0], min(self.buffer.shape[0] // clusters, clusters)
        # A view: the slice is contiguous.
        self.stored = self.xp.reshape(self.buffer[: rows * clusters], (rows, clusters))
        # At most n / least disjoint clusters have `least` rows, so the slots cannot run out.
        least = 1 if rows == clusters else n // (rows + 1) + 1
        self.least = max(least, self.least_wanted)

    def search_work(self) -> float:
        return super().search_work() * math.ceil(self.owner.shape[0] / self.slot.shape[0])

    def nearest(self, queries: Array) -> tuple[Array, Array]:
        xp = self.xp
        self._give_slots(queries)
        if queries.shape[0] == 1:
            asked = self.owner == queries
        else:
            is_query = filled(self.slot.shape[0], False, queries)
            put(is_query, queries, True)
            asked = is_query[self.owner]
        rows, valid = subset(asked & ~self.folded)
        owner = self.owner[rows]
        put(self.folded, rows, self.slot[owner] >= 0, valid=valid)
        query = if_valid(valid, xp.searchsorted(queries, owner), queries.shape[0])
        order = xp.argsort(query, stable=True)
        rows = rows[order]
        pending = Members(xp.take(self.points, rows, axis=0), query[order], self.weight[rows])
        return self.kernels.nearest_cluster(
            self.measure,
            self.reduction,
            pending,
            Members(self.points, self.owner, self.weight),
            self.stored,
            self.slot[queries],
            self.terms,
            queries,
        )

    def _give_slots(self, queries: Array) -> None:
        wanting = (self.slot[queries] < 0) & (self.count[queries] >= self.least)
        at, valid = subset(wanting)
        if at.shape[0]:
            slots = self.next_slot + counting(wanting)
            put(self.slot, queries[at], slots[at], valid=valid)
            self.next_slot = slots[-1:] + 1
            used = min(self.used + at.shape[0], self.stored.shape[0])
            if used > self.used:
                self.stored[self.used : used, :] = 0.0
            self.used = used

    def counted(self, *masks: Array) -> list[int]:
        """Also reads the number of slots in use, in the same wait for a GPU."""
        *counts, self.used = counted(*masks, also=self.next_slot)
        self.most_cells = max(self.most_cells, self.used * self.stored.shape[1])
        return counts

    def merge(self, a: Array, b: Array, height: Array, valid: Array | None) -> None:
        xp, linkage, (_, offset, mass, size, *_) = self.xp, self.linkage, self.terms
        self._update_stored(a, b, valid)
        size_a, size_b = size[a], size[b]
        if linkage.centred:
            apart = height * (size_a + size_b) / (2 * size_a * size_b) if linkage.ward else height
            share = linkage.share(xp, size_a, size_b)
            put(offset, a, -merged_spread(share, -offset[a], -offset[b], apart), valid=valid)
        put(offset, b, xp.inf, valid=valid)
        put(size, a, size_a + size_b, valid=valid)
        put(mass, a, linkage.update(xp, mass[a], mass[b]), valid=valid)
        put(self.count, a, self.count[a] + self.count[b], valid=valid)
        self.owner = redirected(self.owner, mass.shape[0], b, if_valid(valid, a, b))
        if linkage.halves:
            factor = xp.ones_like(mass)
            put(factor, a, 0.5, valid=valid)
            self.weight *= factor[self.owner]

    def _update_stored(self, a: Array, b: Array, valid: Array | None) -> None:
        xp, update, stored = self.xp, self.linkage.update, self.stored
        slot_a, slot_b = self.slot[a], self.slot[b]
        kept, other = xp.maximum(slot_a, slot_b), xp.minimum(slot_a, slot_b)
        put(self.slot, a, kept, valid=valid)
        put(self.slot, b, -1, valid=valid)
        # An unstored part counts as zeros here: its rows are folded in at the next search.
        changed = if_valid(valid, kept >= 0 if self.linkage.halves else other >= 0, False)
        self._update_rows(kept, other, subset(changed))
        for rows in spans(self.used, tile_cells(a) // min(8 * a.shape[0], stored.shape[1])):
            band = stored[rows, :]
            merged = update(xp, xp.take(band, a, axis=1), xp.take(band, b, axis=1))
            put(band, a, merged, axis=1, valid=valid)

    def _update_rows(self, kept: Array, other: Array, changed: Subset) -> None:
        """Update the stored rows `kept` with the rows `other`, for the pairs that are `changed`."""
        xp, update, stored = self.xp, self.linkage.update, self.stored
        kept, other, valid = kept[changed.at], other[changed.at], changed.valid
        if valid is not None:
            # Padded entries must name slots that exist and that no valid pair writes. Listing the
            # pairs by slot pads them with such slots.
            partner = filled(self.used + 1, -2, kept)
            put(partner, xp.where(valid, kept, self.used), other)
            kept, valid = subset(partner[: self.used] > -2, kept.shape[0])
            other = partner[kept]
        for part in spans(kept.shape[0], tile_cells(kept) // stored.shape[1]):
            second = xp.take(stored, xp.maximum(other[part], 0), axis=0)
            if self.linkage.halves:
                second *= xp.astype(other[part] >= 0, xp.float64)[:, None]
            merged = update(xp, xp.take(stored, kept[part], axis=0), second)
            put(stored, kept[part], merged, valid=None if valid is None else valid[part])

    def compact(self, keep: Array) -> None:
        xp, old = self.xp, self.stored
        super().compact(keep)
        number = filled(self.slot.shape[0], -1, keep)
        put(number, keep, indices(keep.shape[0], keep))
        self.owner, self.count, slot = number[self.owner], self.count[keep], self.slot[keep]
        at, valid = subset(slot >= 0, self.used)
        live = xp.sort(if_valid(valid, slot[at], self.used - 1))
        self.slot = xp.where(slot >= 0, xp.searchsorted(live, slot), -1)
        self.next_slot[...], self.used = xp.count_nonzero(slot >= 0), live.shape[0]
        self._lay_out(keep.shape[0])
        # In place: each row moves towards the front of the buffer, onto rows already moved.
        for rows in spans(self.used, tile_cells(keep) // old.shape[1]):
            moved = xp.take(xp.take(old, live[rows], axis=0), keep, axis=1)
            if valid is not None:
                moved = xp.where(indices(self.used, keep)[rows, None] < self.next_slot, moved, 0.0)
            self.stored[rows, :] = moved
