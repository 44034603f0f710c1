"""Summaries of clusters, which bound the distances between their rows without visiting them."""

from typing import Any, NamedTuple

import numpy as np

from arrayclust.kernels.boxes import SHRINK
from arrayclust.kernels.cpu.compiling import inline, kernel
from arrayclust.kernels.cpu.lanes import LANES
from arrayclust.kernels.cpu.runtime import in_parallel
from arrayclust.kernels.operands import Members

# How a column is summarised: by its range, by its mean, or by its leading level.
RANGE, MEAN, LEVEL = range(3)


class Grouped(NamedTuple):
    """Rows in the order of their owners. Cluster c has those from `starts[c]` on.

    `columns` is `points` transposed. It and `weight` end in `LANES` spare cells.
    """

    points: np.ndarray
    columns: np.ndarray
    weight: np.ndarray
    starts: np.ndarray


class Cores(NamedTuple):
    """For each cluster and column, an interval that stands for a `share` of the rows' weight.

    The gap between two clusters' intervals, times both shares, is at most the mean absolute
    difference of their rows. Missing values count in no share.
    """

    low: np.ndarray
    high: np.ndarray
    share: np.ndarray


class Runs(NamedTuple):
    """Boxes around each cluster's runs of `LANES` rows. Cluster c has those from `starts[c]` on.

    The corners are (columns, runs), so that one vector holds a column of many runs.
    """

    low: np.ndarray
    high: np.ndarray
    starts: np.ndarray


def grouped(members: Members, clusters: int) -> Grouped:
    starts = np.zeros(clusters + 1, dtype=np.int64)
    n, width = members.points.shape
    rows = Grouped(
        np.empty((n, width)),
        np.empty((width, n + LANES)),
        np.zeros(n + LANES),
        starts,
    )
    _group(members, rows)
    return rows


@kernel
def _group(members: Any, rows: Any) -> None:
    (points, owner, weight), starts = members, rows.starts
    for row in range(len(owner)):
        starts[owner[row]] += 1
    for c in range(1, len(starts)):
        starts[c] += starts[c - 1]
    for row in range(len(owner) - 1, -1, -1):
        to = starts[owner[row]] - 1
        starts[owner[row]] = to
        rows.weight[to] = weight[row]
        for k in range(points.shape[1]):
            rows.points[to, k] = points[row, k]
            rows.columns[k, to] = points[row, k]


def summarised(rows: Grouped, kinds: np.ndarray, *, with_runs: bool) -> tuple[Cores, Runs]:
    clusters, width = len(rows.starts) - 1, len(kinds)
    cores, starts = Cores(*np.empty((3, clusters, width))), np.zeros_like(rows.starts)
    if with_runs:
        np.cumsum((np.diff(rows.starts) + LANES - 1) // LANES, out=starts[1:])
    low, high = np.zeros((2, width, starts[-1] + LANES))
    runs = Runs(low, high, starts)

    def task(part: slice, stop: np.ndarray) -> None:
        _summarise(rows, kinds, part.start, part.stop, cores, runs)

    in_parallel(task, clusters, 1, 50 * rows.points.size)
    return cores, runs


@inline
def _range(points: Any, k: int, first: int, last: int) -> tuple[float, float]:
    """Of the values that are not missing."""
    low, high = np.inf, -np.inf
    for row in range(first, last):
        x = points[np.uint64(row), k]
        low, high = x if x < low else low, x if x > high else high
    return low, high


@inline
def _leading_level(points: Any, k: int, first: int, last: int) -> float:
    """The level of most rows, if one has a majority (Boyer and Moore 1991); otherwise any."""
    level, lead = 0.0, 0
    for row in range(first, last):
        x = points[row, k]
        if x == x:
            level = level if lead else x
            lead += 1 if x == level else -1
    return level


@kernel
def _summarise(rows: Any, kinds: Any, start: int, end: int, cores: Any, runs: Any) -> None:
    points, _, weight, starts = rows
    for c in range(start, end):
        first, last = starts[c], starts[c + 1]
        for k in range(len(kinds)):
            for run in range(runs.starts[c], runs.starts[c + 1]):
                top = first + LANES * (run - runs.starts[c])
                runs.low[k, run], runs.high[k, run] = _range(points, k, top, min(top + LANES, last))
            low, high = _range(points, k, first, last)
            if kinds[k] == LEVEL and low < high:
                low = high = _leading_level(points, k, first, last)
            inside = outside = moment = 0.0
            for row in range(first, last):
                x, w = points[np.uint64(row), k], weight[np.uint64(row)]
                if low <= x <= high:
                    inside, moment = inside + w, moment + w * (x - low)
                else:
                    outside += w
            if not inside > 0:
                low = high = 0.0
            elif kinds[k] == MEAN:
                # The interval covers the mean's rounding.
                mean = low + moment / inside
                error = (1 - SHRINK) * (high - low) + 2.0**-51 * abs(mean)
                low, high = max(low, mean - error), min(high, mean + error)
            cores.low[c, k], cores.high[c, k] = low, high
            cores.share[c, k] = inside / (inside + outside) if inside > 0 else 0.0
