"""Each row's sum of distances to each group of rows, by the quickest way that its metric allows."""

from collections.abc import Iterator
from itertools import pairwise
from math import isqrt
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, Segments, down_rows, filled, indices, spans, two_sum
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.selection import Backend
from arrayclust.distance.space import Space
from arrayclust.distance.tiles import tiles_of
from arrayclust.kernels.dispatch import primitives
from arrayclust.kernels.measures import CentreSquares, Columns, Squares, by_columns
from arrayclust.kernels.operands import SortedColumns
from arrayclust.kernels.work import pair_work

# Sorted columns pay from this many rows in all, and on average in each group.
FEWEST_SORTED, FEWEST_BY_COLUMNS = 3000, 100
# Below this share of its group's spread, the rounding of a mean is ignored.
NEGLIGIBLE = 1e-14
# Each pair of rows is measured only once if all the sums fit in this many cells.
MOST_KEPT_SUMS = 2**25
# Up to this many groups in a tile, one sum for each is faster than a segmented reduction.
FEW_GROUPS = 100


class Block(NamedTuple):
    """The `sums` from the `rows` with these numbers to a run of `groups`."""

    rows: Array
    groups: slice
    sums: Array


def group_sums(space: Space, codes: np.ndarray, backend: Backend) -> Iterator[Block]:
    """Blocks that cover each row and group once, with each row's groups in ascending order.

    `codes` numbers the groups from 0, and none is empty. The sums are not in the table's units.
    """
    sizes = np.bincount(codes)
    if type(space.measure) is Squares and space.power == 1:
        return _by_means(space.points, codes, sizes, backend)
    columns = by_columns(space.measure) if space.power == 1 else None
    if columns is not None and len(codes) >= max(FEWEST_SORTED, FEWEST_BY_COLUMNS * len(sizes)):
        return _by_columns(space.points, columns, backend.asarray(codes), len(sizes), backend)
    return _by_pairs(space, codes, len(sizes), backend)


def _by_means(
    points: Array, codes: np.ndarray, sizes: np.ndarray, backend: Backend
) -> Iterator[Block]:
    """Squared distances to a group add up to size * |x - mean|², plus the group's own scatter."""
    xp, (n, d), order = backend.xp, points.shape, np.argsort(codes, kind="stable")
    kernels = primitives(backend, pair_work(n * len(sizes), d))
    size, starts = backend.asarray(sizes.astype(float)), np.cumsum(sizes) - sizes

    def totals(centres: Array, *, squared: bool) -> Array:
        found = xp.zeros_like(centres[:, :1] if squared else centres)
        for rows in spans(n, tile_cells(points) // d):
            own = codes[order[rows]]
            diff = xp.take(points, backend.asarray(order[rows]), axis=0)
            diff -= xp.take(centres, backend.asarray(own), axis=0)
            terms = xp.vecdot(diff, diff)[:, None] if squared else diff
            found[own[0] : own[-1] + 1, :] += _run_sums(terms, own, 0, backend)
        return found

    # About a row of the group, and with the mean's rounding error, so an offset costs no digits.
    first = xp.take(points, backend.asarray(order[starts]), axis=0)
    mean, error = two_sum(first, totals(first, squared=False) / size[:, None])
    rounding = xp.vecdot(error, error)
    spread = xp.maximum(totals(mean, squared=True)[:, 0] / size - rounding, 0.0)
    is_offset = bool(xp.any(rounding > NEGLIGIBLE**2 * spread))
    measure = CentreSquares(d) if is_offset else Squares(d)
    mean = xp.concat([mean, error], axis=1) if is_offset else mean
    for rows in spans(n, max(8 * tile_cells(points) // max(len(sizes), d), 64)):
        x = points[rows, :]
        x = xp.concat([x, xp.zeros_like(x)], axis=1) if is_offset else x
        sums = (kernels.distances(measure, x, mean) + spread) * size
        yield Block(indices(n, x)[rows], slice(0, len(sizes)), sums)


def _by_columns(
    points: Array, columns: Columns, code: Array, count: int, backend: Backend
) -> Iterator[Block]:
    """For a measure that is a sum over the columns, each column needs only one sort."""
    xp, (n, d) = backend.xp, points.shape
    kernels, rows = primitives(backend, 50 * n * d * count), indices(n, code)
    # So many groups or columns at a time keep the scratch small.
    step, weight = max(MOST_KEPT_SUMS // 16 // n, 32), filled(n, 1.0, code)
    for groups in spans(count, step):
        sums, part = (filled((groups.stop - groups.start, n), 0.0, code) for _ in range(2))
        source = xp.where((code >= groups.start) & (code < groups.stop), code - groups.start, -1)
        for some in spans(d, step):
            own = Columns(columns.weight[some], columns.is_level[some], columns.total)
            ordered = SortedColumns.of(xp, points[:, some], own)
            kernels.column_sums(ordered, weight, source, rows, part)
            sums += part
        yield Block(rows, groups, sums.T)


def _by_pairs(space: Space, codes: np.ndarray, count: int, backend: Backend) -> Iterator[Block]:
    xp, n, order = backend.xp, len(codes), np.argsort(codes, kind="stable")
    codes, order = codes[order], backend.asarray(order)
    kernels = primitives(backend, pair_work(n * n // 4, space.measure.width), space.measure)
    tile_at = tiles_of(space.rows(order), kernels, space.power)
    side = isqrt(2 * tile_cells(order))
    # A tile also gives sums for the rows that are its columns, if there is room to keep them.
    later = filled((n, count), 0.0, order) if n * count <= MOST_KEPT_SUMS else None
    for rows in spans(n, max(min(side, MOST_KEPT_SUMS // count), 1)):
        sums = filled((rows.stop - rows.start, count), 0.0, order)
        before = spans(rows.start if later is None else 0, 4 * side)
        for columns in (*before, rows, *spans(n, 4 * side, rows.stop)):
            with np.errstate(over="ignore"):
                tile = tile_at(rows, columns)
            if columns == rows:
                # A row with nothing to compare would not be 0 from itself.
                own = indices(tile.shape[0], tile)
                tile = xp.where(own[:, None] == own, 0.0, tile)
            elif later is not None:
                own = codes[rows]
                later[columns, own[0] : own[-1] + 1] += _run_sums(tile, own, 0, backend).T
            own = codes[columns]
            sums[:, own[0] : own[-1] + 1] += _run_sums(tile, own, 1, backend)
        yield Block(order[rows], slice(0, count), sums if later is None else sums + later[rows, :])


def _run_sums(tile: Array, codes: np.ndarray, axis: int, backend: Backend) -> Array:
    """Sums along an axis, within each run of these ascending codes."""
    xp = backend.xp
    if codes[-1] - codes[0] >= FEW_GROUPS:
        return Segments(backend.asarray(codes)).reduce(tile, xp.add, axis)
    ends = pairwise(np.searchsorted(codes, np.arange(codes[0], codes[-1] + 2)).tolist())
    runs = (tile[:, a:b] if axis else tile[a:b, :] for a, b in ends)
    return xp.stack(
        [xp.sum(run, axis=1) if axis else down_rows(xp.sum, run) for run in runs], axis=axis
    )
