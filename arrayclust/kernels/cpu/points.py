"""Kernels over single points: a tile of distances, and nearest neighbours."""

from typing import Any

import numpy as np

from arrayclust.kernels.boxes import LEAF, SHRINK, SLACK
from arrayclust.kernels.cpu.boxes import (
    BEST,
    FLOOR,
    LABEL,
    OFFSET,
    SIZE,
    build_boxes,
    enter_lane,
    new_walk,
    next_leaf,
    raised,
    start_walk,
    ward_factor,
)
from arrayclust.kernels.cpu.compiling import inline, kernel, primitive
from arrayclust.kernels.cpu.lanes import (
    LANES,
    any_in_both,
    item,
    larger,
    load,
    multiply_add,
    splat,
    store,
    transpose_block,
    where,
)
from arrayclust.kernels.cpu.listed import among_listed
from arrayclust.kernels.cpu.measures import between, fill_lane, new_panel, rough_squares
from arrayclust.kernels.cpu.runtime import in_parallel, read_only, scratch
from arrayclust.kernels.measures import CentreSquares, Measure, Squares, box_bound
from arrayclust.kernels.operands import LinkageTerms
from arrayclust.kernels.work import pair_work

FEW_QUERIES = 3
# A search with boxes takes as long as this many pairs, doubled for each column.
BOXED_PAIRS = 250


def new_chunk() -> tuple[np.ndarray, np.ndarray]:
    return scratch(LEAF, LANES), scratch(LANES, LEAF)


@inline
def by_lane(chunk: Any, lines: Any) -> None:
    """Transpose, so that each lane's values lie side by side."""
    for j in range(0, LEAF, 8):
        for lane in range(0, LANES, 8):
            transpose_block(chunk, j * LANES + lane, LANES, lines, lane * LEAF + j, LEAF)


@primitive
def distances(
    measure: Measure,
    x: np.ndarray,
    y: np.ndarray,
    power: float = 1.0,
    out: np.ndarray | None = None,
) -> np.ndarray:
    out, rows = np.empty((len(x), len(y))) if out is None else out, np.arange(len(x))
    _write(measure, x, y, power, out=out.reshape(-1), starts=rows * len(y), firsts=rows * 0)
    return out


@primitive
def upper_distances(
    measure: Measure, points: np.ndarray, rows: int, power: float, out: np.ndarray
) -> None:
    i = np.arange(rows)
    starts = i * (2 * len(points) - i - 3) // 2 - 1
    _write(measure, points[:rows], points, power, out=out, starts=starts, firsts=i + 1)


def _write(
    measure: Measure,
    x: np.ndarray,
    y: np.ndarray,
    power: float,
    *,
    out: np.ndarray,
    starts: np.ndarray,
    firsts: np.ndarray,
) -> None:
    """Write the value for x[i] and y[j] to out[starts[i] + j], for each j from firsts[i] on."""
    x, y = (read_only(np.ascontiguousarray(rows)) for rows in (x, y))

    def task(part: slice, stop: np.ndarray) -> None:
        places, buffers = (out, starts[part], firsts[part]), (new_panel(x), *new_chunk())
        _distances(measure, x[part], y, float(power), places, buffers, stop)

    in_parallel(task, len(x), LANES, pair_work(len(out), measure.width))


@kernel
def _distances(
    measure: Any, x: Any, y: Any, power: float, places: Any, buffers: Any, stop: Any
) -> None:
    (out, starts, firsts), (panel, chunk, lines) = places, buffers
    for first in range(0, len(x), LANES):
        if stop[0]:
            return
        for lane in range(LANES):
            fill_lane(panel, lane, x, min(first + lane, len(x) - 1))
        for left in range(firsts[first], len(y), LEAF):
            count = min(LEAF, len(y) - left)
            for j in range(count):
                value = between(measure, panel, y, (left + j) * y.shape[1])
                store(chunk, j * LANES, raised(value, power))
            by_lane(chunk, lines)
            for i in range(first, min(first + LANES, len(x))):
                if count == LEAF and firsts[i] <= left:
                    store(out, starts[i] + left, load(lines, (i - first) * LEAF))
                else:
                    for j in range(max(firsts[i], left), left + count):
                        out[starts[i] + j] = lines[i - first, j - left]


