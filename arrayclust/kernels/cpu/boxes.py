"""A binary tree over the boxes of `kernels.boxes`, walked by 32 queries together."""

from typing import Any, NamedTuple

import numpy as np

from arrayclust.kernels import operands
from arrayclust.kernels.boxes import LEAF, SHRINK
from arrayclust.kernels.cpu.compiling import inline, kernel
from arrayclust.kernels.cpu.lanes import (
    LANES,
    any_in_both,
    item,
    larger,
    least,
    load,
    smaller,
    splat,
    sqrt,
    store,
    where,
)
from arrayclust.kernels.cpu.measures import between
from arrayclust.kernels.cpu.runtime import in_parallel, scratch
from arrayclust.kernels.operands import LinkageTerms

DEPTH = 64 + LANES
# The lines of `Walk.lanes`. `FLOOR` is the offset, less any slack.
LABEL, OFFSET, SIZE, FLOOR, BEST = (line * LANES for line in range(5))
MIXED = -1
# The work of putting one cell in its box.
BOXING_WORK = 30
_OWN = np.empty(0, dtype=np.int64)


class Boxes(NamedTuple):
    """Node i has children 2i and 2i + 1, and the second half are the leaves; none if not pruning.

    A row of `minima` is the least offset, the least size, and the shared label or `MIXED`. Boxes
    around `cores.Cores` also have each column's least `share`, and a `cap` on its gaps.
    """

    low: np.ndarray
    high: np.ndarray
    minima: np.ndarray
    share: np.ndarray
    cap: np.ndarray


class Walk(NamedTuple):
    """The state of one task's walk. The queries' own boxes are the panels `low` and `high`."""

    low: np.ndarray
    high: np.ndarray
    share: np.ndarray
    lanes: np.ndarray
    diffs: np.ndarray
    zeros: np.ndarray
    stack: np.ndarray
    bounds: np.ndarray
    seen: np.ndarray
    # How many nodes are on the stack (or leaves visited, if not pruning), and the walk's number.
    state: np.ndarray


def build_boxes(
    points: np.ndarray, width: int, terms: LinkageTerms, prune: bool, owner: np.ndarray = _OWN
) -> Boxes:
    """Leaf i is around clusters i * LEAF onwards. Each has one point, or those that it owns."""
    boxes = _empty_boxes(len(terms.label) if prune else 0, width, shares=0)
    return _built(points, points, boxes.share, owner, terms, boxes) if prune else boxes


def boxes_around(
    low: np.ndarray, high: np.ndarray, share: np.ndarray, cap: np.ndarray, terms: LinkageTerms
) -> Boxes:
    """The same, around each cluster's core. If `cap` is empty, every share must be 1."""
    boxes = _empty_boxes(len(low), low.shape[1], len(cap))._replace(cap=cap)
    return _built(low, high, share, _OWN, terms, boxes)


def _built(
    low: np.ndarray,
    high: np.ndarray,
    share: np.ndarray,
    owner: np.ndarray,
    terms: LinkageTerms,
    boxes: Boxes,
) -> Boxes:
    def task(part: slice, stop: np.ndarray) -> None:
        _fill_leaves(low, high, share, owner, terms, boxes, part.start, part.stop)

    # Threads must not share a leaf, and an owner's points are scattered.
    in_parallel(task, len(low), len(low) if len(owner) else LEAF, BOXING_WORK * low.size)
    _fill_branches(boxes)
    return boxes


