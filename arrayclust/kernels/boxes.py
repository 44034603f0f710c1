"""Boxes around runs of neighbouring rows, which let a search skip most pairs.

Once rows are in `spatial_order`, each run of `LEAF` is compact. No row in a box is nearer than the
box itself, so a box beyond the best distance so far need not be opened. The order changes how long
a search takes and never its answer.
"""

import math

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, indices, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.kernels import measures as m
from arrayclust.kernels import portable

LEAF = 32
# The columns of a run are compared on about this many of its rows.
SPREAD_SAMPLE = 32
PROBES = 16


def gap_measure(measure: m.Measure) -> m.Measure | None:
    """A measure that, given lower bounds on the columns' gaps, bounds `measure` from below."""
    if isinstance(measure, m.CentreSquares):
        return m.Squares(measure.width)
    if isinstance(measure, m.PartialGower):
        total = float(array_namespace(measure.weight).sum(measure.weight))
        return m.Gower(measure.width, measure.weight, measure.cap, total)
    return None if isinstance(measure, m.Canberra | m.Jaccard | m.Lookup) else measure


def spatial_order(points: Array, measure: m.Measure) -> Array:
    """The leaf order of a k-d tree, one level at a time: sort each run by its widest column."""
    xp, (n, d) = array_namespace(points), points.shape
    if isinstance(measure, m.Gower | m.PartialGower):
        points = xp.where(xp.isnan(points), -1.0, points) * measure.weight
    # Each sort splits a run in four where there are few columns, as they all get their turn.
    ways = 4 if d <= 2 else 2
    levels = max(math.ceil(math.log(n / (LEAF / 2), ways)), 1)
    # Some rows stand in twice, so that every run has the same length.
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
    return _without_repeats(order, n)


def _without_repeats(order: Array, n: int) -> Array:
    xp = array_namespace(order)
    by_row = xp.argsort(order, stable=False)
    return order[xp.sort(by_row[xp.searchsorted(order[by_row], indices(n, order))], stable=False)]


def share_opened(points: Array, measure: m.Measure, bound: m.Measure) -> float:
    """The share of boxes that a typical search opens, judged by a few rows' near neighbours."""
    xp, (n, d) = array_namespace(points), points.shape
    probes = points[:: max(n // PROBES, 1), :]
    reach = xp.sort(portable.distances(measure, probes, points), axis=1, stable=False)
    reach = reach[:, min(LEAF, n - 1), None]
    opened = 0
    for part in spans(n // LEAF, tile_cells(points) // (d * max(LEAF, probes.shape[0]))):
        leaves = xp.reshape(points[part.start * LEAF : part.stop * LEAF, :], (-1, LEAF, d))
        low, high = xp.min(leaves, axis=1).T[:, None, :], xp.max(leaves, axis=1).T[:, None, :]
        gaps = xp.maximum(low - probes.T[:, :, None], probes.T[:, :, None] - high)
        gaps = xp.where(gaps > 0, gaps, 0.0)
        opened += int(xp.count_nonzero(bound.between(xp, gaps, xp.zeros_like(low)) <= reach))
    return max(opened, 1) / (probes.shape[0] * max(n // LEAF, 1))