@primitive
def nearest(
    measure: Measure,
    points: np.ndarray,
    terms: LinkageTerms,
    queries: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    screen = isinstance(measure, (Squares, CentreSquares))
    if screen and len(queries) <= FEW_QUERIES:
        return among_listed(measure, points, terms, queries)
    index, height = np.empty(len(queries), dtype=np.int64), np.empty(len(queries))
    bound = box_bound(measure) or measure
    # For one panel, building the boxes costs as much as opening them all.
    prune = terms.boxed and len(queries) > LANES
    boxes = build_boxes(points, measure.width, terms, prune)

    def task(part: slice, stop: np.ndarray) -> None:
        walk, panel = new_walk(boxes), new_panel(points)
        walk = walk._replace(low=panel, high=panel)
        search = terms, queries[part], index[part], height[part]
        _nearest(measure, bound, screen, points, boxes, search, walk, stop)

    pairs = min(len(points), BOXED_PAIRS << measure.width) if prune else len(points)
    in_parallel(task, len(queries), LANES, pair_work(len(queries) * pairs, measure.width))
    return index, height


@kernel
def _nearest(
    measure: Any,
    bound: Any,
    screen: bool,
    points: Any,
    boxes: Any,
    search: Any,
    walk: Any,
    stop: Any,
) -> None:
    (terms, queries, index, height), panel, lanes = search, walk.low, walk.lanes
    for first in range(0, len(queries), LANES):
        if stop[0]:
            return
        start_walk(walk, boxes)
        for lane in range(LANES):
            query = queries[min(first + lane, len(queries) - 1)]
            fill_lane(panel, lane, points, query)
            enter_lane(walk, boxes, lane, terms, query)
        label, offset, size = load(lanes, LABEL), load(lanes, OFFSET), load(lanes, SIZE)
        floor = offset
        for k in range(measure.width if screen else 0):
            floor = floor - SLACK * load(panel, k * LANES) * load(panel, k * LANES)
        store(lanes, FLOOR, floor)
        best, winner, rank = splat(np.inf), splat(0.0), splat(np.inf)
        while True:
            left = next_leaf(walk, boxes, bound, 1.0, terms.ward, len(points))
            if left < 0:
                break
            for j in range(left, min(left + LEAF, len(points))):
                offset_j, size_j = item(terms.offset, j), item(terms.size, j)
                if offset_j == np.inf:
                    continue
                foreign, at = label != terms.label[j], j * points.shape[1]
                if screen:
                    rough = rough_squares(measure.width, panel, points, at)
                    low, limit = multiply_add(rough, SHRINK, floor + offset_j), best
                    if terms.ward:
                        low, limit = low * (size * (2 * size_j)), best * (size + size_j)
                    if not any_in_both(low <= limit * (2 - SHRINK), foreign):
                        continue
                value = between(measure, panel, points, at) + (offset + offset_j)
                if terms.ward:
                    value = value * ward_factor(size, size_j)
                if terms.floored:
                    value = larger(value, larger(size, size_j))
                value = where(foreign, value, np.nan)
                # Nearer, or as near and of lower rank.
                better = (
                    where(value < best, -1.0, where(value <= best, terms.rank[j], np.inf)) < rank
                )
                best, winner = where(better, value, best), where(better, j, winner)
                rank = where(better, terms.rank[j], rank)
            store(lanes, BEST, best)
        store(lanes, LABEL, winner)
        for lane in range(min(LANES, len(queries) - first)):
            height[first + lane] = item(lanes, BEST + lane)
            index[first + lane] = int(item(lanes, LABEL + lane))