def _empty_boxes(clusters: int, width: int, shares: int) -> Boxes:
    nodes = 2 << ((clusters - 1) // LEAF).bit_length() if clusters else 0
    low, high = np.full((nodes, width), np.inf), np.full((nodes, width), -np.inf)
    return Boxes(low, high, np.full((nodes, 3), np.inf), np.ones((nodes, shares)), np.empty(0))


def new_walk(boxes: Boxes) -> Walk:
    width = boxes.low.shape[1]
    low, high, share, diffs = scratch(4, width + 1, LANES)
    stack, seen, state = (np.zeros(n, dtype=np.int64) for n in (DEPTH, len(boxes.low), 2))
    return Walk(
        low=low,
        high=high,
        share=share,
        lanes=scratch(5, LANES),
        diffs=diffs,
        zeros=np.zeros((1, width)),
        stack=stack,
        bounds=scratch(DEPTH, LANES),
        seen=seen,
        state=state,
    )


@inline
def _include(minima: Any, node: int, offset: float, size: float, label: float) -> None:
    if offset < np.inf:
        minima[node, 2] = label if minima[node, 0] == np.inf or minima[node, 2] == label else MIXED
        minima[node, 0], minima[node, 1] = min(minima[node, 0], offset), min(minima[node, 1], size)


@kernel
def _fill_leaves(
    lows: Any, highs: Any, shares: Any, owner: Any, terms: Any, boxes: Any, start: int, end: int
) -> None:
    low, high, minima, share = boxes.low, boxes.high, boxes.minima, boxes.share
    leaves, width = len(low) // 2, low.shape[1]
    for row in range(start, end):
        j = owner[row] if len(owner) else row
        if terms.offset[j] < np.inf:
            node = leaves + j // LEAF
            _include(minima, node, terms.offset[j], terms.size[j], terms.label[j])
            for k in range(width):
                # A missing value (NaN) makes the box unbounded in its column.
                x, y = lows[row, k], highs[row, k]
                low[node, k] = min(low[node, k], x if x == x else -np.inf)
                high[node, k] = max(high[node, k], y if y == y else np.inf)
            for k in range(share.shape[1]):
                share[node, k] = min(share[node, k], shares[row, k])


@kernel
def _fill_branches(boxes: Any) -> None:
    low, high, minima, share = boxes.low, boxes.high, boxes.minima, boxes.share
    width = low.shape[1]
    for child in range(len(low) - 1, 1, -1):
        node = child // 2
        _include(minima, node, minima[child, 0], minima[child, 1], minima[child, 2])
        for k in range(width):
            low[node, k] = min(low[node, k], low[child, k])
            high[node, k] = max(high[node, k], high[child, k])
        for k in range(share.shape[1]):
            share[node, k] = min(share[node, k], share[child, k])


@inline
def start_walk(walk: Any, boxes: Any) -> None:
    walk.state[0] = 0
    walk.state[1] += 1
    if len(boxes.low):
        _push(walk, 1, splat(-np.inf))


@inline
def enter_lane(walk: Any, boxes: Any, lane: int, terms: Any, query: int) -> None:
    """Put a query in a lane. Its own leaf is visited early, for a good first bound."""
    walk.lanes[0, lane], walk.lanes[1, lane] = terms.label[query], terms.offset[query]
    walk.lanes[2, lane], walk.lanes[3, lane] = terms.size[query], terms.offset[query]
    walk.lanes[4, lane] = np.inf
    own_leaf = len(boxes.low) // 2 + query // LEAF
    if len(boxes.low) and walk.stack[walk.state[0] - 1] != own_leaf:
        _push(walk, own_leaf, splat(-np.inf))


@inline
def _push(walk: Any, node: int, bound: Any) -> None:
    top = walk.state[0]
    walk.stack[top], walk.state[0] = node, top + 1
    store(walk.bounds, top * LANES, bound)


ward_factor = inline(operands.ward_factor)


@inline
def raised(value: Any, power: float) -> Any:
    return value if power == 1 else value * value if power == 2 else sqrt(value)


@inline
def across_gaps(measure: Any, walk: Any, boxes: Any, cap: Any, which: int) -> Any:
    """The measure of the gaps between each lane's box and one of these boxes or cores."""
    low, high, share, width = boxes.low, boxes.high, boxes.share, measure.width
    for k in range(width):
        before = item(low, which * width + k) - load(walk.high, k * LANES)
        after = load(walk.low, k * LANES) - item(high, which * width + k)
        gap = larger(larger(before, after), 0.0)
        if len(cap):
            shares = load(walk.share, k * LANES) * item(share, which * width + k)
            gap = smaller(gap, item(cap, k)) * shares
        store(walk.diffs, k * LANES, gap)
    return between(measure, walk.diffs, walk.zeros, 0)


@inline
def _bound(walk: Any, boxes: Any, node: int, measure: Any, power: float, ward: bool) -> Any:
    """For each lane, a lower bound on its height to the node's clusters; NaN if it has none."""
    offset, size, label = boxes.minima[node, 0], boxes.minima[node, 1], boxes.minima[node, 2]
    if offset == np.inf:
        return splat(np.nan)
    raw = raised(across_gaps(measure, walk, boxes, boxes.cap, node), power)
    bound = raw * SHRINK + (load(walk.lanes, FLOOR) + offset)
    if ward:
        # Below zero, the least size would not give the least product.
        scaled = bound * ward_factor(load(walk.lanes, SIZE), size)
        bound = where(bound < 0.0, -np.inf, scaled * SHRINK)
    return where(load(walk.lanes, LABEL) != label, bound, np.nan)


@inline
def next_leaf(walk: Any, boxes: Any, measure: Any, power: float, ward: bool, clusters: int) -> int:
    """The first cluster of the next leaf that some lane must open, or -1 at the end.

    Its bounds stay at the top of `walk.bounds`.
    """
    leaves = len(boxes.low) // 2
    if not leaves:
        walk.state[0] += 1
        left = (walk.state[0] - 1) * LEAF
        return left if left < clusters else -1
    best = load(walk.lanes, BEST)
    while walk.state[0]:
        walk.state[0] -= 1
        node, within = walk.stack[walk.state[0]], load(walk.bounds, walk.state[0] * LANES) <= best
        if not any_in_both(within, within) or walk.seen[node] == walk.state[1]:
            continue
        walk.seen[node] = walk.state[1]
        if node >= leaves:
            return (node - leaves) * LEAF
        first = _bound(walk, boxes, 2 * node, measure, power, ward)
        second = _bound(walk, boxes, 2 * node + 1, measure, power, ward)
        swap = least(where(first <= best, first, np.inf)) > least(
            where(second <= best, second, np.inf)
        )
        _push(walk, 2 * node if swap else 2 * node + 1, first if swap else second)
        _push(walk, 2 * node + 1 if swap else 2 * node, second if swap else first)
    return -1
