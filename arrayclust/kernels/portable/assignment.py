"""The K-means step."""

from collections.abc import Iterator

from arrayclust.backend.arrays import Array, filled, indices, is_on_host, put, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import widened
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import BOUND_MARGIN, Drift, Tally, float64_error
from arrayclust.kernels.portable.search import distances
from arrayclust.kernels.rounding import RoundedRows

# With more cells in the centres, a product is quicker than differences.
SCREENED_CELLS = 100


def assign(
    x: Array,
    weight: Array | None,
    centres: Array,
    labels: Array | None = None,
    out: Array | None = None,
) -> Tally:
    """Write each row's nearest centre to `labels` (the first wins a tie), and tally the groups.

    `out`, of shape (n, 2), gets the squared distance to that centre, and a lower bound on that to
    any other.
    """
    xp, (k, d) = array_namespace(x), centres.shape
    labels = filled(x.shape[0], 0, x) if labels is None else labels
    for rows in _tiles(x, k):
        some = widened(x[rows, :])
        if is_on_host(x) and k * d > SCREENED_CELLS:
            squares = _screened(some, centres, exact=out is not None)
        else:
            squares = distances(Squares(d), centres, some)
        labels[rows] = nearest = xp.argmin(squares, axis=0)
        if out is not None:
            out[rows, 0] = xp.min(squares, axis=0)
            own = indices(k, x)[:, None] == nearest
            out[rows, 1] = xp.min(xp.where(own, xp.inf, squares), axis=0)
    return _tally(x, weight, centres, labels)


def _screened(x: Array, centres: Array, *, exact: bool) -> Array:
    """(k, n) lower bounds by a matrix product, in which each row's least is its nearest centre's.

    That one is the squared distance itself, if `exact`.
    """
    xp, (k, d) = array_namespace(x), centres.shape
    rows, near = x - centres[0, :], centres - centres[0, :]
    sizes = xp.vecdot(near, near)[:, None] + xp.vecdot(rows, rows)
    squares, slack = sizes - 2 * (near @ rows.T), float64_error(d) * sizes
    high = xp.min(squares + slack, axis=0)
    squares -= slack
    unsure = xp.nonzero(xp.count_nonzero(~(squares > high), axis=0) > 1)[0]
    if exact:
        diff = x - xp.take(centres, nearest := xp.argmin(squares, axis=0), axis=0)
        squares = xp.where(indices(k, x)[:, None] == nearest, xp.vecdot(diff, diff), squares)
    if unsure.shape[0]:
        put(squares, unsure, distances(Squares(d), centres, xp.take(x, unsure, axis=0)), axis=1)
    return squares


def reassign(
    x: Array,
    weight: Array | None,
    centres: Array,
    labels: Array,
    bounds: Array,
    drift: Drift,
    rounded: RoundedRows | None = None,
) -> Tally:
    """Bring `labels` and `bounds` up to date, now that the centres have moved by `drift`.

    `bounds` is (n, 2): at least the distance to the row's centre, and at most that to any other.
    Only rows whose bounds cross need be measured. If `changes_only`, the tally is of the rows that
    joined each group, less those that left. A set may screen with the `rounded` rows.
    """
    xp = array_namespace(x)
    bounds += xp.stack([drift.own[labels], -drift.others[labels]], axis=1)
    at = xp.nonzero(~(bounds[:, 0] * BOUND_MARGIN < bounds[:, 1]))[0]
    some, w = xp.take(x, at, axis=0), None if weight is None else weight[at]
    old, new, out = labels[at], xp.zeros_like(at), filled((at.shape[0], 2), 0.0, x)
    joined = assign(some, w, centres, new, out)
    put(labels, at, new)
    put(bounds, at, xp.sqrt(out))
    if not drift.changes_only:
        return _tally(x, weight, centres, labels)
    return Tally(*(a - b for a, b in zip(joined, _tally(some, w, centres, old), strict=True)))


def _tiles(x: Array, k: int) -> Iterator[slice]:
    return spans(x.shape[0], max(tile_cells(x) // max(k, x.shape[1]), 64))


def _tally(x: Array, weight: Array | None, centres: Array, labels: Array) -> Tally:
    xp, k = array_namespace(x), centres.shape[0]
    count, first, second = filled(k, 0.0, x), xp.zeros_like(centres), xp.zeros_like(centres)
    for rows in _tiles(x, k):
        own = indices(k, x)[:, None] == labels[rows]
        share = xp.astype(own, xp.float64) if weight is None else xp.where(own, weight[rows], 0.0)
        diff = widened(x[rows, :]) - xp.take(centres, labels[rows], axis=0)
        count += xp.sum(share, axis=1)
        first += share @ diff
        second += share @ (diff * diff)
    return Tally(count, first, second)
