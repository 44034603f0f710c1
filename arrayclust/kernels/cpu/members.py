"""The kernel that reduces distances by cluster, and finds each cluster's nearest."""

from typing import Any, NamedTuple

import numpy as np

from arrayclust.kernels.boxes import LEAF, suits_cores
from arrayclust.kernels.cpu.boxes import (
    BEST,
    Walk,
    build_boxes,
    enter_lane,
    new_walk,
    next_leaf,
    raised,
    start_walk,
    ward_factor,
)
from arrayclust.kernels.cpu.compiling import inline, kernel, primitive
from arrayclust.kernels.cpu.cores import grouped
from arrayclust.kernels.cpu.lanes import LANES, any_in_both, item, larger, load, splat, store
from arrayclust.kernels.cpu.measures import between, fill_lane
from arrayclust.kernels.cpu.near_clusters import ClusterSearch, search_near
from arrayclust.kernels.cpu.points import by_lane, new_chunk
from arrayclust.kernels.cpu.runtime import in_parallel, scratch
from arrayclust.kernels.measures import Measure, box_bound
from arrayclust.kernels.operands import LinkageTerms, Members, Reduction
from arrayclust.kernels.work import pair_work

# A leaf's values for one query are handled as one vector.
assert LEAF == LANES
FEW_ROWS = 4


class _Sides(NamedTuple):
    """The two sides of a fold, and the stored rows into which it goes."""

    # Query i has the pending rows from `starts[i]` on.
    pending: Members
    starts: np.ndarray
    # Leaf i of the clusters has everyone's rows from `leaf_rows[i]` on.
    everyone: Members
    leaf_rows: np.ndarray
    stored: np.ndarray
    slots: np.ndarray


class _FoldScratch(NamedTuple):
    panels: np.ndarray
    chunk: np.ndarray
    lines: np.ndarray
    raw: np.ndarray
    walk: Walk


