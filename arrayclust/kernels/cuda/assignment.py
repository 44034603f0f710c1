"""The K-means step: labels by float16 or float32 products, an exact recheck, and the tally."""

from typing import Any

import cupy

from arrayclust.backend.arrays import Array, positions
from arrayclust.backend.gpu import current_card
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.row_tiles import row_tiles, widened
from arrayclust.kernels.cuda.arguments import of_table
from arrayclust.kernels.cuda.launcher import (
    BLOCK,
    Kernel,
    batches,
    blocks_for,
    launch,
    length_of,
    splits_for,
)
from arrayclust.kernels.cuda.screening import HALVES, SINGLES
from arrayclust.kernels.cuda.tiles import TILE, distances
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import TINY, Drift, Tally, float32_error, float32_frame
from arrayclust.kernels.rounding import RoundedRows
from arrayclust.kernels.work import pair_work

# As in assignment.cu.
SLAB, GROUP = 16, 96
# A split has sums of its own, so it needs this many rows for each centre.
ROWS_PER_SUM = 16
# With more columns, float32's error bound decides nothing.
MOST_SCREENED_COLUMNS = 100_000
# Any card's tensor cores are at least this many times quicker than its float64.
HALF_SPEEDUP = 8
# A row's buckets count for this many cells of a tile, and a copy of rows may be this many tiles.
BUCKET_CELLS, GATHERED_TILES = 4, 8


def assign(
    x: Array,
    weight: Array | None,
    centres: Array,
    labels: Array | None = None,
    out: Array | None = None,
) -> Tally:
    labels = cupy.empty(x.shape[0], cupy.int64) if labels is None else labels
    _label_all(x, centres, labels, out)
    return _tally(x, weight, centres, labels)


def reassign(
    x: Array,
    weight: Array | None,
    centres: Array,
    labels: Array,
    bounds: Array,
    drift: Drift,
    rounded: RoundedRows | None = None,
) -> Tally:
    """Every row is screened afresh, since the drift of many centres leaves few bounds standing."""
    old = labels.copy()
    if rounded is None:
        _label_all(x, centres, labels, bounds)
        cupy.sqrt(bounds, out=bounds)
    else:
        _label_in_half(x, rounded, centres, labels, bounds)
        _label_again(x, centres, labels, bounds)
    if not drift.changes_only:
        return _tally(x, weight, centres, labels)
    if not (moved := positions(labels != old)).shape[0]:
        return Tally(cupy.zeros(centres.shape[0]), *cupy.zeros((2, *centres.shape)))
    return _tally(x, weight, centres, labels, moved=moved, old=old)


