"""Launching tiles.cu."""

import cupy

from arrayclust.backend.arrays import Array
from arrayclust.kernels.cuda.arguments import kernel_for, measuring_work, of_measure
from arrayclust.kernels.cuda.launcher import BLOCK, batches, blocks_for, launch, splits_for
from arrayclust.kernels.measures import Measure

# As in measures.cuh.
TILE = 16


def distances(
    measure: Measure, x: Array, y: Array, power: float = 1.0, out: Array | None = None
) -> Array:
    m, n = x.shape[0], y.shape[0]
    out = cupy.empty((m, n)) if out is None else out
    # A thread has a row of the second table, so a short one would leave most of a block idle.
    is_turned = n < min(m, BLOCK // 2)
    work = measuring_work(measure, max(n, TILE if is_turned else BLOCK))
    for rows in batches(m, work, together=BLOCK if is_turned else TILE):
        if is_turned:
            _fill(measure, y, x[rows, :], power, out[rows, :], down=1, across=n, upper=False)
        else:
            _fill(measure, x[rows, :], y, power, out[rows, :], down=n, across=1, upper=False)
    return out


def upper_distances(measure: Measure, points: Array, rows: int, power: float, out: Array) -> None:
    n = points.shape[0]
    for part in batches(rows, measuring_work(measure, n), together=TILE):
        first, end = (row * (2 * n - row - 1) // 2 for row in (part.start, part.stop))
        some, later = points[part, :], points[part.start + 1 :, :]
        _fill(measure, some, later, power, out[first:end], down=len(later), across=1, upper=True)


def _fill(measure: Measure, x: Array, y: Array, power: float, out: Array, **layout: int) -> None:
    if not out.size:
        return
    (rows, stride), blocks = x.shape, blocks_for(y.shape[0])
    kernel = kernel_for("tiles.cu", "distances", measure)
    tables = {"points": x, "rows": rows, "stride": stride, "own": y.T, "n": y.shape[0]}
    grid = blocks, splits_for(blocks, -(-rows // TILE))
    launch(
        kernel, grid, **of_measure(measure), **tables, **layout, power=power, out=out, outs=out.size
    )
