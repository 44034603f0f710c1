"""Each point's several nearest, kept in a heap with the farthest first."""

from typing import Any

import numpy as np

from arrayclust.kernels.boxes import LEAF
from arrayclust.kernels.cpu.boxes import (
    BEST,
    LABEL,
    build_boxes,
    enter_lane,
    new_walk,
    next_leaf,
    start_walk,
)
from arrayclust.kernels.cpu.compiling import inline, kernel, primitive
from arrayclust.kernels.cpu.lanes import LANES, any_in_both, item, load, store
from arrayclust.kernels.cpu.measures import between, fill_lane, new_panel
from arrayclust.kernels.cpu.runtime import in_parallel, scratch
from arrayclust.kernels.measures import Measure, box_bound
from arrayclust.kernels.operands import LinkageTerms
from arrayclust.kernels.work import pair_work


@primitive
def nearest_several(
    measure: Measure, points: np.ndarray, terms: LinkageTerms, queries: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    index, value = np.zeros((len(queries), count), np.int64), np.full((len(queries), count), np.inf)
    bound, prune = box_bound(measure) or measure, terms.boxed
    boxes = build_boxes(points, measure.width, terms, prune)

    def task(part: slice, stop: np.ndarray) -> None:
        walk, panel = new_walk(boxes), new_panel(points)
        walk = walk._replace(low=panel, high=panel)
        search = terms, queries[part], index[part], value[part]
        _nearest_several(measure, bound, points, boxes, search, walk, scratch(LANES), stop)

    in_parallel(task, len(queries), LANES, pair_work(len(queries) * len(points), measure.width))
    return index, value


@inline
def _replace_farthest(index: Any, value: Any, i: int, j: int, found: float) -> None:
    at, count = 0, value.shape[1]
    while 2 * at + 1 < count:
        child = 2 * at + 1
        other = min(child + 1, count - 1)
        child = other if item(value, i * count + other) > item(value, i * count + child) else child
        if item(value, i * count + child) <= found:
            break
        value[i, at], index[i, at] = value[i, child], index[i, child]
        at = child
    value[i, at], index[i, at] = found, j


@kernel
def _nearest_several(
    measure: Any, bound: Any, points: Any, boxes: Any, search: Any, walk: Any, line: Any, stop: Any
) -> None:
    (terms, queries, index, value), panel, lanes = search, walk.low, walk.lanes
    for first in range(0, len(queries), LANES):
        if stop[0]:
            return
        start_walk(walk, boxes)
        for lane in range(LANES):
            query = queries[min(first + lane, len(queries) - 1)]
            fill_lane(panel, lane, points, query)
            enter_lane(walk, boxes, lane, terms, query)
            if first + lane >= len(queries):
                # Nothing is below NaN, so a spare lane opens no box and lists no point.
                lanes[BEST // LANES, lane] = np.nan
        while True:
            left = next_leaf(walk, boxes, bound, 1.0, terms.ward, len(points))
            if left < 0:
                break
            for j in range(left, min(left + LEAF, len(points))):
                found = between(measure, panel, points, j * points.shape[1])
                if not any_in_both(found < load(lanes, BEST), load(lanes, LABEL) != terms.label[j]):
                    continue
                store(line, 0, found)
                for lane in range(LANES):
                    if item(line, lane) < item(lanes, BEST + lane) and queries[first + lane] != j:
                        _replace_farthest(index, value, first + lane, j, item(line, lane))
                        lanes[BEST // LANES, lane] = value[first + lane, 0]
