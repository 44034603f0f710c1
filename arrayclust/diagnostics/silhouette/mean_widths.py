"""The mean silhouette widths of several labellings of one table, sharing passes over its distances.

Rows that are together in every labelling make a cell. The sums of distances to the cells give
those to any labelling's groups, and a tree's cuts have no more cells than the finest has groups.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, indices, row_major, spans, to_host
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.selection import Backend
from arrayclust.common.progress import Advance
from arrayclust.diagnostics.silhouette.group_sums import MOST_KEPT_SUMS, group_sums, needs_pairs
from arrayclust.diagnostics.silhouette.silhouette import widths_from
from arrayclust.distance.space import Space
from arrayclust.table.weights import weight_of_one_row

# Where pairs are measured, labellings share a pass while a cell has this many rows on average.
CELL_ROWS = 100
# A sample is expected to have at least this many rows of each group that is so large.
FEWEST_DRAWN = 30


class Labellings(NamedTuple):
    """Row i has the label `labels[cells[i], j]` in labelling j, or -1. No cell is empty."""

    cells: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, labellings: list[np.ndarray]) -> "Labellings":
        found = cls(np.zeros(len(labellings[0]), np.int64), np.empty((1, 0), np.int64))
        for labels in labellings:
            found = found.joined(labels)
        return found

    def joined(self, labels: np.ndarray) -> "Labellings":
        span = int(labels.max()) + 2
        pairs, cells = np.unique(self.cells * span + labels + 1, return_inverse=True)
        return Labellings(cells, np.column_stack([self.labels[pairs // span], pairs % span - 1]))

    def sizes(self, weight: np.ndarray | None) -> list[np.ndarray]:
        """For each labelling: the size of the strays, and then those of its groups."""
        of_cells = np.bincount(self.cells, weight)
        return [np.bincount(labels + 1, of_cells) for labels in self.labels.T]

    def among(self, rows: np.ndarray) -> "Labellings":
        kept, cells = np.unique(self.cells[rows], return_inverse=True)
        return Labellings(cells, self.labels[kept])

    def batches(self, most_cells: int) -> Iterator["Labellings"]:
        """Runs of the labellings, each with at most so many cells unless one labelling has more."""
        if len(self.labels) <= max(most_cells, self.labels.max() + 2):
            yield self
            return
        batch = Labellings.of([self.labels[:, 0]])
        for labels in self.labels.T[1:]:
            if len((wider := batch.joined(labels)).labels) > most_cells:
                yield Labellings(batch.cells[self.cells], batch.labels)
                wider = Labellings.of([labels])
            batch = wider
        yield Labellings(batch.cells[self.cells], batch.labels)


def mean_widths(
    space: Space,
    found: Labellings,
    weight: np.ndarray | None,
    max_rows: int | None,
    rng: np.random.Generator,
    backend: Backend,
    advance: Advance,
) -> tuple[np.ndarray, int]:
    """Each labelling's mean width, and how many rows were measured. It advances by 1 in all.

    A stray has width 0, and a single group has none.
    """
    n, groups = len(found.cells), found.labels.max(axis=0) + 1
    if groups.max() < 2:
        return np.full(len(groups), np.nan), n
    is_slow = needs_pairs(space, n, groups.max() + 1) or n * groups.max() > MOST_KEPT_SUMS
    given = np.ones(n) if weight is None else weight
    itself = weight_of_one_row(given)
    if is_slow and max_rows is not None and n > max_rows:
        chance = _chances(found, given, max_rows)
        rows = np.flatnonzero(rng.random(n) < chance)
        space, found, n = space.rows(backend.asarray(rows)), found.among(rows), len(rows)
        weight = given[rows] / chance[rows]
        itself = itself[rows] + (weight - given[rows])
    most_cells = min(n // CELL_ROWS, MOST_KEPT_SUMS // n) if needs_pairs(space, n, 2) else 0
    totals = []
    for batch in found.batches(most_cells):
        share = batch.labels.shape[1] / len(groups) / n
        totals += _total_widths(space, batch, weight, itself, backend, advance, share)
    means = np.array(totals) / (n if weight is None else weight.sum())
    return np.where(groups > 1, means, np.nan), n


def _chances(found: Labellings, weight: np.ndarray, count: int) -> np.ndarray:
    """Each row's chance in a sample of about `count` rows, a quarter of them for small groups."""
    sizes = found.sizes(None)
    pairs = zip(sizes, found.labels.T, strict=True)
    smallest = np.min([own[labels + 1] for own, labels in pairs], axis=0)
    each = max(count / 4 / sum(map(len, sizes)), FEWEST_DRAWN)
    by_group = np.minimum(each / smallest, 1)[found.cells]
    by_weight = max(count - by_group.sum(), count / 2) * weight / weight.sum()
    return np.minimum(by_group + by_weight, 1)


def _total_widths(
    space: Space,
    found: Labellings,
    weight: np.ndarray | None,
    itself: np.ndarray,
    backend: Backend,
    advance: Advance,
    step: float,
) -> list[float]:
    xp, place = backend.xp, backend.asarray
    cell, own_weight = place(found.cells), place(itself)
    row_weight = place(np.ones(len(itself)) if weight is None else weight)
    sizes = [place(own[1:].astype(float)) for own in found.sizes(weight)]
    label_of, totals = place(np.ascontiguousarray(found.labels.T)), place(np.zeros(len(sizes)))
    for rows, sums in _whole_rows(space, found, weight, backend):
        cells, w, alone = cell[rows], row_weight[rows], own_weight[rows]
        for j, size in enumerate(sizes):
            if size.shape[0] < 2:
                continue
            numbers, label = indices(size.shape[0], size)[:, None], label_of[j, :][cells]
            to_groups = xp.astype(label_of[j, :] == numbers, xp.float64) @ sums
            group = xp.maximum(label, 0)
            within = xp.take_along_axis(to_groups, group[None, :], axis=0)[0, :]
            to_groups /= size[:, None]
            to_groups[label == numbers] = xp.inf
            rest = xp.where(label < 0, 0.0, size[group] - alone)
            totals[j] += w @ widths_from(within, rest, xp.min(to_groups, axis=0))
        advance(rows.shape[0] * step)
    return to_host(totals).tolist()


def _whole_rows(
    space: Space, found: Labellings, weight: np.ndarray | None, backend: Backend
) -> Iterator[tuple[Array, Array]]:
    """Some rows' numbers, and their (cells, rows) sums of distances."""
    parts, count = [], len(found.labels)
    for rows, groups, sums in group_sums(space, found.cells, backend, weight):
        parts.append(sums.T)
        if groups.stop == count:
            whole, parts = parts[0] if len(parts) == 1 else backend.xp.concat(parts), []
            for some in spans(rows.shape[0], max(tile_cells(whole) // count, 256)):
                yield rows[some], row_major(whole[:, some])
