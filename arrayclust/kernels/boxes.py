"""Boxes around runs of neighbouring rows, which let a search skip most pairs.

Once rows are in `spatial_order`, each run of `LEAF` is compact. No row in a box is nearer than the
box itself, so a box beyond the best distance so far need not be opened. The order changes how long
a search takes and never its answer.
"""

import math
from functools import partial

import numpy as np

from arrayclust.backend.arrays import Array, indices, is_on_host, parted, row_major
from arrayclust.backend.blocks import taken
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import row_tiles
from arrayclust.common.threads import side_by_side
from arrayclust.kernels import measures as m

LEAF = 32
# A category with this share of the largest weight comes before all measurements in the order.
LEAST_SPLITTING = 0.1
# Cores serve up to this many columns with a mean, among this many in all.
MOST_MEANS, MOST_CORED = 10, 40
# A run's widest column is estimated from about this many of its rows.
SPREAD_SAMPLE = 32
# On a CPU, runs of this many rows are ordered one by one, within the cache.
CACHED_ROWS = 2**16
# `share_opened` samples this many rows, rows around each in the order, and boxes.
PROBES, WINDOW, PROBED_BOXES = 16, 4096, 2048
# With r a rough distance and e the error in the means, r - e bounds the true distance from below,
# and (r - e)^2 >= (1 - h) r^2 - e^2 / h. A mean c is off by at most 2^-53 |c|, so
# e <= 2^-52 |query| + 2^-53 r. We take h = 2^-20, and as much again to cover all rounding.
SHRINK = 1 - 2.0**-19
SLACK = 2.0 ** (-104 + 21)


def suits_cores(measure: m.Measure) -> bool:
    """Whether clusters are well told apart by their means, as they are in few columns."""
    return 0 < int(m.convex(measure).sum()) <= MOST_MEANS and measure.width <= MOST_CORED


def spatial_order(points: Array, measure: m.Measure) -> Array:
    """The leaf order of a k-d tree, in which each run is halved by its widest column.

    Runs are powers of two long, but for the last. So each box of a search is a cell of the tree.
    """
    xp = array_namespace(points)
    if isinstance(measure, m.Gower | m.PartialGower):
        points, strata = _stratified(points, measure.weight, xp.isfinite(measure.cap))
    else:
        strata = None
    return _in_leaf_order(row_major(points), strata, indices(points.shape[0], points))


def _in_leaf_order(points: Array, strata: Array | None, order: Array) -> Array:
    length = 1 << (order.shape[0] - 1).bit_length()
    while length >= LEAF:
        order, length = _halved(points, strata, order, length), length // 2
        if is_on_host(points) and length >= CACHED_ROWS:
            halves = order[:length], order[length:]
            return np.concatenate(side_by_side(partial(_in_leaf_order, points, strata), halves))
    return order


def _halved(points: Array, strata: Array | None, order: Array, length: int) -> Array:
    """`order`, with each run of this length parted at the median of its widest column."""
    xp, n, d = array_namespace(points), order.shape[0], points.shape[1]
    # The last run is padded with a row that sorts last.
    padding = xp.broadcast_to(order[-1:], (-n % length if n > length else 0,))
    runs = xp.reshape(xp.concat([order, padding]), (-1, min(length, n)))
    count, size = runs.shape
    sample = runs[:, :: max(size // max(SPREAD_SAMPLE, 1024 // count), 1)]
    cells = xp.reshape(runs * d + _widest_columns(points, sample)[:, None], (-1,))
    keys = taken(xp.reshape(points, (-1,)), cells)
    if strata is not None:
        keys += strata[xp.reshape(runs, (-1,))]
    keys[n:] = xp.inf
    keys = xp.reshape(keys, runs.shape)
    places = xp.reshape(parted(keys, length // 2) + size * indices(count, order)[:, None], (-1,))
    return order[places[places < n] if padding.shape[0] else places]


def _widest_columns(points: Array, samples: Array) -> Array:
    """For each line of `samples`, the column in which those rows vary most."""
    xp, d, (count, size) = array_namespace(points), points.shape[1], samples.shape
    found = []
    for part in row_tiles(points, count, size * d):
        values = xp.take(points, xp.reshape(samples[part, :].T, (-1,)), axis=0)
        found.append(xp.argmax(xp.var(xp.reshape(values, (size, -1, d)), axis=0), axis=1))
    return found[0] if len(found) == 1 else xp.concat(found)


def _stratified(points: Array, weight: Array, is_level: Array) -> tuple[Array, Array]:
    """Gower's other columns, weighted; and a key that sorts by levels and missing values first.

    One row of another level, or one missing value, leaves a box with no bound in that column.
    """
    xp = array_namespace(points)
    missing = xp.isnan(points)
    weight = weight / xp.max(weight)
    points, splits = xp.where(missing, -1.0, points), is_level & (weight >= LEAST_SPLITTING)
    marks = xp.concat([xp.where(splits, points, 0.0), xp.astype(missing, xp.float64)], axis=1)
    strata = xp.zeros_like(points[:, 0])
    for k in range(marks.shape[1] - 1, -1, -1):
        # The marks as the digits of a fraction. Rounding drops the last, if there are many.
        digit = marks[:, k] - xp.min(marks[:, k])
        strata = (strata + digit) / (xp.max(digit) + 1)
    strata = xp.astype(xp.searchsorted(xp.sort(strata), strata), xp.float64)
    return xp.where(splits | missing, 0.0, points * weight), strata * (2 + xp.max(points))


def share_opened(points: Array, measure: m.Measure, bound: m.Measure) -> float:
    """The share of boxes that a typical search opens, judged by a few rows' near neighbours."""
    xp, (n, d) = array_namespace(points), points.shape
    leaves = max(n // LEAF, 1)
    tested = indices(leaves, points)[:: math.ceil(leaves / PROBED_BOXES)]
    runs = xp.minimum(indices(LEAF, points)[:, None] + LEAF * tested, n - 1)
    low = high = xp.take(points, runs[0, :], axis=0)
    for place in range(1, LEAF):
        rows = xp.take(points, runs[place, :], axis=0)
        low, high = xp.minimum(low, rows), xp.maximum(high, rows)
    opened, probes = 0, range(0, n, math.ceil(n / PROBES))
    window = max(WINDOW * 16 // max(d, 16), 512)
    for row in probes:
        near, own = points[max(row - window // 2, 0) : min(row + window // 2, n), :], points[row, :]
        reach = xp.sort(measure.between(xp, own[:, None, None], near.T[:, None, :])[0, :])
        diffs = xp.maximum(low - own, own - high).T[:, None, :]
        diffs = bound.between(xp, xp.where(diffs > 0, diffs, 0.0), xp.zeros_like(diffs[..., :1]))
        opened = opened + xp.count_nonzero(diffs <= reach[min(LEAF, near.shape[0] - 1)])
    return max(int(opened) / (len(probes) * tested.shape[0]), 1 / leaves)
