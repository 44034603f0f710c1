"""Each row's sum of distances to each group of rows, by the quickest way that its metric allows."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from math import isqrt
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import (
    Array,
    Segments,
    down_rows,
    filled,
    indices,
    is_on_host,
    spans,
    two_sum,
)
from arrayclust.backend.blocks import at_once
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.selection import Backend
from arrayclust.common.threads import side_by_side
from arrayclust.distance.space import Space
from arrayclust.distance.tiles import tiles_of
from arrayclust.kernels.dispatch import primitives
from arrayclust.kernels.measures import CentreSquares, Columns, Squares, by_columns
from arrayclust.kernels.operands import SortedColumns
from arrayclust.kernels.work import pair_work

# Sorted columns pay from this many rows in all, and on average in each group.
FEWEST_SORTED, FEWEST_BY_COLUMNS = 3000, 100
# Below this share of its group's spread, the rounding of a mean is ignored.
NEGLIGIBLE_ERROR = 1e-14
# Each pair of rows is measured only once if all the sums fit in this many cells.
MOST_KEPT_SUMS = 2**25
# Up to this many groups in a tile, one sum for each is faster than a segmented reduction.
FEW_GROUPS = 100


class Block(NamedTuple):
    """The `sums` from the `rows` with these numbers to a run of `groups`."""

    rows: Array
    groups: slice
    sums: Array


def group_sums(
    space: Space, codes: np.ndarray, backend: Backend, weight: np.ndarray | None = None
) -> Iterator[Block]:
    """Blocks that cover each row and group once, with each row's groups in ascending order.

    `codes` numbers the groups from 0, and none is empty. The sums are not in the table's units.
    A distance counts by the `weight` of the row that it leads to.
    """
    count = int(codes.max()) + 1
    if needs_pairs(space, len(codes), count):
        return _by_pairs(space, codes, count, backend, weight)
    if type(space.measure) is Squares:
        return _by_means(space.points, codes, backend, weight)
    columns = by_columns(space.measure)
    assert columns is not None
    return _by_columns(space.points, columns, backend.asarray(codes), count, backend, weight)


def needs_pairs(space: Space, n: int, groups: int) -> bool:
    """Whether the sums take quadratic time."""
    if space.power != 1 or type(space.measure) is Squares:
        return space.power != 1
    return by_columns(space.measure) is None or n < max(FEWEST_SORTED, FEWEST_BY_COLUMNS * groups)


def _by_means(
    points: Array, codes: np.ndarray, backend: Backend, weight: np.ndarray | None
) -> Iterator[Block]:
    """Squared distances to a group add up to size * |x - mean|², plus the group's own scatter."""
    xp, (n, d), order = backend.xp, points.shape, np.argsort(codes, kind="stable")
    sizes = np.bincount(codes)
    kernels = primitives(backend, pair_work(n * len(sizes), d))
    size = backend.asarray(np.bincount(codes, weight).astype(float))
    starts = np.cumsum(sizes) - sizes

    def totals(centres: Array, *, squared: bool) -> Array:
        found = xp.zeros_like(centres[:, :1] if squared else centres)
        for rows in spans(n, tile_cells(points) // d):
            own = codes[order[rows]]
            diff = xp.take(points, backend.asarray(order[rows]), axis=0)
            diff -= xp.take(centres, backend.asarray(own), axis=0)
            terms = xp.vecdot(diff, diff)[:, None] if squared else diff
            if weight is not None:
                terms *= backend.asarray(weight[order[rows], None])
            found[own[0] : own[-1] + 1, :] += run_sums(terms, own, 0, backend)
        return found

    # About a row of the group, and with the mean's rounding error, so an offset costs no digits.
    first = xp.take(points, backend.asarray(order[starts]), axis=0)
    mean, error = two_sum(first, totals(first, squared=False) / size[:, None])
    rounding = xp.vecdot(error, error)
    spread = xp.maximum(totals(mean, squared=True)[:, 0] / size - rounding, 0.0)
    is_offset = bool(xp.any(rounding > NEGLIGIBLE_ERROR**2 * spread))
    measure = CentreSquares(d) if is_offset else Squares(d)
    mean = xp.concat([mean, error], axis=1) if is_offset else mean
    for rows in spans(n, max(8 * tile_cells(points) // max(len(sizes), d), 64)):
        x = points[rows, :]
        x = xp.concat([x, xp.zeros_like(x)], axis=1) if is_offset else x
        sums = (kernels.distances(measure, x, mean) + spread) * size
        yield Block(indices(n, x)[rows], slice(0, len(sizes)), sums)


def _by_columns(
    points: Array,
    columns: Columns,
    code: Array,
    count: int,
    backend: Backend,
    given: np.ndarray | None,
) -> Iterator[Block]:
    """For a measure that is a sum over the columns, each column needs only one sort."""
    xp, (n, d) = backend.xp, points.shape
    kernels, rows = primitives(backend, 50 * n * d * count), indices(n, code)
    # So many groups or columns at a time keep the scratch small.
    step, weight = (
        max(MOST_KEPT_SUMS // 16 // n, 32),
        backend.asarray(np.ones(n) if given is None else given / given.max()),
    )
    for groups in spans(count, step):
        sums, part = (filled((groups.stop - groups.start, n), 0.0, code) for _ in range(2))
        source = xp.where((code >= groups.start) & (code < groups.stop), code - groups.start, -1)
        for some in spans(d, step):
            own = Columns(columns.weight[some], columns.is_level[some], columns.total)
            ordered = SortedColumns.of(xp, points[:, some], own)
            kernels.column_sums(ordered, weight, source, rows, part)
            sums += part
        # The kernel weighs both rows of a pair.
        yield Block(rows, groups, (sums if given is None else sums / weight * float(given.max())).T)


def _by_pairs(
    space: Space, codes: np.ndarray, count: int, backend: Backend, weight: np.ndarray | None
) -> Iterator[Block]:
    xp, n, order = backend.xp, len(codes), np.argsort(codes, kind="stable")
    w = None if weight is None else backend.asarray(weight[order])
    codes, order = codes[order], backend.asarray(order)
    kernels = primitives(backend, pair_work(n * n // 4, space.measure.width), space.measure)
    tile_at = tiles_of(space.rows(order), kernels, space.power)
    side = isqrt(2 * tile_cells(order))
    # A tile also gives sums for the rows that are its columns, if there is room to keep them.
    later = filled((n, count), 0.0, order) if n * count <= MOST_KEPT_SUMS else None
    # A formula may be the user's function, which need not be safe on several threads.
    most = at_once(order) if kernels.TRAITS.is_fused else 1

    def tile_sums(rows: slice, columns: slice) -> Array:
        with np.errstate(over="ignore"):
            tile = tile_at(rows, columns)
        if columns == rows:
            # A row with nothing to compare would not be 0 from itself.
            own = indices(tile.shape[0], tile)
            tile = xp.where(own[:, None] == own, 0.0, tile)
        elif later is not None:
            own, terms = codes[rows], tile if w is None else tile * w[rows][:, None]
            later[columns, own[0] : own[-1] + 1] += run_sums(terms, own, 0, backend).T
        return run_sums(tile if w is None else tile * w[columns], codes[columns], 1, backend)

    for rows in spans(n, max(min(side, MOST_KEPT_SUMS // count), 1)):
        sums = filled((rows.stop - rows.start, count), 0.0, order)
        before = spans(rows.start if later is None else 0, 4 * side)
        tiles = [*before, rows, *spans(n, 4 * side, rows.stop)]
        found = side_by_side(partial(tile_sums, rows), tiles, most)
        for columns, part in zip(tiles, found, strict=True):
            sums[:, codes[columns.start] : codes[columns.stop - 1] + 1] += part
        yield Block(order[rows], slice(0, count), sums if later is None else sums + later[rows, :])


def run_sums(tile: Array, codes: np.ndarray, axis: int, backend: Backend) -> Array:
    """Sums along an axis, within each run of these ascending codes."""
    xp = backend.xp
    ends = np.searchsorted(codes, np.arange(codes[0], codes[-1] + 2))
    if len(ends) - 1 > FEW_GROUPS:
        if is_on_host(tile):
            return np.add.reduceat(tile, ends[:-1], axis)
        return Segments(backend.asarray(codes)).reduce(tile, xp.add, axis)
    runs = (tile[:, a:b] if axis else tile[a:b, :] for a, b in pairwise(ends.tolist()))
    return xp.stack(
        [xp.sum(run, axis=1) if axis else down_rows(xp.sum, run) for run in runs], axis=axis
    )