def _tally(
    x: Array,
    weight: Array | None,
    centres: Array,
    labels: Array,
    *,
    moved: Array | None = None,
    old: Array | None = None,
) -> Tally:
    """Of all the rows; or of those that `moved`, less what they added to their `old` groups."""
    (k, d), entries = centres.shape, x.shape[0] if moved is None else 2 * moved.shape[0]
    blocks, cells = -(-d // SLAB) * -(-k // GROUP), 2 * d + 1
    most = min(entries // max(BLOCK, ROWS_PER_SUM * k), tile_cells(x) // (k * cells))
    sums = cupy.empty((splits := splits_for(blocks, most), k, cells))
    given = of_table(x) | {"centres": centres, "k": k, "labels": labels}
    given |= {"weight": weight, "weights": length_of(weight), "splits": splits, "cells": cells}
    given |= {"moved": moved, "moves": length_of(moved), "old": old, "olds": length_of(old)}
    launch(Kernel("assignment.cu", "tally"), (blocks, splits), **given, sums=sums)
    total = sums.sum(axis=0)
    return Tally(total[:, -1], total[:, :d], total[:, d:-1])


def _label_in_half(
    x: Array, rounded: RoundedRows, centres: Array, labels: Array, bounds: Array
) -> None:
    """The labels and bounds of `reassign`, but -1 where too many centres are in doubt."""
    (k, d), (rows, floors, _), rounding = centres.shape, rounded.sketch, rounded.rounding
    near, rows = rounding.rounded(centres), rows.view(cupy.float32)
    screened = {"centres": near.sketch.rows.view(cupy.float32), "floors": near.sketch.floors}
    exact = {"centres": centres, "slack": near.slack, "low": rounding.low, "high": rounding.high}
    for tile in row_tiles(x, width=BUCKET_CELLS):
        for part in batches(tile.stop, pair_work(k, d) / HALF_SPEEDUP, tile.start):
            n = part.stop - part.start
            buckets = {
                "winners": cupy.empty((n, HALVES.buckets), cupy.int32),
                "bests": cupy.empty((n, HALVES.buckets), cupy.float32),
                "seconds": cupy.empty((n, HALVES.buckets), cupy.float32),
                "k": k,
            }
            own = {"rows": rows[part], "row_floors": floors[part], "n": n, "words": rows.shape[1]}
            kernel = Kernel("half_labels.cu", "best_centres")
            launch(kernel, (-(-n // HALVES.own), 1), **own, **screened, **buckets)
            launch(
                Kernel("half_labels.cu", "settle"),
                (blocks_for(n * HALVES.buckets), 1),
                **of_table(x[part]) | exact | buckets,
                row_slack=rounded.slack[part],
                tiny=TINY,
                labels=labels[part],
                bounds=bounds[part],
            )


def _label_again(x: Array, centres: Array, labels: Array, bounds: Array) -> None:
    """The finer second try, for the rows that float16 has left."""
    unsure = positions(labels < 0)
    for part in row_tiles(x, unsure.shape[0], -(-x.shape[1] // GATHERED_TILES)):
        rows = unsure[part]
        found, squares = cupy.empty_like(rows), cupy.empty((rows.shape[0], 2))
        _label_all(x[rows], centres, found, squares)
        labels[rows], bounds[rows] = found, cupy.sqrt(squares)


def _label_all(x: Array, centres: Array, labels: Array, out: Array | None) -> None:
    k, d = centres.shape
    # One tile of centres in float64 takes no longer than the screen, unless float64 is slow.
    pays = (k > TILE or current_card().is_slow_in_float64) and d <= MOST_SCREENED_COLUMNS
    screen = _screen_of(centres) if pays else None
    for rows in batches(x.shape[0], pair_work(k, d)):
        _label(x[rows, :], centres, screen, labels[rows], None if out is None else out[rows, :])


def _screen_of(centres: Array) -> dict[str, Any]:
    (origin, unit), error = float32_frame(centres), float32_error(centres.shape[1])
    near = (centres - origin) * unit
    floors = ((near * near).sum(axis=1) * (1 - error)).astype(cupy.float32)
    frame = {"origin": origin, "unit": unit, "error": error, "tiny": TINY}
    return frame | {"centres": near.astype(cupy.float32), "floors": floors}


def _label(
    x: Array, centres: Array, screen: dict[str, Any] | None, labels: Array, out: Array | None
) -> None:
    n, outs = x.shape[0], length_of(out)
    given = of_table(x) | {"k": centres.shape[0], "labels": labels, "out": out}
    if screen:
        launch(
            Kernel("labels.cu", "screen_labels"),
            (-(-n // SINGLES.own), 1),
            **given,
            **screen,
            outs=outs,
        )
        _recheck(x, centres, labels, out)
    else:
        kernel = Kernel("assignment.cu", "exact_labels")
        launch(kernel, (blocks_for(n), 1), **given, centres=centres, outs=outs)
    if outs:
        launch(Kernel("assignment.cu", "own_squares"), (blocks_for(n), 1), **given, centres=centres)


def _recheck(x: Array, centres: Array, labels: Array, out: Array | None) -> None:
    """Label the rows that the screen left in doubt. Tiles fill the card even if they are few."""
    unsure = positions(labels < 0)
    for part in row_tiles(x, unsure.shape[0], max(centres.shape)):
        squares = distances(Squares(x.shape[1]), widened(x[rows := unsure[part]]), centres)
        labels[rows] = nearest = squares.argmin(axis=1)
        if out is not None:
            squares[cupy.arange(rows.shape[0]), nearest] = cupy.inf
            out[rows, 1] = squares.min(axis=1)
