"""The K-means step: in float32, and again in float64 for rows within rounding of a tie."""

import math
from typing import Any

import numpy as np

from arrayclust.kernels.cpu.compiling import inline, kernel, primitive
from arrayclust.kernels.cpu.lanes import (
    LANES,
    larger,
    load,
    multiply_add,
    smaller,
    splat,
    store,
    where,
)
from arrayclust.kernels.cpu.measures import between, fill_lane, new_panel
from arrayclust.kernels.cpu.runtime import in_parallel, read_only, row_blocks, scratch
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import TINY, Tally, float32_error

TILE = 32 * LANES
# Centres screened together, so that their sums overlap in the pipeline.
TOGETHER = 4


@primitive
def assign(
    x: np.ndarray,
    weight: np.ndarray | None,
    centres: np.ndarray,
    labels: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> Tally:
    (n, d), k, centres = x.shape, len(centres), np.ascontiguousarray(centres)
    origin = np.median(centres, axis=0)
    unit = 2.0 ** -math.frexp(np.abs(centres - origin).max() or 1)[1]
    error, near = float32_error(d), (centres - origin) * unit
    squares = np.sum(near * near, axis=1)
    # Each row is -2 c and then a lower bound on |c|². Padding can never be nearest.
    table = np.zeros((k + -k % TOGETHER, d + 1), dtype=np.float32)
    table[:k, :d], table[:k, d], table[k:, d] = -2 * near, squares * (1 - error), np.inf
    screen = origin, unit, table, squares, error

    blocks = row_blocks(n, 1, TILE)
    count = np.zeros((len(blocks), k))
    first, second = np.zeros((2, len(blocks), k, d))
    labels = np.empty(0, dtype=np.int64) if labels is None else labels
    rows = read_only(x), np.empty(0) if weight is None else weight, labels
    bounds = np.empty((0, 2)) if out is None else out

    def task(part: slice, stop: np.ndarray) -> None:
        narrow = scratch(d + 4, LANES, dtype=np.float32)
        buffers = narrow, new_panel(x), scratch(2, LANES), np.empty((2, TILE), dtype=np.int64)
        for at, block in enumerate(blocks[part], part.start):
            sums, span = (count[at], first[at], second[at]), (block.start, block.stop)
            _assign(Squares(d), rows, *span, centres, screen, sums, bounds, buffers, stop)

    in_parallel(task, len(blocks), 1, n * (k + 16) * (d + 4))
    return Tally(*(part.sum(axis=0) for part in (count, first, second)))


@inline
def _rank(score: Any, label: int, best: Any, second: Any, winner: Any) -> Any:
    return (
        smaller(score, best),
        smaller(larger(score, best), second),
        where(score < best, label, winner),
    )


@inline
def _screen(narrow: Any, table: Any) -> None:
    """After the panel's d lines, write the best and second scores, the winner, and |x|²."""
    d, zero = table.shape[1] - 1, np.float32(0)
    best = second = splat(np.float32(np.inf))
    winner = squares = splat(zero)
    for c in range(0, len(table), TOGETHER):
        s0, s1 = splat(table[c, d]), splat(table[c + 1, d])
        s2, s3 = splat(table[c + 2, d]), splat(table[c + 3, d])
        for a in range(d):
            value = load(narrow, a * LANES)
            s0, s1 = multiply_add(value, table[c, a], s0), multiply_add(value, table[c + 1, a], s1)
            s2 = multiply_add(value, table[c + 2, a], s2)
            s3 = multiply_add(value, table[c + 3, a], s3)
        best, second, winner = _rank(s0, c, best, second, winner)
        best, second, winner = _rank(s1, c + 1, best, second, winner)
        best, second, winner = _rank(s2, c + 2, best, second, winner)
        best, second, winner = _rank(s3, c + 3, best, second, winner)
    for a in range(d):
        squares = multiply_add(load(narrow, a * LANES), load(narrow, a * LANES), squares)
    store(narrow, d * LANES, best)
    store(narrow, (d + 1) * LANES, second)
    store(narrow, (d + 2) * LANES, winner)
    store(narrow, (d + 3) * LANES, squares)


@inline
def _settle(measure: Any, x: Any, doubtful: Any, centres: Any, panel: Any, lines: Any) -> None:
    """The exact winner and second distance of up to a panel of rows, into `lines`."""
    for lane in range(LANES):
        fill_lane(panel, lane, x, doubtful[min(lane, len(doubtful) - 1)])
    best = second = splat(np.inf)
    winner = splat(0.0)
    for c in range(len(centres)):
        exact = between(measure, panel, centres, c * measure.width)
        best, second, winner = _rank(exact, c, best, second, winner)
    store(lines, 0, winner)
    store(lines, LANES, second)


@kernel
def _assign(
    measure: Any,
    rows: Any,
    start: int,
    end: int,
    centres: Any,
    screen: Any,
    sums: Any,
    out: Any,
    buffers: Any,
    stop: Any,
) -> None:
    (x, weight, labels), (origin, unit, table, squares, error) = rows, screen
    (count, first, second), (narrow, panel, lines, lists) = sums, buffers
    d, found, doubtful = measure.width, lists[0], lists[1]
    for top in range(start, end, TILE):
        if stop[0]:
            break
        bottom, doubts = min(top + TILE, end), 0
        for left in range(top, bottom, LANES):
            for lane in range(LANES):
                row = x[min(left + lane, bottom - 1)]
                for a in range(d):
                    narrow[a, lane] = (row[a] - origin[a]) * unit
            _screen(narrow, table)
            for lane in range(min(LANES, bottom - left)):
                winner, size = int(narrow[d + 2, lane]), np.float64(narrow[d + 3, lane])
                lead = np.float64(narrow[d + 1, lane]) - narrow[d, lane]
                found[left + lane - top], doubtful[doubts] = winner, left + lane
                # Beyond 1e30 a score may have overflowed.
                doubts += not (lead > 2 * error * (size + squares[winner]) + TINY and size < 1e30)
                if len(out):
                    least = narrow[d + 1, lane] + size * (1 - 2 * error) - TINY
                    out[left + lane, 1] = least / unit / unit
        for left in range(0, doubts, LANES):
            some = doubtful[left : min(left + LANES, doubts)]
            _settle(measure, x, some, centres, panel, lines)
            for lane in range(len(some)):
                found[some[lane] - top] = int(lines[0, lane])
                if len(out):
                    out[some[lane], 1] = lines[1, lane]
        for i in range(top, bottom):
            label, w = found[i - top], weight[i] if len(weight) else 1.0
            if len(labels):
                labels[i] = label
            count[label] += w
            row, centre, diffs, spreads = x[i], centres[label], first[label], second[label]
            for a in range(d):
                diff = row[a] - centre[a]
                diffs[a] += w * diff
                spreads[a] += w * diff * diff
            if len(out):
                distance = 0.0
                for a in range(d):
                    distance += (row[a] - centre[a]) ** 2
                out[i, 0] = distance
