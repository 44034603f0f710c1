"""The K-means step: in float32, and again in float64 for rows within rounding of a tie."""

import math
from typing import Any, NamedTuple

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
    transpose_block,
    where,
)
from arrayclust.kernels.cpu.measures import between, fill_lane, new_panel
from arrayclust.kernels.cpu.runtime import in_parallel, read_only, row_blocks, scratch
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import BOUND_MARGIN, TINY, Drift, Tally, float32_error
from arrayclust.kernels.rounding import RoundedRows

ASSIGNMENT_TILE = 32 * LANES
# Centres screened together, so that their sums overlap in the pipeline.
TOGETHER = 8
_NO_DRIFT = Drift(np.empty(0), np.empty(0), changes_only=False)


class _Assigned(NamedTuple):
    """The rows, and what is written for each. An array that was not given is empty."""

    x: np.ndarray
    weight: np.ndarray
    labels: np.ndarray
    out: np.ndarray


class _Screen(NamedTuple):
    """The centres as a float32 `table`, less `origin` and times `unit`; their squared lengths."""

    origin: np.ndarray
    unit: float
    table: np.ndarray
    squares: np.ndarray
    error: float


class _AssignmentScratch(NamedTuple):
    # A panel of rows in float32, by column and by row; and the same in float64, with its results.
    narrow: np.ndarray
    by_row: np.ndarray
    panel: np.ndarray
    lines: np.ndarray
    # A tile's rows that must be measured, their labels, and the places of those left in doubt.
    listed: np.ndarray
    found: np.ndarray
    doubtful: np.ndarray


