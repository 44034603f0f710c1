"""The raw value of one pair of clusters: a sum over their rows, or their farthest pair."""

from typing import Any, NamedTuple

import numpy as np

from arrayclust.kernels.boxes import SHRINK
from arrayclust.kernels.cpu.boxes import raised
from arrayclust.kernels.cpu.compiling import inline
from arrayclust.kernels.cpu.lanes import (
    LANES,
    any_in_both,
    item,
    larger,
    least,
    load,
    splat,
    store,
    total,
    where,
)
from arrayclust.kernels.cpu.measures import between
from arrayclust.kernels.cpu.runtime import scratch


class Bench(NamedTuple):
    """One task's scratch, a row of zeros, and the lanes' `numbers`."""

    panel: np.ndarray
    diffs: np.ndarray
    line: np.ndarray
    zeros: np.ndarray
    numbers: np.ndarray


def new_bench(width: int) -> Bench:
    scratches = scratch(width + 1, LANES), scratch(width + 1, LANES), scratch(LANES)
    return Bench(*scratches, np.zeros((1, width)), np.arange(float(LANES)))


@inline
def _fill(bench: Any, rows: Any, first: int, last: int) -> Any:
    """Put rows from `first` in the panel, and mark the lanes before `last`. The rest repeat it."""
    columns, is_real = rows.columns, load(bench.numbers, 0) < last - first
    for k in range(len(columns)):
        at = k * columns.shape[1] + first
        store(bench.panel, k * LANES, where(is_real, load(columns, at), item(columns, at)))
    return is_real


@inline
def pair_sum(measure: Any, power: float, rows: Any, a: int, b: int, bench: Any, stop: Any) -> float:
    """Cluster b goes in the lanes, so it should be the larger."""
    points, weight, starts, sums = rows.points, rows.weight, rows.starts, splat(0.0)
    for first in range(starts[b], starts[b + 1], LANES):
        if stop[0]:
            break
        is_real, own = _fill(bench, rows, first, starts[b + 1]), splat(0.0)
        for row in range(starts[a], starts[a + 1]):
            value = raised(between(measure, bench.panel, points, row * points.shape[1]), power)
            own = own + value * item(weight, row)
        sums = sums + own * where(is_real, load(weight, first), 0.0)
    return total(sums)


@inline
def _reach(measure: Any, runs: Any, run: int, first: int, bench: Any) -> Any:
    """Upper bounds from one run to each of the runs from `first` on; also left in `bench.line`."""
    low, high, stride = runs.low, runs.high, runs.low.shape[1]
    for k in range(measure.width):
        at, own = k * stride + first, k * stride + run
        diff = larger(item(high, own) - load(low, at), load(high, at) - item(low, own))
        store(bench.diffs, k * LANES, diff)
    reach = between(measure, bench.diffs, bench.zeros, 0) * (2 - SHRINK)
    store(bench.line, 0, reach)
    return reach


@inline
def _farthest_run(measure: Any, runs: Any, run: int, cluster: int, bench: Any) -> int:
    best, found, end = -1.0, runs.starts[cluster], runs.starts[cluster + 1]
    for first in range(found, end, LANES):
        farther = splat(best) < _reach(measure, runs, run, first, bench)
        for lane in range(min(LANES, end - first) if any_in_both(farther, farther) else 0):
            if bench.line[lane] > best:
                best, found = bench.line[lane], first + lane
    return found


@inline
def _farthest_in(measure: Any, rows: Any, pair: Any, limit: float, bench: Any) -> float:
    """Between run i of cluster a and run j of cluster b."""
    (a, i, b, j), points, starts, largest = pair, rows.points, rows.starts, splat(0.0)
    top = starts[a] + LANES * i
    _fill(bench, rows, starts[b] + LANES * j, starts[b + 1])
    for row in range(top, min(top + LANES, starts[a + 1])):
        largest = larger(between(measure, bench.panel, points, row * points.shape[1]), largest)
        if any_in_both(splat(limit) < largest, splat(limit) < largest):
            return np.inf
    return -least(0.0 - largest)


@inline
def farthest_pair(
    measure: Any, rows: Any, runs: Any, a: int, b: int, limit: float, bench: Any, stop: Any
) -> float:
    """It is inf as soon as a pair is beyond `limit`. Cluster b should be the larger.

    If there are `runs`, two of them are opened only if they may hold a pair beyond the best so far.
    """
    count_a = (rows.starts[a + 1] - rows.starts[a] + LANES - 1) // LANES
    count_b = (rows.starts[b + 1] - rows.starts[b] + LANES - 1) // LANES
    first_a, first_b, best = runs.starts[a], runs.starts[b], 0.0
    prunes = count_b > 1 and runs.starts[b + 1] > first_b
    if prunes:
        # Hopping to the farthest run and back finds a pair that is nearly the farthest.
        run = other = first_b
        for hop in range(4):
            run, other = _farthest_run(measure, runs, run, b if hop % 2 else a, bench), run
        best = _farthest_in(measure, rows, (a, other - first_a, b, run - first_b), limit, bench)
    for i in range(count_a):
        for left in range(0, count_b, LANES):
            if best > limit or stop[0]:
                return best
            if prunes:
                farther = splat(best) < _reach(measure, runs, first_a + i, first_b + left, bench)
                if not any_in_both(farther, farther):
                    continue
            for j in range(left, min(left + LANES, count_b)):
                if best <= limit and (not prunes or bench.line[j - left] > best):
                    best = max(best, _farthest_in(measure, rows, (a, i, b, j), limit, bench))
    return best
