"""The K-means step: labels by float32 products, an exact recheck, and the tally."""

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
from arrayclust.kernels.cuda.search import OWN
from arrayclust.kernels.cuda.tiles import TILE, distances
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import TINY, Tally, float32_error, float32_frame
from arrayclust.kernels.work import pair_work

# As in assignment.cu.
SLAB, GROUP = 16, 96
# A split has sums of its own, so it needs this many rows for each centre.
ROWS_PER_SUM = 16
# With more columns, float32's error bound decides nothing.
MOST_SCREENED_COLUMNS = 100_000


def assign(
    x: Array,
    weight: Array | None,
    centres: Array,
    labels: Array | None = None,
    out: Array | None = None,
) -> Tally:
    (n, d), k = x.shape, centres.shape[0]
    labels = cupy.empty(n, cupy.int64) if labels is None else labels
    # One tile of centres in float64 takes no longer than the screen, unless float64 is slow.
    pays = (k > TILE or current_card().is_slow_in_float64) and d <= MOST_SCREENED_COLUMNS
    screen = _screen_of(centres) if pays else None
    for rows in batches(n, pair_work(k, d)):
        _label(x[rows, :], centres, screen, labels[rows], None if out is None else out[rows, :])

    blocks, cells = -(-d // SLAB) * -(-k // GROUP), 2 * d + 1
    splits = splits_for(
        blocks, min(n // max(BLOCK, ROWS_PER_SUM * k), tile_cells(x) // (k * cells))
    )
    sums = cupy.empty((splits, k, cells))
    given = of_table(x) | {"centres": centres, "k": k, "labels": labels}
    given |= {"weight": weight, "weights": length_of(weight), "splits": splits, "cells": cells}
    launch(Kernel("assignment.cu", "tally"), (blocks, splits), **given, sums=sums)
    total = sums.sum(axis=0)
    return Tally(total[:, -1], total[:, :d], total[:, d:-1])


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
            Kernel("screening.cu", "screen_labels"), (-(-n // OWN), 1), **given, **screen, outs=outs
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