@primitive
def assign(
    x: np.ndarray,
    weight: np.ndarray | None,
    centres: np.ndarray,
    labels: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> Tally:
    labels = np.empty(0, dtype=np.int64) if labels is None else labels
    out = np.empty((0, 2)) if out is None else out
    return _pass(x, weight, centres, labels=labels, out=out, drift=_NO_DRIFT)


@primitive
def reassign(
    x: np.ndarray,
    weight: np.ndarray | None,
    centres: np.ndarray,
    labels: np.ndarray,
    bounds: np.ndarray,
    drift: Drift,
    rounded: RoundedRows | None = None,
) -> Tally:
    return _pass(x, weight, centres, labels=labels, out=bounds, drift=drift)


def _pass(
    x: np.ndarray,
    weight: np.ndarray | None,
    centres: np.ndarray,
    *,
    labels: np.ndarray,
    out: np.ndarray,
    drift: Drift,
) -> Tally:
    (n, d), k, centres = x.shape, len(centres), np.ascontiguousarray(centres)
    # The median of a few centres, so that a far one does not cost the others their digits.
    some = np.sort(centres[:: max(k // 7, 1)], axis=0)
    near = centres - (origin := some[len(some) // 2])
    unit = 2.0 ** -math.frexp(max(near.max(), -near.min()) or 1)[1]
    near *= -2 * unit
    error, squares = float32_error(d), np.vecdot(near, near) / 4
    # Each row is -2 c and then a lower bound on |c|². Padding can never be nearest.
    table = np.zeros((k + -k % TOGETHER, d + 1), dtype=np.float32)
    table[:k, :d], table[:k, d], table[k:, d] = near, squares * (1 - error), np.inf
    screen = _Screen(origin, unit, table, squares, error)

    # A block has sums of its own, so it needs many more rows than there are centres.
    blocks = row_blocks(n, 1, ASSIGNMENT_TILE, 32 * k)
    count = np.zeros((len(blocks), k))
    first, second = np.zeros((2, len(blocks), k, d))
    rows = _Assigned(read_only(x), np.empty(0) if weight is None else weight, labels, out)

    def task(part: slice, stop: np.ndarray) -> None:
        lines = d + 4 + -(d + 4) % 8
        buffers = _AssignmentScratch(
            narrow=scratch(lines, LANES, dtype=np.float32),
            by_row=np.zeros((LANES, lines), np.float32),
            panel=new_panel(x),
            lines=scratch(3, LANES),
            listed=np.empty(ASSIGNMENT_TILE, np.int64),
            found=np.empty(ASSIGNMENT_TILE, np.int64),
            doubtful=np.empty(ASSIGNMENT_TILE, np.int64),
        )
        # One call for all the blocks, since each holds the GIL while Numba reads its arguments.
        span = blocks[part.start].start, blocks[part.stop - 1].stop, blocks[0].stop
        _assign(
            Squares(d), rows, *span, centres, screen, drift, (count, first, second), buffers, stop
        )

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
def _starts(table: Any, c: int) -> Any:
    last = table[:, -1]
    return splat(last[c]), splat(last[c + 1]), splat(last[c + 2]), splat(last[c + 3])


@inline
def _added(value: Any, table: Any, c: int, a: int, s0: Any, s1: Any, s2: Any, s3: Any) -> Any:
    return (
        multiply_add(value, table[c, a], s0),
        multiply_add(value, table[c + 1, a], s1),
        multiply_add(value, table[c + 2, a], s2),
        multiply_add(value, table[c + 3, a], s3),
    )


@inline
def _ranked(s0: Any, s1: Any, s2: Any, s3: Any, c: int, best: Any, second: Any, winner: Any) -> Any:
    best, second, winner = _rank(s0, c, best, second, winner)
    best, second, winner = _rank(s1, c + 1, best, second, winner)
    best, second, winner = _rank(s2, c + 2, best, second, winner)
    return _rank(s3, c + 3, best, second, winner)


@inline
def _screen(narrow: Any, table: Any) -> None:
    """After the panel's d lines, write the best and second scores, the winner, and |x|²."""
    d, zero = table.shape[1] - 1, np.float32(0)
    best = second = splat(np.float32(np.inf))
    winner = squares = splat(zero)
    for c in range(0, len(table), TOGETHER):
        s0, s1, s2, s3 = _starts(table, c)
        s4, s5, s6, s7 = _starts(table, c + 4)
        for a in range(d):
            value = load(narrow, a * LANES)
            s0, s1, s2, s3 = _added(value, table, c, a, s0, s1, s2, s3)
            s4, s5, s6, s7 = _added(value, table, c + 4, a, s4, s5, s6, s7)
        best, second, winner = _ranked(s0, s1, s2, s3, c, best, second, winner)
        best, second, winner = _ranked(s4, s5, s6, s7, c + 4, best, second, winner)
    for a in range(d):
        squares = multiply_add(load(narrow, a * LANES), load(narrow, a * LANES), squares)
    store(narrow, d * LANES, best)
    store(narrow, (d + 1) * LANES, second)
    store(narrow, (d + 2) * LANES, winner)
    store(narrow, (d + 3) * LANES, squares)


@inline
def _settle(
    measure: Any, x: Any, listed: Any, doubtful: Any, centres: Any, panel: Any, lines: Any
) -> None:
    """The exact winner and the two least distances of up to a panel of rows, into `lines`."""
    for lane in range(LANES):
        fill_lane(panel, lane, x, listed[doubtful[min(lane, len(doubtful) - 1)]])
    best = second = splat(np.inf)
    winner = splat(0.0)
    for c in range(len(centres)):
        exact = between(measure, panel, centres, c * measure.width)
        best, second, winner = _rank(exact, c, best, second, winner)
    store(lines, 0, winner)
    store(lines, LANES, best)
    store(lines, 2 * LANES, second)


@inline
def _label(measure: Any, rows: Any, count: int, centres: Any, screen: Any, buffers: Any) -> None:
    """Find the labels of the first `count` rows listed, and bounds on two squared distances."""
    x, out, d, doubts = rows.x, rows.out, measure.width, 0
    origin, unit, error = screen.origin, screen.unit, screen.error
    narrow, by_row, lines = buffers.narrow, buffers.by_row, buffers.lines
    listed, found, doubtful = buffers.listed, buffers.found, buffers.doubtful
    for left in range(0, count, LANES):
        for lane in range(min(LANES, count - left)):
            row, line = x[listed[left + lane]], by_row[lane]
            for a in range(d):
                line[a] = (row[a] - origin[a]) * unit
        for a in range(0, d, 8):
            for lane in range(0, LANES, 8):
                at = lane * len(narrow) + a
                transpose_block(by_row, at, len(narrow), narrow, a * LANES + lane, LANES)
        _screen(narrow, screen.table)
        for lane in range(min(LANES, count - left)):
            winner, size = int(narrow[d + 2, lane]), np.float64(narrow[d + 3, lane])
            best, second = np.float64(narrow[d, lane]), np.float64(narrow[d + 1, lane])
            found[left + lane], doubtful[doubts] = winner, left + lane
            slack = 2 * error * (size + screen.squares[winner]) + TINY
            # Beyond 1e30 a score may have overflowed.
            doubts += 0 if second - best > slack and size < 1e30 else 1
            if len(out):
                out[listed[left + lane], 0] = (best + size + 2 * slack) / unit / unit
                out[listed[left + lane], 1] = (second + size * (1 - 2 * error) - TINY) / unit / unit
    for left in range(0, doubts, LANES):
        some = doubtful[left : min(left + LANES, doubts)]
        _settle(measure, x, listed, some, centres, buffers.panel, lines)
        for lane in range(len(some)):
            found[some[lane]] = int(lines[0, lane])
            if len(out):
                out[listed[some[lane]], 0] = lines[1, lane]
                out[listed[some[lane]], 1] = lines[2, lane]


@inline
def _add(rows: Any, i: int, sign: float, centres: Any, label: int, sums: Any) -> None:
    x, weight, (count, first, second) = rows.x, rows.weight, sums
    w = sign * weight[i] if len(weight) else sign
    row, centre, diffs, spreads = x[i], centres[label], first[label], second[label]
    count[label] += w
    for a in range(len(centre)):
        diff = row[a] - centre[a]
        diffs[a] += w * diff
        spreads[a] += w * diff * diff


@kernel
def _assign(
    measure: Any,
    rows: Any,
    start: int,
    end: int,
    block_rows: int,
    centres: Any,
    screen: Any,
    drift: Any,
    by_block: Any,
    buffers: Any,
    stop: Any,
) -> None:
    """`assign`; or `reassign`, if there is a drift. Its `out` holds distances, not squares."""
    x, labels, out, tracks = rows.x, rows.labels, rows.out, len(drift.own) > 0
    listed, found = buffers.listed, buffers.found
    for top in range(start, end, ASSIGNMENT_TILE):
        if stop[0]:
            break
        block = top // block_rows
        sums = by_block[0][block], by_block[1][block], by_block[2][block]
        bottom, count = min(top + ASSIGNMENT_TILE, end), np.intp(0)
        for i in range(top, bottom):
            listed[count] = i
            if tracks:
                out[i, 0] += drift.own[labels[i]]
                out[i, 1] -= drift.others[labels[i]]
            # The row stays listed unless its bounds hold.
            count += 0 if tracks and out[i, 0] * BOUND_MARGIN < out[i, 1] else 1
        _label(measure, rows, count, centres, screen, buffers)
        for at in range(count):
            i, label = listed[at], found[at]
            if drift.changes_only and label != labels[i]:
                _add(rows, i, -1.0, centres, labels[i], sums)
                _add(rows, i, 1.0, centres, label, sums)
            if len(labels):
                labels[i] = label
            if tracks:
                out[i, 0], out[i, 1] = math.sqrt(out[i, 0]), math.sqrt(max(out[i, 1], 0.0))
            elif len(out):
                distance = 0.0
                for a in range(measure.width):
                    distance += (x[i, a] - centres[label, a]) ** 2
                out[i, 0] = distance
        if not drift.changes_only:
            for i in range(top, bottom):
                _add(rows, i, 1.0, centres, labels[i] if tracks else found[i - top], sums)
