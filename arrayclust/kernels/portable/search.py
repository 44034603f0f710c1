"""Tiles of distances, and nearest neighbours."""

from math import isqrt
from typing import Any

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, Segments, filled, indices, put, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.kernels.measures import Measure
from arrayclust.kernels.operands import Gauge, Members, Reduction


def distances(measure: Measure, x: Array, y: Array) -> Array:
    """The (m, n) values of `measure` between the rows of x and of y."""
    xp = array_namespace(x, y)
    return _tile(xp, measure, _by_column(xp, x), _by_column(xp, y))


def nearest(measure: Measure, points: Array, gauge: Gauge, queries: Array) -> tuple[Array, Array]:
    """For each of the points numbered in `queries`: its nearest point, and the gauged distance."""
    xp = array_namespace(points)
    columns = _by_column(xp, points)
    index, gap = xp.empty_like(queries), xp.empty_like(queries, dtype=xp.float64)
    for part in spans(queries.shape[0], tile_cells(points) // points.shape[0]):
        raw = _tile(xp, measure, xp.take(columns, queries[part], axis=1), columns)
        index[part], gap[part] = _closest(xp, raw, gauge, queries[part])
    return index, gap


def nearest_cluster(
    measure: Measure,
    reduction: Reduction,
    pending: Members,
    everyone: Members,
    stored: Array,
    slots: Array,
    gauge: Gauge,
    queries: Array,
) -> tuple[Array, Array]:
    """Like `nearest`, for clusters whose raw values are reductions over their rows.

    Query i starts from the raw values `stored[slots[i]]`, or from zeros if its slot is -1. Its
    `pending` rows, those with owner i, are reduced against `everyone` and folded in. The outcome
    is written back to its slot.
    """
    xp = array_namespace(queries)
    combine = xp.maximum if reduction.largest else xp.add
    clusters = gauge.label.shape[0]
    step = tile_cells(queries) // max(everyone.owner.shape[0], clusters)
    if pending.owner.shape[0]:
        columns, by_cluster = _by_column(xp, everyone.points), Segments(everyone.owner)
        # A cluster merged away has no rows, and may read any column.
        column_of = xp.searchsorted(by_cluster.keys, indices(clusters, queries), side="right") - 1
    index, gap = xp.empty_like(queries), xp.empty_like(queries, dtype=xp.float64)
    for part in spans(queries.shape[0], step):
        raw = filled((part.stop - part.start, clusters), 0.0, queries)
        kept = xp.nonzero(slots[part] >= 0)[0]
        if kept.shape[0]:
            put(raw, kept, xp.take(stored, slots[part][kept], axis=0))
        first, last = (int(xp.count_nonzero(pending.owner < at)) for at in (part.start, part.stop))
        for rows in spans(last, step, first):
            tile = _tile(xp, measure, _by_column(xp, pending.points[rows, :]), columns)
            tile = tile if reduction.power == 1 else tile**reduction.power
            if not reduction.largest:
                tile *= everyone.weight
            tile = by_cluster.reduce(tile, combine, axis=1)
            if not reduction.largest:
                tile *= pending.weight[rows, None]
            by_query = Segments(pending.owner[rows] - part.start)
            tile = xp.take(by_query.reduce(tile, combine), column_of, axis=1)
            put(raw, by_query.keys, combine(xp.take(raw, by_query.keys, axis=0), tile))
        if last > first:
            put(stored, slots[part][kept], xp.take(raw, kept, axis=0))
        index[part], gap[part] = _closest(xp, raw, gauge, queries[part])
    return index, gap


def _by_column(xp: Any, points: Array) -> Array:
    """The transpose, laid out afresh so that sums run over whole rows of it."""
    return xp.reshape(xp.reshape(points.T, (-1,)), points.shape[::-1])


def _tile(xp: Any, measure: Measure, x: Array, y: Array) -> Array:
    (width, m), n = x.shape, y.shape[1]
    pairs = max(tile_cells(x) // width, 64)
    across = min(n, max(pairs // min(m, 4), isqrt(pairs)))
    out = xp.empty((m, n), dtype=xp.float64, device=x.device)
    for right in spans(n, across):
        for left in spans(m, pairs // across):
            out[left, right] = measure.between(xp, x[:, left, None], y[:, None, right])
    return out


def _closest(xp: Any, raw: Array, gauge: Gauge, queries: Array) -> tuple[Array, Array]:
    raw /= gauge.mass[queries][:, None] * gauge.mass
    raw += gauge.offset[queries][:, None] + gauge.offset
    if gauge.ward:
        size = gauge.size[queries][:, None]
        raw *= (2 * size * gauge.size) / (size + gauge.size)
    raw = xp.where(gauge.label[queries][:, None] == gauge.label, xp.inf, raw)
    gap = xp.min(raw, axis=1)
    return xp.argmin(xp.where(raw == gap[:, None], gauge.rank, 2**62), axis=1), gap
