"""Launching tiles.cu."""

import cupy

from arrayclust.backend.arrays import Array
from arrayclust.kernels.cuda.arguments import kernel_for, of_measure
from arrayclust.kernels.cuda.launcher import BLOCK, blocks_for, launch, splits_for
from arrayclust.kernels.measures import Measure

# As in measures.cuh.
TILE = 16


def distances(
    measure: Measure, x: Array, y: Array, power: float = 1.0, out: Array | None = None
) -> Array:
    m, n = x.shape[0], y.shape[0]
    out = cupy.empty((m, n)) if out is None else out
    # A thread has a row of the second table, so a short one would leave most of a block idle.
    if n < min(m, BLOCK // 2):
        _fill(measure, y, x, power, out, down=1, across=n, upper=False)
    else:
        _fill(measure, x, y, power, out, down=n, across=1, upper=False)
    return out


def upper_distances(measure: Measure, points: Array, rows: int, power: float, out: Array) -> None:
    later = points[1:, :]
    _fill(measure, points[:rows, :], later, power, out, down=later.shape[0], across=1, upper=True)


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
