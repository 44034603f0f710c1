"""Tiles of distances, and nearest neighbours."""

import math
from itertools import pairwise
from types import ModuleType

from arrayclust.backend.arrays import (
    Array,
    Segments,
    filled,
    indices,
    is_on_host,
    least_places,
    put,
    raised,
    row_major,
    spans,
    to_host,
)
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.kernels.measures import CentreSquares, Measure, Squares
from arrayclust.kernels.operands import (
    SHORTLIST_MARGIN,
    TINY,
    LinkageTerms,
    Members,
    Reduction,
    Sketch,
    rough_limit,
    ward_factor,
)
from arrayclust.kernels.portable.boxes import LeafBoxes
from arrayclust.kernels.portable.screening import screened

# A tile of queries first searches its own boxes and this many more, for a bound.
FIRST_BOXES = 4
# Fewer differences than this are quicker to take than to screen.
SCREENING_WORK = 50_000


def distances(
    measure: Measure, x: Array, y: Array, power: float = 1.0, out: Array | None = None
) -> Array:
    """The (m, n) values of `measure` between the rows of x and of y, to the `power`.

    They go into `out` if it is given, which must be in row-major order.
    """
    tile = raised(_tile(array_namespace(x, y), measure, row_major(x.T), row_major(y.T)), power)
    if out is not None:
        out[...] = tile
    return tile


def upper_distances(measure: Measure, points: Array, rows: int, power: float, out: Array) -> None:
    """`distances` from each of the first `rows` points to every later one, into the flat `out`."""
    band = distances(measure, points[:rows, :], points[1:, :], power)
    out[...] = band[indices(band.shape[1], band) >= indices(rows, band)[:, None]]


