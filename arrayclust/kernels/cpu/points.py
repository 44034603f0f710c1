"""Kernels over single points: a tile of distances, and nearest neighbours."""

from typing import Any

import numpy as np

from arrayclust.kernels import pair_work
from arrayclust.kernels.cpu.lanes import (
    LANES,
    any_in_both,
    item,
    load,
    multiply_add,
    splat,
    store,
    transpose_block,
    where,
)
from arrayclust.kernels.cpu.measures import between, fill_lane, new_panel, rough_squares
from arrayclust.kernels.cpu.runtime import in_parallel, inline, kernel, scratch
from arrayclust.kernels.measures import CentreSquares, Measure, Squares
from arrayclust.kernels.operands import Gauge

# Rows or clusters handled at a time, so that their values stay in the nearest cache.
CHUNK = 64
# With r the rough distance and e the error in the means, r - e bounds the true distance from
# below, and (r - e)^2 >= (1 - h) r^2 - e^2 / h. A mean c is off by at most 2^-53 |c|, so
# e <= 2^-52 |query| + 2^-53 r. We take h = 2^-20, and as much again to cover all rounding.
SHRINK = 1 - 2.0**-19
SLACK = 2.0 ** (-104 + 21)


def new_chunk() -> tuple[np.ndarray, np.ndarray]:
    return scratch(CHUNK, LANES), scratch(LANES, CHUNK)


@inline
def by_lane(chunk: Any, lines: Any) -> None:
    """Transpose, so that each lane's values lie side by side."""
    for j in range(0, CHUNK, 8):
        for lane in range(0, LANES, 8):
            transpose_block(chunk, j * LANES + lane, LANES, lines, lane * CHUNK + j, CHUNK)


def distances(measure: Measure, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    out = np.empty((len(x), len(y)))
    x, y = np.ascontiguousarray(x), np.ascontiguousarray(y)

    def task(part: slice, stop: np.ndarray) -> None:
        _distances(measure, x[part], y, out[part], new_panel(x), *new_chunk(), stop)

    in_parallel(task, len(x), LANES, pair_work(out.size, measure.width))
    return out


@kernel
def _distances(
    measure: Any, x: Any, y: Any, out: Any, panel: Any, chunk: Any, lines: Any, stop: Any
) -> None:
    for first in range(0, len(x), LANES):
        if stop[0]:
            return
        for lane in range(LANES):
            fill_lane(panel, lane, x, min(first + lane, len(x) - 1))
        for left in range(0, len(y), CHUNK):
            count = min(CHUNK, len(y) - left)
            for j in range(count):
                store(chunk, j * LANES, between(measure, panel, y, (left + j) * y.shape[1]))
            by_lane(chunk, lines)
            for lane in range(min(LANES, len(x) - first)):
                row, line = out[first + lane, left : left + count], lines[lane]
                for j in range(count):
                    row[j] = line[j]


def nearest(
    measure: Measure, points: np.ndarray, gauge: Gauge, queries: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    index, gap = np.empty(len(queries), dtype=np.int64), np.empty(len(queries))
    screen = isinstance(measure, Squares | CentreSquares)

    def task(part: slice, stop: np.ndarray) -> None:
        buffers = new_panel(points), scratch(5, LANES)
        _nearest(
            measure, points, gauge, screen, queries[part], index[part], gap[part], *buffers, stop
        )

    in_parallel(task, len(queries), LANES, pair_work(len(queries) * len(points), measure.width))
    return index, gap


@inline
def gauged(raw: Any, mass: Any, offset: Any, size_a: Any, size_b: Any, ward: bool) -> Any:
    """`Gauge`'s formula, given the product of the masses and the sum of the offsets."""
    value = raw / mass + offset
    return value * ((2 * size_a * size_b) / (size_a + size_b)) if ward else value


@kernel
def _nearest(
    measure: Any,
    points: Any,
    gauge: Any,
    screen: bool,
    queries: Any,
    index: Any,
    gap: Any,
    panel: Any,
    lines: Any,
    stop: Any,
) -> None:
    for first in range(0, len(queries), LANES):
        if stop[0]:
            return
        for lane in range(LANES):
            query = queries[min(first + lane, len(queries) - 1)]
            fill_lane(panel, lane, points, query)
            lines[0, lane], lines[1, lane] = gauge.label[query], gauge.offset[query]
            lines[2, lane], lines[3, lane] = gauge.mass[query], gauge.size[query]
        label, offset = load(lines, 0), load(lines, LANES)
        mass, size = load(lines, 2 * LANES), load(lines, 3 * LANES)
        floor = offset
        for k in range(measure.width):
            floor = floor - SLACK * load(panel, k * LANES) * load(panel, k * LANES)
        best, winner = splat(np.inf), splat(0.0)
        for j in range(len(points)):
            offset_j, size_j, at = item(gauge.offset, j), item(gauge.size, j), j * points.shape[1]
            if offset_j == np.inf:
                continue
            foreign = label != gauge.label[j]
            if screen:
                rough = rough_squares(measure.width, panel, points, at)
                low, limit = multiply_add(rough, SHRINK, floor + offset_j), best
                if gauge.ward:
                    low, limit = low * (size * (2 * size_j)), best * (size + size_j)
                if not any_in_both(low <= limit * (2 - SHRINK), foreign):
                    continue
            raw = between(measure, panel, points, at)
            value = gauged(raw, mass * gauge.mass[j], offset + offset_j, size, size_j, gauge.ward)
            better = where(foreign, value, np.inf) < best
            best, winner = where(better, value, best), where(better, j, winner)
        store(lines, 0, best)
        store(lines, LANES, winner)
        for lane in range(min(LANES, len(queries) - first)):
            gap[first + lane], index[first + lane] = lines[0, lane], int(lines[1, lane])
