"""Boxes around runs of neighbouring rows, which let a search skip most pairs.

Once rows are in `spatial_order`, each run of `LEAF` is compact. No row in a box is nearer than the
box itself, so a box beyond the best distance so far need not be opened. The order changes how long
a search takes and never its answer.
"""

import math

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, indices, scatter_min
from arrayclust.kernels import measures as m

LEAF = 32
# A run's widest column is estimated from about this many of its rows.
SPREAD_SAMPLE = 32
# `share_opened` samples this many rows, rows around each in the order, and boxes.
PROBES, WINDOW, PROBED_BOXES = 16, 4096, 2048
# With r a rough distance and e the error in the means, r - e bounds the true distance from below,
# and (r - e)^2 >= (1 - h) r^2 - e^2 / h. A mean c is off by at most 2^-53 |c|, so
# e <= 2^-52 |query| + 2^-53 r. We take h = 2^-20, and as much again to cover all rounding.
SHRINK = 1 - 2.0**-19
SLACK = 2.0 ** (-104 + 21)


def box_bound(measure: m.Measure) -> m.Measure | None:
    """The bound that the measure declares for boxes, if any. See `measures.Measure`."""
    # An inherited bound is ignored, since it was proved for another formula.
    declared = vars(type(measure)).get("box_bound")
    return None if declared is None else declared(measure)


def spatial_order(points: Array, measure: m.Measure) -> Array:
    """The leaf order of a k-d tree, one level at a time: sort each run by its widest column."""
    xp, (n, d) = array_namespace(points), points.shape
    if isinstance(measure, m.Gower | m.PartialGower):
        points = xp.where(xp.isnan(points), -1.0, points) * measure.weight
    # With one or two columns, four-way splits halve the sorts and still reach every column.
    ways = 4 if d <= 2 else 2
    levels = max(math.ceil(math.log(n / (LEAF / 2), ways)), 1)
    # Some rows are repeated as padding, so that every run has the same length.
    padded = ways**levels * math.ceil(n / ways**levels)
    place, flat = indices(padded, points), xp.reshape(points, (-1,))
    order = place * n // padded
    for level in range(levels):
        runs = xp.reshape(order, (ways**level, -1))
        sample = runs[:, :: max(runs.shape[1] // max(SPREAD_SAMPLE, 1024 // ways**level), 1)]
        values = xp.take(points, xp.reshape(sample.T, (-1,)), axis=0)
        widest = xp.argmax(xp.var(xp.reshape(values, (-1, runs.shape[0], d)), axis=0), axis=1)
        by_value = xp.argsort(flat[runs * d + widest[:, None]], axis=1, stable=False)
        order = xp.reshape(xp.take_along_axis(runs, by_value, axis=1), (-1,))
    # Drop the padding: keep each row's first occurrence.
    first = scatter_min(n, order, xp.astype(place, xp.float64))
    return order[first[order] == xp.astype(place, xp.float64)]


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