def nearest(
    measure: Measure, points: Array, terms: LinkageTerms, queries: Array
) -> tuple[Array, Array]:
    """For each of the points numbered in `queries`: its nearest point, and their height."""
    xp = array_namespace(points)
    columns, everyone = row_major(points.T), indices(points.shape[0], points)

    def among(queries: Array, targets: Array) -> tuple[Array, Array]:
        others = columns if targets is everyone else xp.take(columns, targets, axis=1)
        index, height = _results(xp, queries)
        for part in spans(queries.shape[0], tile_cells(points) // targets.shape[0]):
            raw = _tile(xp, measure, xp.take(columns, queries[part], axis=1), others)
            index[part], height[part] = _closest(xp, raw, terms, queries[part], targets[None, :])
        return index, height

    group = math.isqrt(tile_cells(points) // 8)
    if not terms.boxed and _screening_pays(measure, points, queries):
        guess, bound = screened(points, measure.width, terms, queries)
        # Listed twice, since NumPy adds up a lone pair's columns in another order.
        listed = xp.stack([guess, guess], axis=1)
        index, height = nearest_listed(measure, points, terms, queries, listed)
        if (unsure := xp.nonzero(~(height < bound))[0]).shape[0]:
            for result, found in zip(
                (index, height), among(queries[unsure], everyone), strict=True
            ):
                put(result, unsure, found)
        return index, height
    if not terms.boxed or queries.shape[0] < 16:
        return among(queries, everyone)
    boxes, (index, height) = LeafBoxes(measure, columns, terms), _results(xp, queries)
    for part in spans(queries.shape[0], group):
        some = queries[part]
        bounds = boxes.bounds(some)
        first = xp.sort(bounds)[min(group // 16 + FIRST_BOXES, bounds.shape[0]) - 1]
        index[part], height[part] = among(some, boxes.points_in(bounds <= first))
        if (reach := xp.max(height[part])) > first:
            index[part], height[part] = among(some, boxes.points_in(bounds <= reach))
    return index, height


def _screening_pays(measure: Measure, points: Array, queries: Array) -> bool:
    work = queries.shape[0] * math.prod(points.shape)
    is_squares = type(measure) in (Squares, CentreSquares)
    return is_squares and is_on_host(points) and queries.shape[0] > 3 and work > SCREENING_WORK


def nearest_centre(
    points: Array, terms: LinkageTerms, rough: Array, scale: float, query: int
) -> tuple[int, float]:
    """`nearest` for one query among means with their rounding errors, with no linkage terms.

    `rough` holds the means as float32 columns, shifted and divided by the root of `scale`, and then
    `SPARE_COLUMNS` more. A mean that was merged away has an inf there.
    """
    xp, d, own = array_namespace(points), rough.shape[0], rough[:, query]
    diff = rough[:, : points.shape[0]] - own[:, None]
    squares, size = xp.sum(diff * diff, axis=0), float(own @ own)
    squares[query] = xp.inf
    limit = rough_limit(rough_limit(float(xp.min(squares)), size, d), size, d)
    near = xp.nonzero(squares <= limit)[0]
    diff = xp.take(points, near, axis=0) - points[query, :]
    diff = diff[:, :d] + diff[:, d:]
    # A running sum adds the columns in order, as `CentreSquares` does.
    height = xp.cumulative_sum(diff * diff, axis=1)[:, -1]
    least = xp.min(height)
    return int(near[xp.argmin(xp.where(height == least, terms.rank[near], 2**62))]), float(least)


def nearest_listed(
    measure: Measure, points: Array, terms: LinkageTerms, queries: Array, candidates: Array
) -> tuple[Array, Array]:
    """Like `nearest`, among each query's own row of `candidates`. For squared distances only."""
    xp, (index, height) = array_namespace(points), _results(array_namespace(points), queries)
    width, length = points.shape[1], candidates.shape[1]
    for part in spans(queries.shape[0], tile_cells(points) // (width * length)):
        listed = candidates[part, :]
        own = row_major(xp.take(points, queries[part], axis=0).T)
        others = row_major(xp.take(points, xp.reshape(listed, (-1,)), axis=0).T)
        raw = measure.between(xp, own[..., None], xp.reshape(others, (width, -1, length)))
        index[part], height[part] = _closest(xp, raw, terms, queries[part], listed)
    return index, height


def shortlist(
    sketch: Sketch,
    points: Array,
    terms: LinkageTerms,
    queries: Array,
    length: int,
) -> tuple[Array, Array]:
    """For each query, `length` likely nearest points, and a lower bound on the others' heights.

    It takes one float32 matrix product. A list with too few points to choose from is padded.
    """
    xp, (rows, floors, scale) = array_namespace(points), sketch
    rows = xp.astype(rows, xp.float32, copy=False)
    candidates, bound = filled((queries.shape[0], length), 0, points), _results(xp, queries)[1]
    # A CPU's tiles are cut to its cache, and are too small for a matrix product.
    tile_rows = tile_cells(points) // rows.shape[0]
    for part in spans(
        queries.shape[0], max(8 * tile_rows, 64) if is_on_host(points) else tile_rows
    ):
        some = queries[part]
        low = (-2 * xp.take(rows, some, axis=0)) @ rows.T
        low += floors[some][:, None] + floors
        low = xp.maximum(xp.astype(low, xp.float64) - TINY, 0.0)
        if terms.ward:
            low *= ward_factor(terms.size[some][:, None], terms.size)
        low = xp.where(terms.label[some][:, None] == terms.label, xp.inf, low)
        kept = min(length, rows.shape[0])
        best = least_places(low, kept)
        candidates[part, :kept] = best
        bound[part] = xp.max(xp.take_along_axis(low, best, axis=1), axis=1)
    return candidates, bound * (scale * SHORTLIST_MARGIN)


def nearest_cluster(
    measure: Measure,
    reduction: Reduction,
    pending: Members,
    everyone: Members,
    stored: Array,
    slots: Array,
    terms: LinkageTerms,
    queries: Array,
) -> tuple[Array, Array]:
    """Like `nearest`, for clusters whose raw values are reductions over their rows.

    Query i starts from the raw values `stored[slots[i]]`, or from zeros if its slot is -1. Its
    `pending` rows, those with owner i, are reduced against `everyone` and folded in. The outcome
    is written back to its slot. `pending` is sorted by owner.
    """
    xp = array_namespace(queries)
    combine = xp.maximum if reduction.largest else xp.add
    clusters = indices(terms.label.shape[0], queries)
    step = max(tile_cells(queries) // max(everyone.owner.shape[0], clusters.shape[0]), 1)
    cuts = xp.minimum(step * indices(-(-queries.shape[0] // step) + 1, queries), queries.shape[0])
    cuts = to_host(xp.searchsorted(pending.owner, cuts)).tolist()
    if cuts[-1]:
        everyone = everyone.by_owner(xp)
        columns, by_cluster = row_major(everyone.points.T), Segments(everyone.owner)
        # A cluster merged away has no rows, and may read any column.
        column_of = xp.maximum(xp.searchsorted(by_cluster.keys, clusters, side="right") - 1, 0)
    (index, height), is_unweighted = _results(xp, queries), bool(xp.all(terms.mass == 1))
    for part, (first, last) in zip(spans(queries.shape[0], step), pairwise(cuts), strict=True):
        kept = xp.nonzero(slots[part] >= 0)[0]
        if kept.shape[0] == part.stop - part.start:
            raw = xp.take(stored, slots[part], axis=0)
        else:
            raw = filled((part.stop - part.start, clusters.shape[0]), 0.0, queries)
            if kept.shape[0]:
                put(raw, kept, xp.take(stored, slots[part][kept], axis=0))
        for rows in spans(last, step, first):
            tile = _tile(xp, measure, row_major(pending.points[rows, :].T), columns)
            tile = raised(tile, reduction.power)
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
        if not is_unweighted:
            raw /= terms.mass[queries[part]][:, None] * terms.mass
        index[part], height[part] = _closest(xp, raw, terms, queries[part], clusters[None, :])
    return index, height


def _results(xp: ModuleType, queries: Array) -> tuple[Array, Array]:
    return xp.empty_like(queries), xp.empty_like(queries, dtype=xp.float64)


def _tile(xp: ModuleType, measure: Measure, x: Array, y: Array) -> Array:
    (width, m), n = x.shape, y.shape[1]
    pairs = max(tile_cells(x) // width, 64)
    across = min(n, max(pairs // min(m, 4), math.isqrt(pairs)))
    out = xp.empty((m, n), dtype=xp.float64, device=x.device)
    for right in spans(n, across):
        for left in spans(m, pairs // across):
            out[left, right] = measure.between(xp, x[:, left, None], y[:, None, right])
    return out


def _closest(
    xp: ModuleType, raw: Array, terms: LinkageTerms, queries: Array, targets: Array
) -> tuple[Array, Array]:
    """`raw` is divided by the masses. `targets` numbers its columns, for all rows or each."""
    own = queries[:, None]
    offset, rank = terms.offset[own], terms.rank[targets]
    raw += terms.offset[targets] + (0.0 if xp.all(offset == 0) else offset)
    if terms.ward:
        raw *= ward_factor(terms.size[own], terms.size[targets])
    if terms.floored:
        raw = xp.maximum(xp.maximum(raw, terms.size[own]), terms.size[targets])
    label, n = terms.label[targets], terms.label.shape[0]
    if is_on_host(raw) and label.shape == (1, n) and xp.all(label == indices(n, label)):
        # Each query has only itself to pass over.
        raw[indices(queries.shape[0], queries), terms.label[queries]] = xp.inf
    else:
        raw = xp.where(terms.label[own] == label, xp.inf, raw)
    winner = xp.argmin(raw, axis=1, keepdims=True)
    height = xp.take_along_axis(raw, winner, axis=1)
    if not xp.all(rank[:, 1:] >= rank[:, :-1]):
        winner = xp.argmin(xp.where(raw == height, rank, 2**62), axis=1, keepdims=True)
    index = xp.take_along_axis(xp.broadcast_to(targets, raw.shape), winner, axis=1)
    return index[:, 0], height[:, 0]