@primitive
def nearest_cluster(
    measure: Measure,
    reduction: Reduction,
    pending: Members,
    everyone: Members,
    stored: np.ndarray,
    slots: np.ndarray,
    terms: LinkageTerms,
    queries: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    index, height = np.zeros(len(queries), dtype=np.int64), np.full(len(queries), np.inf)
    ascending = not terms.boxed and bool((terms.rank[1:] > terms.rank[:-1]).all())
    search, clusters = ClusterSearch(terms, queries, index, height, ascending), len(terms.label)
    # Summarising every cluster does not pay for a panel or two of rows.
    by_cores = terms.boxed and len(pending.owner) > 2 * LANES and suits_cores(measure)
    few = FEW_ROWS if terms.boxed else 3 * FEW_ROWS
    if len(pending.owner) <= few and len(queries) <= LANES + FEW_ROWS:
        panel, raw = np.empty((measure.width + 2, LANES)), np.empty(clusters)
        _fold_few(measure, *reduction, *pending, *everyone, stored, slots, search, panel, raw)
        return index, height
    starts = np.searchsorted(pending.owner, np.arange(len(queries) + 1))
    counts = np.diff(starts)
    if by_cores:
        rows = grouped(everyone, clusters)
        owner = np.repeat(np.arange(clusters), np.diff(rows.starts))
        everyone = Members(rows.points, owner, rows.weight)
    elif len(pending.owner):
        everyone = everyone.by_owner(np)

    def scan(part: slice, stop: np.ndarray) -> None:
        _scan_stored(stored, slots, search, ready[part])

    def fold(which: np.ndarray, prune: bool) -> None:
        count, bound = counts[which].sum(), box_bound(measure) or measure
        boxes = build_boxes(everyone.points, measure.width, terms, prune, everyone.owner)
        leaf_rows = np.searchsorted(everyone.owner, np.arange(0, clusters + LEAF, LEAF))
        sides = _Sides(pending, starts, everyone, leaf_rows, stored=stored, slots=slots)

        def task(part: slice, stop: np.ndarray) -> None:
            # `_pack` stops at MOST_ROWS, which its last query may overshoot by all of its rows.
            room = min(counts[which[part]].sum(), counts[which[part]].max() + MOST_ROWS)
            panels = scratch(room // LANES + 1, measure.width + 1, LANES)
            chunk, lines = new_chunk()
            buffers = _FoldScratch(panels, chunk, lines, raw=scratch(LANES), walk=new_walk(boxes))
            _fold(measure, bound, reduction, sides, boxes, search, which[part], buffers, stop)

        work = pair_work(count * len(everyone.owner), measure.width)
        in_parallel(task, len(which), LANES if prune else max(1, LANES * len(which) // count), work)

    if (ready := np.flatnonzero(counts == 0)).size:
        in_parallel(scan, len(ready), 1, pair_work(len(ready) * clusters, 0))
    # Only a query without a slot may skip far boxes: a stored row must be complete.
    if (unstored := np.flatnonzero(slots < 0)).size:
        if by_cores:
            search_near(measure, reduction, rows, search, unstored)
        else:
            fold(unstored, terms.boxed)
    # Last, because it adds to `stored` and so cannot be redone by the portable fallback.
    if (kept := np.flatnonzero((counts > 0) & (slots >= 0))).size:
        fold(kept, False)
    return index, height


@inline
def _scan(raw: Any, at: int, left: int, search: Any, i: int) -> None:
    """Improve query i's nearest with the leaf from cluster `left`, whose values are `raw[at:]`."""
    terms, index, height = search.terms, search.nearest, search.height
    query, count = search.queries[i], min(LEAF, len(terms.label) - left)
    mass, offset, size = terms.mass[query], terms.offset[query], terms.size[query]
    if count == LEAF:
        values = load(raw, at) / (mass * load(terms.mass, left))
        values = values + (offset + load(terms.offset, left))
        if terms.ward:
            values = values * ward_factor(size, load(terms.size, left))
        near = values <= height[i]
        if not any_in_both(near, near):
            return
        if search.ascending and not any_in_both(values < height[i], near):
            return
    for j in range(left, left + count):
        value = item(raw, at + j - left) / (mass * item(terms.mass, j))
        value += offset + item(terms.offset, j)
        if terms.ward:
            value *= ward_factor(size, item(terms.size, j))
        tied = value == height[i] and terms.rank[j] < terms.rank[index[i]]
        if (value < height[i] or tied) and j != query:
            height[i], index[i] = value, j


@kernel
def _scan_stored(stored: Any, slots: Any, search: Any, which: Any) -> None:
    for i in which:
        for left in range(0, stored.shape[1], LEAF):
            _scan(stored, slots[i] * stored.shape[1] + left, left, search, i)


@kernel
def _fold_few(
    measure: Any,
    largest: bool,
    power: float,
    rows: Any,
    query_of: Any,
    row_weight: Any,
    points: Any,
    owner: Any,
    weight: Any,
    stored: Any,
    slots: Any,
    search: Any,
    panel: Any,
    scratch_row: Any,
) -> None:
    """`nearest_cluster` for a few pending rows. The lanes hold all the rows, in any order."""
    row, spare = 0, (len(panel) - 1) * LANES
    for i in range(len(slots)):
        raw = scratch_row if slots[i] < 0 else stored[slots[i]]
        for j in range(len(raw) if slots[i] < 0 else 0):
            raw[j] = 0.0
        while row < len(rows) and query_of[row] == i:
            for first in range(0, len(points), LANES):
                for lane in range(LANES):
                    fill_lane(panel, lane, points, min(first + lane, len(points) - 1))
                store(
                    panel, spare, raised(between(measure, panel, rows, row * rows.shape[1]), power)
                )
                for j in range(first, min(first + LANES, len(points))):
                    value, at = item(panel, spare + j - first), np.uint64(owner[np.uint64(j)])
                    if largest:
                        raw[at] = max(raw[at], value)
                    else:
                        raw[at] += value * item(weight, j) * row_weight[row]
            row += 1
        for left in range(0, len(raw), LEAF):
            _scan(raw, left, left, search, i)


# A group takes no further query once it has this many rows.
MOST_ROWS = 8 * LANES


@inline
def _pack(sides: Any, boxes: Any, search: Any, which: Any, panels: Any, walk: Any) -> int:
    """Pack the rows of the first few of `which` into well-filled panels; return how many."""
    pending, starts, terms, queries = sides.pending, sides.starts, search.terms, search.queries
    points, rows, count = pending.points, 0, 0
    start_walk(walk, boxes)
    while count < min(LANES, len(which)) and rows < MOST_ROWS:
        first, last, spare = starts[which[count]], starts[which[count] + 1], -rows % LANES
        if rows and last - first > spare and 8 * spare <= rows:
            break
        enter_lane(walk, boxes, count, terms, queries[which[count]])
        for k in range(points.shape[1]):
            low, high = np.inf, -np.inf
            for row in range(first, last):
                x = points[row, k]
                low, high = min(low, x if x == x else -np.inf), max(high, x if x == x else np.inf)
            walk.low[k, count], walk.high[k, count] = low, high
        for row in range(first, last):
            fill_lane(panels[rows // LANES], rows % LANES, points, row)
            rows += 1
        count += 1
    while rows % LANES:
        fill_lane(panels[rows // LANES], rows % LANES, points, starts[which[0]])
        rows += 1
    for lane in range(count, LANES):
        # No bound is below NaN, so a spare lane opens no box.
        walk.lanes[BEST // LANES, lane] = np.nan
    return count


@inline
def _reduce_leaf(
    measure: Any, reduction: Any, panel: Any, sides: Any, left: int, chunk: Any
) -> None:
    """Reduce over the rows of each cluster in a leaf, for all of a panel's rows at once."""
    everyone, leaf_rows = sides.everyone, sides.leaf_rows
    for at in range(LEAF):
        store(chunk, at * LANES, splat(0.0))
    for j in range(leaf_rows[left // LEAF], leaf_rows[left // LEAF + 1]):
        value = between(measure, panel, everyone.points, j * everyone.points.shape[1])
        at = (everyone.owner[j] - left) * LANES
        if reduction.largest:
            store(chunk, at, larger(load(chunk, at), value))
        else:
            weighted = raised(value, reduction.power) * item(everyone.weight, j)
            store(chunk, at, load(chunk, at) + weighted)


@kernel
def _fold(
    measure: Any,
    bound: Any,
    reduction: Any,
    sides: Any,
    boxes: Any,
    search: Any,
    which: Any,
    buffers: Any,
    stop: Any,
) -> None:
    pending, starts, stored, slots = sides.pending, sides.starts, sides.stored, sides.slots
    terms, height, walk = search.terms, search.height, buffers.walk
    panels, chunk, lines, raw = buffers.panels, buffers.chunk, buffers.lines, buffers.raw
    clusters, done = len(terms.label), 0
    while done < len(which):
        count = _pack(sides, boxes, search, which[done:], panels, walk)
        while True:
            left = next_leaf(walk, boxes, bound, reduction.power, terms.ward, clusters)
            if left < 0:
                break
            packed, reduced = 0, -1
            for lane in range(count):
                i = which[done + lane]
                first, rows = packed, starts[i + 1] - starts[i]
                packed += rows
                if len(boxes.low) and not walk.bounds[walk.state[0], lane] <= height[i]:
                    continue
                total = splat(0.0)
                for row in range(first, packed):
                    if row // LANES != reduced:
                        if stop[0]:
                            return
                        reduced = row // LANES
                        _reduce_leaf(measure, reduction, panels[reduced], sides, left, chunk)
                        by_lane(chunk, lines)
                    line = load(lines, row % LANES * LEAF)
                    weight = item(pending.weight, starts[i] + row - first)
                    total = larger(total, line) if reduction.largest else total + line * weight
                store(raw, 0, total)
                if slots[i] >= 0:
                    kept = stored[slots[i], left : left + LEAF]
                    for at in range(len(kept)):
                        both = max(kept[at], raw[at]) if reduction.largest else kept[at] + raw[at]
                        kept[at] = raw[at] = both
                _scan(raw, 0, left, search, i)
                walk.lanes[BEST // LANES, lane] = height[i]
        done += count
