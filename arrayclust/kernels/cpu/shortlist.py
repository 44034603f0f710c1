"""The float32 matrix product that shortlists neighbours, fused with the selection."""

from typing import Any

import numpy as np

from arrayclust.kernels.boxes import LEAF, SLACK
from arrayclust.kernels.cpu.boxes import (
    BEST,
    FLOOR,
    LABEL,
    build_boxes,
    enter_lane,
    new_walk,
    next_leaf,
    start_walk,
    ward_factor,
)
from arrayclust.kernels.cpu.compiling import inline, kernel, primitive
from arrayclust.kernels.cpu.lanes import LANES, any_in_both, load, multiply_add, store, where
from arrayclust.kernels.cpu.runtime import in_parallel, scratch
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import SHORTLIST_MARGIN, TINY, LinkageTerms, Sketch
from arrayclust.kernels.work import pair_work

# The lines of `narrow` after the columns.
OWN_FLOOR, OWN_SIZE, LIMIT, SCORE = range(4)
# The test in float32 lets through a little more than the list will take.
LENIENT = 1 + 2.0**-18


@primitive
def shortlist(
    sketch: Sketch,
    points: np.ndarray,
    terms: LinkageTerms,
    queries: np.ndarray,
    length: int,
) -> tuple[np.ndarray, np.ndarray]:
    width = sketch.rows.shape[1]
    candidates, values = (
        np.zeros((len(queries), length), np.int64),
        np.full((len(queries), length), np.inf),
    )
    prune = terms.boxed and len(queries) > LANES
    boxes = build_boxes(points, width, terms, prune)

    def task(part: slice, stop: np.ndarray) -> None:
        walk, narrow = new_walk(boxes), scratch(width + 4, LANES, dtype=np.float32)
        search = terms, queries[part], candidates[part], values[part]
        _shortlist(
            Squares(width),
            sketch,
            points,
            boxes,
            search,
            walk._replace(high=walk.low),
            narrow,
            stop,
        )

    in_parallel(task, len(queries), LANES, pair_work(len(queries) * len(points), width))
    return candidates, values[:, -1] * (sketch.scale * SHORTLIST_MARGIN)


@inline
def _offer(
    score: Any, j: int, first: int, search: Any, walk: Any, narrow: Any, scale: float
) -> None:
    """Put point j on the lists, kept in order, of the lanes for which it scores low enough."""
    (terms, queries, candidates, values), d = search, len(narrow) - 4
    low, limit = score - TINY, load(narrow, (d + LIMIT) * LANES)
    if terms.ward:
        size = load(narrow, (d + OWN_SIZE) * LANES)
        low, limit = low * size * (2 * terms.size[j]), limit * (size + terms.size[j])
    if not any_in_both(low <= limit, load(walk.lanes, LABEL) != terms.label[j]):
        return
    store(narrow, (d + SCORE) * LANES, where(low <= limit, score, np.inf))
    for lane in range(min(LANES, len(queries) - first)):
        if narrow[d + SCORE, lane] == np.inf:
            continue
        i, at = first + lane, values.shape[1] - 1
        value = max(narrow[d + SCORE, lane] - TINY, 0.0)
        if terms.ward:
            value *= ward_factor(terms.size[queries[i]], terms.size[j])
        if value < values[i, at] and terms.label[j] != terms.label[queries[i]]:
            while at and values[i, at - 1] > value:
                values[i, at], candidates[i, at] = values[i, at - 1], candidates[i, at - 1]
                at -= 1
            values[i, at], candidates[i, at] = value, j
            narrow[d + LIMIT, lane] = values[i, -1] * LENIENT
            walk.lanes[BEST // LANES, lane] = values[i, -1] * scale


@kernel
def _shortlist(
    measure: Any,
    sketch: Any,
    points: Any,
    boxes: Any,
    search: Any,
    walk: Any,
    narrow: Any,
    stop: Any,
) -> None:
    (rows, floors, scale), (terms, queries, _, _), d = sketch, search, measure.width
    for first in range(0, len(queries), LANES):
        if stop[0]:
            return
        start_walk(walk, boxes)
        for lane in range(LANES):
            query = queries[min(first + lane, len(queries) - 1)]
            enter_lane(walk, boxes, lane, terms, query)
            for k in range(d):
                walk.low[k, lane], narrow[k, lane] = points[query, k], -2 * rows[query, k]
                walk.lanes[FLOOR // LANES, lane] -= SLACK * points[query, k] ** 2
            narrow[d + OWN_FLOOR, lane], narrow[d + OWN_SIZE, lane] = (
                floors[query],
                terms.size[query],
            )
            narrow[d + LIMIT, lane] = np.inf
            if first + lane >= len(queries):
                # Nothing is below NaN, so a spare lane opens no box and lists no point.
                narrow[d + LIMIT, lane] = walk.lanes[BEST // LANES, lane] = np.nan
        own = load(narrow, (d + OWN_FLOOR) * LANES)
        while True:
            left = next_leaf(walk, boxes, measure, 1.0, terms.ward, len(rows))
            if left < 0:
                break
            last = min(left + LEAF, len(rows)) - 1
            for j0 in range(left, last + 1, 4):
                # Four points at a time, so that their sums overlap in the pipeline.
                j1, j2, j3 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last)
                y0, y1, y2, y3 = rows[j0], rows[j1], rows[j2], rows[j3]
                s0, s1, s2, s3 = (
                    own + floors[j0],
                    own + floors[j1],
                    own + floors[j2],
                    own + floors[j3],
                )
                for k in range(d):
                    x = load(narrow, k * LANES)
                    s0, s1 = multiply_add(x, y0[k], s0), multiply_add(x, y1[k], s1)
                    s2, s3 = multiply_add(x, y2[k], s2), multiply_add(x, y3[k], s3)
                for j in range(j0, j3 + 1):
                    _offer(s0, j, first, search, walk, narrow, scale)
                    s0, s1, s2 = s1, s2, s3
