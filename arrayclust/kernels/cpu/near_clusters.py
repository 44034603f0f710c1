"""Each cluster's nearest, with rows visited only for the few clusters that cores leave in doubt."""

from typing import Any, NamedTuple

import numpy as np

from arrayclust.kernels.boxes import LEAF, SHRINK
from arrayclust.kernels.cpu.boxes import (
    BEST,
    LABEL,
    OFFSET,
    SIZE,
    Boxes,
    across_gaps,
    boxes_around,
    enter_lane,
    new_walk,
    next_leaf,
    raised,
    start_walk,
    ward_factor,
)
from arrayclust.kernels.cpu.cluster_pairs import farthest_pair, new_bench, pair_sum
from arrayclust.kernels.cpu.compiling import inline, kernel
from arrayclust.kernels.cpu.cores import LEVEL, MEAN, RANGE, Cores, Grouped, Runs, summarised
from arrayclust.kernels.cpu.lanes import LANES, item, least, load, splat, store, where
from arrayclust.kernels.cpu.points import by_lane, new_chunk
from arrayclust.kernels.cpu.runtime import in_parallel
from arrayclust.kernels.measures import Gower, Measure, box_bound, by_columns, convex
from arrayclust.kernels.operands import LinkageTerms, Reduction
from arrayclust.kernels.work import pair_work


class ClusterSearch(NamedTuple):
    """The `queries`, and each one's nearest cluster so far with its `height`."""

    terms: LinkageTerms
    queries: np.ndarray
    nearest: np.ndarray
    height: np.ndarray
    # Where ranks ascend with the clusters' numbers, a later cluster loses any tie.
    ascending: bool


class _Summarised(NamedTuple):
    """All the clusters, from their rows up to the boxes around their cores."""

    rows: Grouped
    runs: Runs
    cores: Cores
    boxes: Boxes


def search_near(
    measure: Measure, reduction: Reduction, rows: Grouped, search: ClusterSearch, which: np.ndarray
) -> None:
    """Answer the queries numbered in `which`, for a measure that has a box bound."""
    terms, queries, width = search.terms, search.queries[which], measure.width
    bound, kinds = box_bound(measure) or measure, np.where(convex(measure), MEAN, RANGE)
    # Only a measure that is its own bound is also bounded from above.
    with_runs = reduction.largest and type(bound) is type(measure)
    cap = np.empty(0)
    if columns := by_columns(bound):
        kinds[columns.is_level], cap = LEVEL, np.where(columns.is_level, 1.0, np.inf)
        bound = Gower(width, columns.weight, np.full(width, np.inf), columns.total)
    cores, runs = summarised(rows, kinds, with_runs=with_runs)
    boxes = boxes_around(*cores, cap, terms)
    measures, clusters = (measure, bound), _Summarised(rows, runs, cores, boxes)

    def task(part: slice, stop: np.ndarray) -> None:
        buffers = new_walk(boxes), *new_chunk(), new_bench(width)
        _search_near(measures, reduction, clusters, search, which[part], buffers, stop)

    count = int((rows.starts[queries + 1] - rows.starts[queries]).sum())
    grain = LANES if count < LANES * len(which) else 1
    in_parallel(task, len(which), grain, pair_work(count * min(len(rows.points), 1000), width))


@inline
def _bound(measure: Any, power: float, clusters: Any, terms: Any, j: int, walk: Any) -> Any:
    """For each lane, a lower bound on its height to cluster j; inf if the two cannot merge."""
    cores, cap = clusters.cores, clusters.boxes.cap
    bound = raised(across_gaps(measure, walk, cores, cap, j), power) * SHRINK
    bound = bound + (load(walk.lanes, OFFSET) + item(terms.offset, j))
    if terms.ward:
        bound = bound * ward_factor(load(walk.lanes, SIZE), item(terms.size, j))
    return where(load(walk.lanes, LABEL) != terms.label[j], bound, np.inf)


@inline
def _try(
    measure: Any, reduction: Any, clusters: Any, search: Any, i: int, j: int, bench: Any, stop: Any
) -> None:
    """Measure query i against cluster j, and keep the link if it is the best so far."""
    rows, terms, index, height = clusters.rows, search.terms, search.nearest, search.height
    query, starts = search.queries[i], rows.starts
    mass, offset = terms.mass[query] * terms.mass[j], terms.offset[query] + terms.offset[j]
    factor = ward_factor(terms.size[query], terms.size[j]) if terms.ward else 1.0
    # The same order from either end, so that both get the same sum.
    in_order = (starts[query + 1] - starts[query], query) < (starts[j + 1] - starts[j], j)
    a, b = (query, j) if in_order else (j, query)
    if reduction.largest:
        limit = (height[i] / factor * (2 - SHRINK) - offset) * mass
        raw = farthest_pair(measure, rows, clusters.runs, a, b, limit, bench, stop)
    else:
        raw = pair_sum(measure, reduction.power, rows, a, b, bench, stop)
    value = (raw / mass + offset) * factor
    if value < height[i] or (value == height[i] and terms.rank[j] < terms.rank[index[i]]):
        height[i], index[i] = value, j


@kernel
def _search_near(
    measures: Any, reduction: Any, clusters: Any, search: Any, which: Any, buffers: Any, stop: Any
) -> None:
    (measure, bound), (walk, chunk, lines, bench) = measures, buffers
    cores, boxes = clusters.cores, clusters.boxes
    terms, queries, height = search.terms, search.queries, search.height
    for first in range(0, len(which), LANES):
        count = min(LANES, len(which) - first)
        start_walk(walk, boxes)
        for lane in range(LANES):
            query = queries[which[first + min(lane, count - 1)]]
            enter_lane(walk, boxes, lane, terms, query)
            for k in range(measure.width):
                walk.low[k, lane], walk.high[k, lane] = cores.low[query, k], cores.high[query, k]
                walk.share[k, lane] = cores.share[query, k]
            if lane >= count:
                # No bound is below NaN, so a spare lane opens no box.
                walk.lanes[BEST // LANES, lane] = np.nan
        while not stop[0]:
            left = next_leaf(walk, boxes, bound, reduction.power, terms.ward, len(terms.label))
            if left < 0:
                break
            for j in range(left, left + LEAF):
                bounds = splat(np.inf)
                if j < len(terms.label) and terms.offset[j] < np.inf:
                    bounds = _bound(bound, reduction.power, clusters, terms, j, walk)
                store(chunk, (j - left) * LANES, bounds)
            by_lane(chunk, lines)
            for lane in range(count):
                i = which[first + lane]
                # The lowest bound first, since its height usually rules the others out.
                for _ in range(LEAF):
                    lowest, at = least(load(lines, lane * LEAF)), 0
                    if lowest > height[i] or lowest == np.inf:
                        break
                    while lines[lane, at] != lowest:
                        at += 1
                    lines[lane, at] = np.inf
                    _try(measure, reduction, clusters, search, i, left + at, bench, stop)
                walk.lanes[BEST // LANES, lane] = height[i]
